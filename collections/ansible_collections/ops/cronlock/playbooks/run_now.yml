---
# ansible-playbook -i INVENTORY ops.cronlock.run_now -e cronlock_job=NAME
# Runs a solo job on every host that has it, and a fleet job on one, under its guard. Waits for it to end.

- name: Run a job now
  hosts: "{{ cronlock_hosts | default('all') }}"
  become: "{{ cronlock_become | default(true) }}"
  gather_facts: false
  tasks:
    - name: Find the job, without running it yet
      ansible.builtin.import_tasks: tasks/control.yml
      vars:
        __cronlock_action: run

    - name: Run it
      ops.cronlock.cron_guarded_control:
        name: "{{ cronlock_job }}"
        user: "{{ cronlock_user | default(omit) }}"
        action: run
      register: __cronlock_run
      when:
        - inventory_hostname in __cronlock_homes
        - __cronlock_found.jobs[0].guard == 'solo' or inventory_hostname == __cronlock_homes[0]

    - name: Show its output
      ansible.builtin.debug:
        msg: "{{ __cronlock_run.stdout_lines + __cronlock_run.stderr_lines }}"
      when: __cronlock_run.rc is defined
