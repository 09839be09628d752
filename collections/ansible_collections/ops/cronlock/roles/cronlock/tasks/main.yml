---
# Each task costs Ansible time on every host, even when it is skipped. So the usual run has one that does all.
- name: Apply
  ansible.builtin.import_tasks: host.yml

- name: Do the rest, if there is any
  ansible.builtin.include_tasks: rest.yml
  when: __cronlock_is_lacking | bool or __cronlock_changed_no_job | bool
