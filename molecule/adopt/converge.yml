---
- name: Roll out the managed jobs
  ansible.builtin.import_playbook: ops.cronlock.rollout
  vars:
    cronlock_redis_host: store
    cronlock_batch: 100%
    cronlock_jobs:
      - {name: mailer, user: alice, guard: cronlock, schedule: 0 8 * * *, job: echo mail}
      - {name: reindex, user: alice, guard: cronlock, schedule: "@yearly", job: echo reindex}
      - {name: sync, user: alice, schedule: 0 8 * * *, port: 61001, job: echo sync}
    cronlock_exclusive: true

- name: Adopt the rest
  hosts: all
  gather_facts: false
  tasks:
    - name: Guard root's crontab
      ops.cronlock.cron_guarded_adopt:
      register: adoption

    - name: Only the flock line is left
      ansible.builtin.assert:
        that:
          - adoption.jobs | length == 4
          - adoption.jobs[2].port == 3000
          - adoption.skipped_lines | map(attribute='reason') | list == ['it already uses flock']
