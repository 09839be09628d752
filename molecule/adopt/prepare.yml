---
- name: Make the hosts lived-in
  hosts: all
  gather_facts: false
  roles:
    - role: ops.cronlock.cronlock
      cronlock_redis_host: store
      cronlock_jobs: "{{ planted_jobs[inventory_hostname] }}"
  vars:
    # Due only on a leap day: cron's fast clock leaves Redis's behind, so a launch would fail and show in the audit.
    mailer: {name: mailer, user: alice, guard: cronlock, schedule: 0 8 29 2 *, job: echo mail}
    planted_jobs:
      web1: [{name: retired, user: alice, schedule: 0 8 29 2 *, port: 3001, job: echo retired}]
      web2: ["{{ mailer }}", {name: reindex, user: alice, guard: cronlock, schedule: 0 8 29 2 *, job: echo reindex}]
      tokyo: ["{{ mailer | combine({'key': 'old', 'schedule': '0 9 29 2 *', 'job': 'echo old mail'}) }}"]
  tasks:
    - name: Give web1 an unguarded mailer, and a job on another's port
      ansible.builtin.cron:
        name: "{{ item.name }}"
        job: "{{ item.job }}"
        user: alice
        minute: "0"
        hour: "8"
        day: "29"
        month: "2"
      loop:
        - {name: mailer, job: echo mail}
        - {name: sync, job: /usr/local/bin/solo -port=3001 echo sync}
      when: inventory_hostname == 'web1'

    # lonely.sh does nothing if it finds a copy of itself, so it must not find its guard.
    - name: Install what was written by hand, and keep a copy of every table
      ansible.builtin.shell:
        cmd: |
          set -e
          mkdir -m 777 /srv/out
          printf %s {{ lookup('ansible.builtin.file', 'outputs', rstrip=false) | quote }} >/srv/expected
          printf '#!/bin/sh\n[ "$(pgrep -cf lonely.sh)" -gt 2 ] || echo alone >/srv/out/lonely\n' >/srv/lonely.sh
          chmod 755 /srv/lonely.sh
          echo '* * * * * alice echo "$(id -un) in $PWD" >/srv/out/user' >/etc/cron.d/shop
          crontab -
          { crontab -l; crontab -u alice -l; cat /etc/cron.d/shop; } >/srv/tables
        stdin: "{{ lookup('ansible.builtin.file', 'crontab') }}"
      changed_when: true

    - name: See the jobs work with no guard of ours
      ansible.builtin.import_tasks: tasks/outputs.yml
      vars:
        guarded_jobs: []

    - name: The audit finds each planted fault
      ansible.builtin.import_tasks: tasks/audit.yml
      vars:
        expected: [bare_percent, command_differs, half_guarded, key_differs, not_applied, port_collision,
                   schedule_differs, timezone_differs, unguarded_somewhere, unlisted]
