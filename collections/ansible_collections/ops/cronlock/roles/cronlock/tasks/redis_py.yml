---
- name: Use the distribution's redis-py
  when: cronlock_redis_py != 'pip'
  block:
    - name: Install python3-redis
      ansible.builtin.include_tasks: package.yml
      vars:
        __cronlock_package: python3-redis
  rescue:
    - name: Give up if pip may not be used
      ansible.builtin.fail:
        msg: "python3-redis cannot be installed: enable a repository that has it, or set cronlock_redis_py to pip."
      when: cronlock_redis_py == 'package'

    - name: Use pip instead
      ansible.builtin.include_tasks: venv.yml

- name: Use pip
  ansible.builtin.include_tasks: venv.yml
  when: cronlock_redis_py == 'pip'

- name: Point cronlock at the Python that has redis-py
  ops.cronlock.cronlock_guards:
    bin_dir: "{{ cronlock_bin_dir or omit }}"
    cron_files: "{{ __cronlock_cron_files }}"
