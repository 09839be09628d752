---
# ansible-playbook -i INVENTORY ops.cronlock.run_now -e cronlock_job=NAME
# Runs a solo job on every host that has it, and a fleet job on one, under its guard. Waits for it to end.
# cronlock_tick=DATE runs that tick, with cronlock_again=true even if it has run. cronlock_missed=true runs the latest
# that was missed.

- name: Require hosts
  ansible.builtin.import_playbook: plays/require_hosts.yml

- name: Run a job now
  hosts: "{{ cronlock_hosts | default('all') }}"
  become: "{{ cronlock_become | default(true) }}"
  gather_facts: false
  strategy: linear # Every host must have answered before the next step.
  tasks:
    - name: Find the jobs, and choose the hosts
      ansible.builtin.import_tasks: tasks/control.yml
      vars:
        __cronlock_action: run

    - name: Run it
      ops.cronlock.cronlock_control: {action: run, step: act}
      register: __cronlock_act

    - name: Sum up
      ops.cronlock.cronlock_control: {action: run, step: sum_up}
