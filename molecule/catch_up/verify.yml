---
- name: Each job ran exactly once
  hosts: store
  gather_facts: false
  vars_files: [vars/cases.yml]
  tasks:
    # A line is: start or end, host, tick, fence, attempt.
    - name: Read the logs
      ansible.builtin.command: cat /shared/{{ item }}
      loop: "{{ hours | list }}"
      register: logs
      changed_when: false

    - name: One run was completed, for the tick in New York, and only a lost run came before it
      ansible.builtin.assert:
        that:
          - lines | map('first') | list == ['start'] * starts | int + ['end']
          - lines | map(attribute='2') | map('int') | unique == [midnight + hours[item.item] * 3600 + 1800]
          - lines[-1][4] | int == starts | int
        fail_msg: "{{ item.stdout }}"
        quiet: true
      loop: "{{ logs.results }}"
      loop_control:
        label: "{{ item.item }}"
      vars:
        lines: "{{ item.stdout_lines | map('split') | list }}"
        starts: "{{ 2 if item.item == 'winner-lost' else 1 }}"

    - name: The rerun was on another host, with a higher fence
      ansible.builtin.assert:
        that:
          - lines[1][1] != lines[0][1]
          - lines[1][3] | int > lines[0][3] | int
      vars:
        log: "{{ logs.results | selectattr('item', '==', 'winner-lost') | first }}"
        lines: "{{ log.stdout_lines | map('split') | list }}"
