---
- name: Learn the distribution
  ansible.builtin.setup:
    gather_subset: ["!all"]
  when: ansible_facts.os_family is undefined or ansible_facts.pkg_mgr is undefined

- name: Install cron
  ansible.builtin.include_tasks: package.yml
  vars:
    __cronlock_package: "{{ __cronlock_cron_names[ansible_facts.os_family].package | default('') }}"
  when: __cronlock_lacks_cron | bool

- name: Start cron, now and at boot
  ansible.builtin.service:
    name: "{{ __cronlock_cron_names[ansible_facts.os_family].service | default('crond') }}"
    state: started
    enabled: true
  when: __cronlock_lacks_service | bool and (__cronlock_host.cron_installed or not ansible_check_mode)

- name: Install redis-py
  ansible.builtin.include_tasks: redis_py.yml
  when: __cronlock_lacks_redis_py | bool
