---
# ansible-playbook -i INVENTORY ops.cronlock.resume -e cronlock_job=NAME
# It chooses jobs as ops.cronlock.pause does. With cronlock_reason, it lifts only the pauses that have that reason.
# A job with no pause left starts again at its next scheduled time.

- name: Require hosts
  ansible.builtin.import_playbook: plays/require_hosts.yml

- name: Resume paused jobs on every host
  hosts: "{{ cronlock_hosts | default('all') }}"
  become: "{{ cronlock_become | default(true) }}"
  gather_facts: false
  strategy: linear # Every host must have answered before the job is looked for.
  tasks:
    - name: Look for every name first, so that a typo changes nothing
      ansible.builtin.import_tasks: tasks/control.yml
      vars:
        __cronlock_action: resume
        __cronlock_only_looks: true
      when: cronlock_names is defined

    - name: Resume the jobs
      ansible.builtin.import_tasks: tasks/control.yml
      vars:
        __cronlock_action: resume
