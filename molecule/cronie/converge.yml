---
- name: Apply the role
  hosts: all
  gather_facts: false
  vars:
    cronlock_redis_host: store
    cronlock_redis_password: hunter2
    # Redis stays on real time while cron's clock races.
    cronlock_settings: {max_skew: 0}
    cronlock_jobs:
      - {name: of-root, job: /srv/slow $(hostname)-root}
      - {name: of-alice, job: /srv/slow $(hostname)-alice, user: alice}
      - {name: in-a-file, job: /srv/slow $(hostname)-file, user: alice, cron_file: app}
      - {name: reindex, job: /srv/slow fleet, user: alice, guard: cronlock}
      - name: mailer
        guard: cronlock
        user: alice
        job: echo "$CRONLOCK_TICK $(date +%s) $(hostname)" >>/shared/mailings
  roles:
    - ops.cronlock.cronlock
