---
- name: Apply the role
  hosts: workers
  gather_facts: false
  vars:
    cronlock_redis_host: store
    # Redis stays on real time while the clock of cron races. A launch that finds it down gives up at once.
    cronlock_settings: {max_skew: 0, reconnect_attempts: 0}
    cronlock_job_defaults: {guard: cronlock, user: alice, timezone: America/New_York, catch_up: 3h, lease: 10s}
    cronlock_jobs:
      - {name: hosts-down, schedule: 30 2 * * *, job: /usr/local/bin/bill hosts-down}
      - {name: redis-down, schedule: 30 6 * * *, job: /usr/local/bin/bill redis-down}
      - {name: paused, schedule: 30 10 * * *, job: /usr/local/bin/bill paused}
      - {name: winner-lost, schedule: 30 14 * * *, job: /usr/local/bin/bill winner-lost, rerun_if_lost: true}
      - {name: redis-emptied, schedule: 30 18 * * *, job: /usr/local/bin/bill redis-emptied}
  roles:
    - ops.cronlock.cronlock
