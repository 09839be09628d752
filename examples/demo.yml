---
# Applies the example jobs, then launches some of them several times at once, as cron would.
# One job fails, and cronctl shows what it printed.
# The fleet job is included where cronlock_redis_host is set.
# To remove it all from real hosts again, add -e cronlock_state=absent.

- name: Guard the example jobs
  hosts: all
  become: "{{ demo_become | default(true) }}"
  gather_facts: false
  vars_files: [jobs.yml]
  vars:
    cronlock_job_set: cronlock-demo
    cronlock_exclusive: true
    cronlock_jobs: >-
      {{ (example_jobs + (example_fleet_jobs if cronlock_redis_host else [])) | map('combine', demo_place | default({})) | list }}
  roles:
    - ops.cronlock.cronlock
  tasks:
    - name: Show the guards at work
      when: cronlock_state == 'present' and not ansible_check_mode
      block:
        - name: Launch slow-report twice at once, and the fleet job five times
          ansible.builtin.shell: |
            export SHELL=/bin/sh
            {% for job in cronlock_applied.jobs if job.name in ['slow-report', 'mailer'] %}
            for launch in {{ '1 2' if job.guard == 'solo' else '1 2 3 4 5' }}; do
              (
                said=$({{ job.entry.split(None, 6 if demo_place is defined else 5)[-1] | replace(' -silent ', ' ') }} 2>&1)
                echo "{{ job.name }} launch $launch: exit $?: ${said:-it ran elsewhere, so this launch was skipped}"
              ) &
            done
            wait
            {% endfor %}
          register: demo_launches
          changed_when: false

        - name: Show the entries
          ansible.builtin.debug:
            msg: "{{ cronlock_applied.jobs | map(attribute='entry') | join('\n') }}"

        - name: Show the verification
          ansible.builtin.debug:
            msg: "{{ cronlock_applied.msg }}"

        - name: Show the launches
          ansible.builtin.debug:
            msg: "{{ demo_launches.stdout }}"

        - name: Run the job that fails, and ask cronctl about it
          ansible.builtin.shell: |
            cronctl() {
              echo "\$ cronctl $*"
              {{ demo_cronctl | quote }} "$@" {{ demo_table | map('quote') | join(' ') }}
            }
            cronctl run import-prices >/dev/null 2>&1
            cronctl list && cronctl output import-prices 2>&1
          vars:
            demo_cronctl: "{{ cronlock_bin_dir or '/usr/local/bin' }}/cronctl"
            demo_table: "{{ ['--cron-file', demo_place.cron_file] if demo_place is defined else [] }}"
          register: demo_failure
          changed_when: false

        - name: Show the failed job
          ansible.builtin.debug:
            msg: "{{ demo_failure.stdout }}"
