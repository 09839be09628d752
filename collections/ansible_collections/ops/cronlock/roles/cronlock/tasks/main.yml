---
# Each task costs Ansible time on every host, even when it is skipped. So the usual run has one that does all.
- name: Install
  ansible.builtin.import_tasks: host.yml
  when: cronlock_state == 'present'

- name: Do the rest, if there is any
  ansible.builtin.include_tasks:
    file: "{{ 'uninstall.yml' if cronlock_state == 'absent' else 'rest.yml' }}"
  when: cronlock_state == 'absent' or __cronlock_is_lacking | bool or __cronlock_changed_no_job | bool
