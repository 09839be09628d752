---
# ansible-playbook -i INVENTORY ops.cronlock.run_now -e cronlock_job=NAME
# Runs a solo job on every host that has it, and a fleet job on one, under its guard. Waits for it to end.
# With -e cronlock_missed=true, it runs the latest missed tick, once, and fails where there is none.

- name: Require hosts
  ansible.builtin.import_playbook: plays/require_hosts.yml

- name: Run a job now
  hosts: "{{ cronlock_hosts | default('all') }}"
  become: "{{ cronlock_become | default(true) }}"
  gather_facts: false
  strategy: linear # Every host must have answered before the job is looked for.
  tasks:
    - name: Find the job, without running it yet
      ansible.builtin.import_tasks: tasks/control.yml
      vars:
        __cronlock_action: run

    - name: Note the hosts that have it as a fleet job # noqa: run-once[task]
      ansible.builtin.set_fact:
        __cronlock_fleet_homes: >-
          {{ __cronlock_homes | zip(__cronlock_homes | map('extract', hostvars, ['__cronlock_found', 'jobs']))
             | selectattr('1.0.guard', 'eq', 'cronlock') | map('first') | list }}
        # A host that got the job later knows nothing of a tick that the others are about to catch up.
        __cronlock_tick_waits: >-
          {{ ansible_play_hosts_all | map('extract', hostvars) | selectattr('__cronlock_found.waiting_tick', 'defined')
             | list | length > 0 }}
      run_once: true

    - name: Run it
      ops.cronlock.cron_guarded_control:
        name: "{{ cronlock_job }}"
        user: "{{ cronlock_user | default(omit) }}"
        action: run
        missed: "{{ cronlock_missed | default(false) }}"
      register: __cronlock_run
      when:
        - inventory_hostname in __cronlock_homes
        - __cronlock_found.jobs[0].guard == 'solo' or inventory_hostname == __cronlock_fleet_homes[0]
        - __cronlock_found.jobs[0].guard == 'solo' or not __cronlock_tick_waits | bool

    - name: Show its output
      ansible.builtin.debug:
        msg: "{{ __cronlock_run.stdout_lines + __cronlock_run.stderr_lines }}"
      when: __cronlock_run.rc is defined
