---
- name: Apply the role
  hosts: all
  gather_facts: false
  vars:
    cronlock_redis_host: store
    cronlock_redis_password: it's a secret
    # Redis stays on real time while cron's clock races.
    cronlock_settings: {max_skew: 0}
    cronlock_jobs:
      - name: mailer
        guard: cronlock
        user: alice
        # Not the time of day: a busy machine can delay a start into the fast clock's next minute.
        job: echo "$((CRONLOCK_TICK / 60)) $(hostname)" >>/shared/mailings
  roles:
    - ops.cronlock.cronlock
