---
- name: Remove the jobs
  ops.cronlock.cron_guarded:
    jobs: "{{ __cronlock_jobs | map('combine', {'state': 'absent'}) | list }}"
    job_defaults: "{{ __cronlock_defaults }}"
    exclusive: "{{ cronlock_exclusive }}"
    job_set: "{{ cronlock_job_set }}"
    bin_dir: "{{ cronlock_bin_dir or omit }}"

- name: Remove each guard that no crontab calls
  ops.cronlock.cronlock_guards:
    state: absent
    bin_dir: "{{ cronlock_bin_dir or omit }}"
    cron_files: "{{ __cronlock_cron_files }}"
  register: __cronlock_host

- name: Remove the config file, if the role wrote it and nothing needs it
  ops.cronlock.cronlock_config:
    state: absent
    path: "{{ __cronlock_config_path }}"
  when: not __cronlock_host.cronlock_called
