---
- name: Configure cronlock, keeping its passwords out of the log
  block:
    - name: Write the config file
      ops.cronlock.cronlock_config:
        path: "{{ __cronlock_config_path }}"
        settings: "{{ __cronlock_redis_settings | combine(cronlock_settings) }}"
        auth: "{{ cronlock_redis_password }}"
        sentinel_auth: "{{ cronlock_redis_sentinel_password }}"
        readers: "{{ cronlock_config_readers + __cronlock_fleet_jobs | selectattr('user', 'defined') | map(attribute='user') | select | unique | list }}"
        overwrite: "{{ cronlock_config_overwrite }}"
      register: __cronlock_config
      no_log: true
  rescue:
    - name: Say why that failed
      ansible.builtin.fail:
        msg: "cannot write {{ __cronlock_config_path }}: {{ __cronlock_config.msg | default('is a variable of the role undefined?') }}"

- name: Say that someone else's config file is in use
  ansible.builtin.debug:
    msg: >-
      {{ __cronlock_config_path }} was not written by this role, so it is used as it is, and the role's Redis
      variables are not. Set cronlock_config_overwrite to replace it.
  when: __cronlock_config.foreign
