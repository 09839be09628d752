---
# ansible-playbook -i INVENTORY ops.cronlock.resume -e cronlock_job=NAME
# The job starts again at its next scheduled time.

- name: Resume a paused job on every host
  hosts: "{{ cronlock_hosts | default('all') }}"
  become: "{{ cronlock_become | default(true) }}"
  gather_facts: false
  tasks:
    - name: Resume the job
      ansible.builtin.import_tasks: tasks/control.yml
      vars:
        __cronlock_action: resume
