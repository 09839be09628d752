---
- name: Each tick ran exactly once
  hosts: slow
  gather_facts: false
  vars:
    runs: "{{ mailings.stdout_lines | map('split') | list }}"
    minutes: "{{ runs | map('first') | map('int') | list }}"
    first_win: "{{ runs | selectattr('1', '==', 'fast') | map('first') | map('int') | min }}"
    since_then: "{{ minutes | select('>=', first_win | int) | sort }}"
  tasks:
    - name: Wait until the others have run four more ticks
      ansible.builtin.wait_for:
        path: /shared/mailings
        search_regex: fast\n(\d+ (exact|slow)\n){4,}\Z
        timeout: 180

    - name: Read the log
      ansible.builtin.command: cat /shared/mailings
      register: mailings
      changed_when: false

    - name: No minute is doubled or missing
      ansible.builtin.assert:
        that:
          - minutes | unique | length == minutes | length
          - since_then == range(first_win | int, minutes | max + 1) | list
        fail_msg: "{{ mailings.stdout }}"

    - name: The slow host did launch the job, and stood back
      ansible.builtin.command: grep -q outcome=ran_elsewhere /var/log/syslog
      changed_when: false
