---
# ansible-playbook -i INVENTORY ops.cronlock.backfill -e cronlock_job=NAME -e cronlock_since=DATE
# Runs each tick that did not start, up to cronlock_until, oldest first. cronlock_failed=true adds those that failed.
# It stops at the first failure, and can be repeated. With --check, it lists the ticks.

- name: Require hosts
  ansible.builtin.import_playbook: plays/require_hosts.yml

- name: Fill a gap in a job's runs
  hosts: "{{ cronlock_hosts | default('all') }}"
  become: "{{ cronlock_become | default(true) }}"
  gather_facts: false
  strategy: linear # Every host must have answered before the next step.
  tasks:
    - name: Find the jobs, and choose the hosts
      ansible.builtin.import_tasks: tasks/control.yml
      vars:
        __cronlock_action: backfill

    - name: Run the ticks
      ops.cronlock.cronlock_control: {action: backfill, step: act}
      register: __cronlock_act

    - name: Sum up
      ops.cronlock.cronlock_control: {action: backfill, step: sum_up}
