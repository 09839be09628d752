---
# ansible-playbook -i INVENTORY ops.cronlock.audit
# Changes nothing on the hosts. Writes cronlock-audit.json and cronlock-audit.html in the current folder.

- name: Require hosts
  ansible.builtin.import_playbook: plays/require_hosts.yml

- name: Audit the fleet's cron jobs
  hosts: "{{ cronlock_hosts | default('all') }}"
  become: "{{ cronlock_become | default(true) }}"
  gather_facts: false
  strategy: linear # Every host must have answered before they are compared.
  tasks:
    - name: Read and verify each host
      ops.cronlock.cron_guarded_info:
        verify: true
        forecast: true
        history: 10
        ticks: 10
        output: "{{ cronlock_audit_output | default(false) }}"
      register: __cronlock_audited
      ignore_unreachable: true
      failed_when: false

    - name: Compare the hosts, and write the report # noqa: run-once[task]
      ops.cronlock.cronlock_audit:
        registered: __cronlock_audited
        dest: "{{ cronlock_audit_dest | default('cronlock-audit') }}"
        max_skew: "{{ cronlock_audit_max_skew | default(5) }}"
        inventory: "{{ cronlock_audit_inventory | default(true) }}"
      run_once: true
