---
- name: Uninstall
  ansible.builtin.include_tasks: uninstall.yml
  when: cronlock_state == 'absent'

- name: Install
  ansible.builtin.import_tasks: install.yml
  when: cronlock_state == 'present'
