---
- name: Apply the role
  hosts: all
  gather_facts: false
  vars_files: [vars/jobs.yml]
  roles:
    - ops.cronlock.cronlock
