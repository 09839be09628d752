---
# The action adds the jobs and the passwords itself, so that they are never among the task's arguments.
- name: Bring the guards and the jobs into that state, and verify every crontab
  ops.cronlock.cronlock_host:
    state: "{{ cronlock_state }}"
    job_defaults: "{{ __cronlock_defaults }}"
    exclusive: "{{ cronlock_exclusive }}"
    job_set: "{{ cronlock_job_set }}"
    port_range: "{{ cronlock_port_range }}"
    alert_after: "{{ cronlock_alert_after }}"
    metrics_dir: "{{ cronlock_metrics_dir or omit }}"
    bin_dir: "{{ cronlock_bin_dir or omit }}"
    config: "{{ __cronlock_config }}"
    can_supply: "{{ [] if __cronlock_has_supplied | default(false) else __cronlock_can_supply }}"
  register: cronlock_applied
