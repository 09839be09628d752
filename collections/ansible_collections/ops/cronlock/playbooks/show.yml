---
# ansible-playbook -i INVENTORY ops.cronlock.show -e cronlock_job=NAME
# Prints its state, its last cronlock_ticks (10) ticks, and its last output, from whichever host has that.
# With cronlock_failed=true, the output is that of its last failure.

- name: Require hosts
  ansible.builtin.import_playbook: plays/require_hosts.yml

- name: Show a job
  hosts: "{{ cronlock_hosts | default('all') }}"
  become: "{{ cronlock_become | default(true) }}"
  gather_facts: false
  strategy: linear # Every host must have answered before the next step.
  tasks:
    - name: Find the jobs, and choose the hosts
      ansible.builtin.import_tasks: tasks/control.yml
      vars:
        __cronlock_action: show

    - name: Sum up
      ops.cronlock.cronlock_control: {action: show, step: sum_up}
