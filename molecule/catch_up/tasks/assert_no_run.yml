---
- name: The job has not run yet
  ansible.builtin.command: test ! -e /shared/{{ case }}
  changed_when: false
