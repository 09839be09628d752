---
# ansible-playbook -i INVENTORY ops.cronlock.stop -e cronlock_job=NAME
# Ends the run and all that it started. The job starts again at its next scheduled time.
# It fails if the lock stays with a host that has vanished, and says what frees it.

- name: Require hosts
  ansible.builtin.import_playbook: plays/require_hosts.yml

- name: Stop a job's run, wherever it is
  hosts: "{{ cronlock_hosts | default('all') }}"
  become: "{{ cronlock_become | default(true) }}"
  gather_facts: false
  strategy: linear # Every host must have answered before the job is looked for.
  tasks:
    - name: Stop the job
      ansible.builtin.import_tasks: tasks/control.yml
      vars:
        __cronlock_action: stop

    # The run of a fleet job may be on a host that this play leaves out.
    - name: Ask Redis whether the job still runs
      ops.cronlock.cron_guarded_info:
        name: "{{ __cronlock_found.jobs[0].name }}"
        history: 0
      register: __cronlock_after
      when: __cronlock_found.jobs | selectattr('guard', 'eq', 'cronlock') | list | length > 0

    - name: Say if it does, or might
      ansible.builtin.debug:
        msg: >-
          {{ 'It is not known whether the job runs on another host: ' ~ item.redis_error if item.redis_error
             else 'The job still holds its lock, on ' ~ (item.holder.host or 'a host with the original cronlock') }}
      loop: "{{ __cronlock_after.jobs | default([]) | selectattr('guard', 'eq', 'cronlock') | list }}"
      loop_control:
        label: "{{ item.name }}"
      when:
        - item.user == cronlock_user | default(item.user)
        - item.running or item.redis_error | length > 0
