---
- name: Note what the host has and lacks
  ansible.builtin.set_fact:
    __cronlock_host: "{{ cronlock_applied.host }}"
    __cronlock_lacks: "{{ cronlock_applied.lacks }}"

- name: Learn the distribution
  ansible.builtin.setup:
    gather_subset: ["!all"]
  when: ansible_facts.os_family is undefined or ansible_facts.pkg_mgr is undefined or ansible_facts.service_mgr is undefined

- name: Install cron
  ansible.builtin.include_tasks: package.yml
  vars:
    __cronlock_package: "{{ __cronlock_cron_packages[ansible_facts.os_family] | default('') }}"
  when: '"cron" in __cronlock_lacks'

- name: See which service came with it
  ansible.builtin.include_tasks: guards.yml
  when: not ansible_check_mode and 'cron' in __cronlock_lacks

- name: Look after cron's service
  ansible.builtin.include_tasks: service.yml
  when:
    - '"service" in __cronlock_lacks'
    - not (__cronlock_host.cron_running and __cronlock_host.cron_enabled) # Its package may have seen to that.
    - __cronlock_host.cron_installed or not ansible_check_mode

- name: Install redis-py
  ansible.builtin.include_tasks: redis_py.yml
  when: '"redis_py" in __cronlock_lacks or "venv" in __cronlock_lacks'

- name: Go on with the install
  ansible.builtin.import_tasks: host.yml
  vars:
    __cronlock_has_supplied: true
