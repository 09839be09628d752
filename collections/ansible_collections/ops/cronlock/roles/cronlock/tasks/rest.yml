---
- name: Supply what the host lacks
  ansible.builtin.include_tasks: system.yml
  when: __cronlock_is_lacking | bool

- name: Let cronlock_applied speak of the jobs alone
  ansible.builtin.set_fact:
    cronlock_applied: "{{ cronlock_applied | combine({'changed': false}) }}"
  when: __cronlock_changed_no_job | bool
