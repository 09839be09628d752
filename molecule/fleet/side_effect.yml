---
- name: Destroy the host that has been winning
  hosts: fast
  gather_facts: false
  tasks:
    - name: Wait until it has won four ticks
      ansible.builtin.wait_for:
        path: /shared/mailings
        search_regex: (?s)(fast.*){4}
        timeout: 180

    # Redis's real-time lease would last twelve of these ticks. The fault campaign covers a loss in mid-run.
    - name: Let it start no more runs
      ansible.builtin.service:
        name: cron
        state: stopped

    - name: Wait for its last run to end
      ansible.builtin.shell: while pgrep -r R,S,D ^cron; do sleep 0.1; done
      changed_when: false

    - name: Pull its plug
      ansible.builtin.command:
        argv: "{{ lab_command + ['destroy-host', lab_folder, 'fast'] }}"
      delegate_to: localhost
      changed_when: true
