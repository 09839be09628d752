---
all:
  vars:
    cronlock_redis_host: store
    cronlock_settings: {max_skew: 0} # Redis stays on real time.
    cronlock_manage_service: false # Each night starts cron.
    cronlock_jobs:
      - {name: billing, guard: cronlock, schedule: "{{ time | default('30 2') }} * * *", output: keep, job: /srv/bill $CRONLOCK_TICK}
