---
# ansible-playbook -i INVENTORY ops.cronlock.stop -e cronlock_job=NAME
# Ends the run and all that it started. The job starts again at its next scheduled time.

- name: Stop a job's run, wherever it is
  hosts: "{{ cronlock_hosts | default('all') }}"
  become: "{{ cronlock_become | default(true) }}"
  gather_facts: false
  tasks:
    - name: Stop the job
      ansible.builtin.import_tasks: tasks/control.yml
      vars:
        __cronlock_action: stop
