---
- name: Use the distribution's redis-py
  ansible.builtin.include_tasks: package.yml
  vars:
    __cronlock_package: python3-redis
    __cronlock_package_is_optional: true # The tasks below decide what happens without it.
  when: cronlock_redis_py != 'pip'

# On RHEL 8, for one, the package is for a Python that is too old for the guards.
- name: See whether cronlock can use it
  ansible.builtin.include_tasks: guards.yml
  when: cronlock_redis_py != 'pip' and not ansible_check_mode

- name: Give up if pip may not be used
  ansible.builtin.fail:
    msg: >-
      python3-redis cannot be installed, or is not for a Python of 3.8 or later: enable a repository that has it, or
      set cronlock_redis_py to pip.
  when: cronlock_redis_py == 'package' and not (__cronlock_host.redis_py or ansible_check_mode)

- name: Use pip
  when: cronlock_redis_py == 'pip' or not (__cronlock_host.redis_py or ansible_check_mode)
  block:
    - name: Make a virtual environment
      ansible.builtin.include_tasks: venv.yml

    - name: Point cronlock at it
      ansible.builtin.include_tasks: guards.yml
