---
# ansible-playbook -i INVENTORY ops.cronlock.pause -e cronlock_job=NAME
# No new run starts until ops.cronlock.resume. A run that is going goes on.

- name: Pause a job on every host
  hosts: "{{ cronlock_hosts | default('all') }}"
  become: "{{ cronlock_become | default(true) }}"
  gather_facts: false
  tasks:
    - name: Pause the job
      ansible.builtin.import_tasks: tasks/control.yml
      vars:
        __cronlock_action: pause
