---
- name: Adopt every table
  ansible.builtin.import_playbook: ops.cronlock.adopt
  vars:
    cronlock_batch: 100%
