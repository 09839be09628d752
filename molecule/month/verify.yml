---
- name: Verify
  hosts: newcomer
  gather_facts: false
  tasks:
    - name: The job's own log has each day once, and the rerun day twice
      ansible.builtin.command: cat /shared/billed
      register: billed
      changed_when: false
      failed_when: billed.stdout_lines != ['02', '02', '06', '03', '04', '05', '07', '09', '08']

    - name: The ledger agrees, on the host that came last
      ansible.builtin.command: /srv/python /usr/local/bin/cronctl ticks billing --json
      register: ledger
      changed_when: false
      failed_when: (ledger.stdout | from_json).ticks | map(attribute='outcome') | list != ['ran'] * 5 + ['superseded'] + ['ran'] * 3
