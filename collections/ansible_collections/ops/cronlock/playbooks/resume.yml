---
# ansible-playbook -i INVENTORY ops.cronlock.resume -e cronlock_job=NAME
# It chooses jobs and hosts as ops.cronlock.pause does. With cronlock_reason, it lifts only the pauses with that reason.

- name: Require hosts
  ansible.builtin.import_playbook: plays/require_hosts.yml

- name: Resume jobs
  hosts: "{{ cronlock_hosts | default('all') }}"
  become: "{{ cronlock_become | default(true) }}"
  gather_facts: false
  strategy: linear # Every host must have answered before the next step.
  tasks:
    - name: Find the jobs, and choose the hosts
      ansible.builtin.import_tasks: tasks/control.yml
      vars:
        __cronlock_action: resume

    - name: Resume them
      ops.cronlock.cronlock_control: {action: resume, step: act}
      register: __cronlock_act

    - name: Sum up
      ops.cronlock.cronlock_control: {action: resume, step: sum_up}
