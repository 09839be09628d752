---
- name: Install the guards, and see what else the host lacks
  ops.cronlock.cronlock_guards:
    bin_dir: "{{ cronlock_bin_dir or omit }}"
    cron_files: "{{ __cronlock_cron_files }}"
  register: __cronlock_host

- name: Supply what it lacks
  ansible.builtin.include_tasks: system.yml
  when: __cronlock_lacks_cron | bool or __cronlock_lacks_service | bool or __cronlock_lacks_redis_py | bool

- name: Configure cronlock
  ansible.builtin.include_tasks: config.yml
  when: __cronlock_names_redis | bool

- name: Apply the jobs, and verify every crontab
  ops.cronlock.cron_guarded:
    jobs: "{{ cronlock_jobs }}"
    exclusive: "{{ cronlock_exclusive }}"
    job_set: "{{ cronlock_job_set }}"
    port_range: "{{ cronlock_port_range }}"
    alert_after: "{{ cronlock_alert_after }}"
    metrics_dir: "{{ cronlock_metrics_dir or omit }}"
    bin_dir: "{{ cronlock_bin_dir or omit }}"
    check_lock: true
    verify: true
  register: cronlock_applied

- name: Take the password from users who no longer have a fleet job
  ansible.builtin.include_tasks: config.yml
  when: cronlock_applied.changed and __cronlock_host.cronlock_called and __cronlock_names_redis | bool and __cronlock_has_password | bool
