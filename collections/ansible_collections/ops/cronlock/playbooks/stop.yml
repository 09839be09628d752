---
# ansible-playbook -i INVENTORY ops.cronlock.stop -e cronlock_job=NAME
# Ends the run and all that it started. The job starts again at its next scheduled time.
# cronlock_force=true also frees a fleet job from a host that has vanished.

- name: Require hosts
  ansible.builtin.import_playbook: plays/require_hosts.yml

- name: Stop a job's run, wherever it is
  hosts: "{{ cronlock_hosts | default('all') }}"
  become: "{{ cronlock_become | default(true) }}"
  gather_facts: false
  strategy: linear # Every host must have answered before the next step.
  tasks:
    - name: Find the jobs, and choose the hosts
      ansible.builtin.import_tasks: tasks/control.yml
      vars:
        __cronlock_action: stop

    - name: Stop it
      ops.cronlock.cronlock_control: {action: stop, step: act}
      register: __cronlock_act

    - name: Sum up
      ops.cronlock.cronlock_control: {action: stop, step: sum_up}
