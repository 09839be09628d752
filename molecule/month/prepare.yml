---
- name: Put cron, the jobs and Ansible's modules on one clock, which a file sets
  hosts: all
  gather_facts: false
  tasks:
    - name: Set the host up
      ansible.builtin.script: prepare.sh
      changed_when: true

    - name: Begin at noon on 1 January
      ansible.builtin.command: /srv/set-clock '2037-01-01 12:00'
      changed_when: true
