---
# What the operator writes by hand. The export's lists add up with it.
all:
  vars:
    cronlock_redis_host: store
    cronlock_exclusive: true
    cronlock_jobs:
      - {name: mailer, user: alice, guard: cronlock, schedule: 0 8 29 2 *, job: echo mail}
      - {name: reindex, user: alice, guard: cronlock, schedule: 0 8 29 2 *, job: echo reindex}
      - {name: sync, user: alice, schedule: 0 8 29 2 *, port: 61001, job: echo sync}
