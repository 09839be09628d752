---
__cronlock_defaults: "{{ cronlock_job_defaults or {} }}"

__cronlock_can_supply: >-
  {{ (['cron'] if cronlock_manage_packages | bool else [])
     + (['service'] if cronlock_manage_service | bool else [])
     + (['venv'] if cronlock_redis_py == 'pip' else ['redis_py'] if cronlock_manage_packages | bool else []) }}
__cronlock_is_lacking: "{{ cronlock_applied.lacks | default([]) | length > 0 }}"
__cronlock_changed_no_job: "{{ cronlock_applied.changed and not cronlock_applied.jobs_changed | default(true) }}"

__cronlock_cron_packages:
  Debian: cron
  RedHat: cronie

__cronlock_config:
  path: "{{ cronlock_config_path }}"
  settings: "{{ __cronlock_redis_settings | combine(cronlock_settings) }}"
  readers: "{{ cronlock_config_readers }}"
  overwrite: "{{ cronlock_config_overwrite }}"
  old_redis: "{{ cronlock_old_redis }}"

__cronlock_redis_settings:
  host: "{{ cronlock_redis_host }}"
  port: "{{ cronlock_redis_port }}"
  db: "{{ cronlock_redis_db }}"
  user: "{{ cronlock_redis_user }}"
  tls: "{{ cronlock_redis_tls }}"
  tls_ca: "{{ cronlock_redis_tls_ca }}"
  tls_cert: "{{ cronlock_redis_tls_cert }}"
  tls_key: "{{ cronlock_redis_tls_key }}"
  use_sentinel: "{{ cronlock_redis_sentinels | length > 0 }}"
  sentinel_host: "{{ cronlock_redis_sentinels }}"
  sentinel_master: "{{ cronlock_redis_sentinel_master }}"
  sentinel_user: "{{ cronlock_redis_sentinel_user }}"
