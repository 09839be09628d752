---
__cronlock_cron_files: "{{ cronlock_jobs | selectattr('cron_file', 'defined') | map(attribute='cron_file') | select | unique | list }}"
__cronlock_fleet_jobs: "{{ cronlock_jobs | selectattr('guard', 'defined') | selectattr('guard', 'search', '(?i)cronlock') | list }}"
__cronlock_names_redis: "{{ cronlock_redis_host | default('', true) | string | length > 0 or cronlock_redis_sentinels | length > 0 }}"
__cronlock_has_password: "{{ [cronlock_redis_password, cronlock_redis_sentinel_password] | select | list | length > 0 }}"
__cronlock_config_path: "{{ cronlock_config_path or __cronlock_host.config_path }}"

__cronlock_lacks_cron: "{{ cronlock_manage_packages | bool and not __cronlock_host.cron_installed }}"
__cronlock_lacks_service: "{{ cronlock_manage_service | bool and not (__cronlock_host.cron_running and __cronlock_host.cron_enabled) }}"
__cronlock_lacks_redis_py: >-
  {{ (not __cronlock_host.venv_in_use if cronlock_redis_py == 'pip' else cronlock_manage_packages | bool and not __cronlock_host.redis_py)
     and (__cronlock_names_redis | bool or __cronlock_host.cronlock_called or __cronlock_fleet_jobs | length > 0) }}

__cronlock_cron_names:
  Debian: {package: cron, service: cron}
  RedHat: {package: cronie, service: crond}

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
