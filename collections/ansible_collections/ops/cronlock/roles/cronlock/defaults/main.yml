---
# meta/argument_specs.yml describes each of these.
cronlock_state: present
cronlock_jobs: []
cronlock_merge_jobs: false
cronlock_job_defaults: {}
cronlock_exclusive: false
cronlock_job_set: default
cronlock_port_range: 62000-64999
cronlock_alert_after: ""
cronlock_metrics_dir: ""
cronlock_bin_dir: ""

cronlock_manage_packages: true
cronlock_manage_service: true
cronlock_redis_py: auto
cronlock_pip_args: [redis]

cronlock_redis_host: ""
cronlock_redis_port: 6379
cronlock_redis_db: 0
cronlock_redis_user: ""
cronlock_redis_password: ""
cronlock_redis_tls: false
cronlock_redis_tls_ca: ""
cronlock_redis_tls_cert: ""
cronlock_redis_tls_key: ""
cronlock_redis_sentinels: []
cronlock_redis_sentinel_master: mymaster
cronlock_redis_sentinel_user: ""
cronlock_redis_sentinel_password: ""
cronlock_settings: {}
cronlock_config_path: ""
cronlock_config_overwrite: false
cronlock_config_readers: []
cronlock_old_redis: ""
