---
- name: All hosts are down across the minute
  hosts: workers
  gather_facts: false
  vars_files: [vars/cases.yml]
  vars: {case: hosts-down}
  tasks:
    - name: Go to just after the tick
      ansible.builtin.import_tasks: tasks/skip_to.yml
      vars: {minutes: 10}

    - name: Nothing has run it
      ansible.builtin.import_tasks: tasks/assert_no_run.yml

    - name: Start cron again
      ansible.builtin.import_tasks: tasks/start_cron.yml

    - name: It is caught up
      ansible.builtin.import_tasks: tasks/await_run.yml

- name: Redis is down across the minute
  hosts: workers
  gather_facts: false
  vars_files: [vars/cases.yml]
  vars: {case: redis-down}
  tasks:
    - name: Stop Redis
      ansible.builtin.command: redis-cli shutdown
      delegate_to: store
      when: inventory_hostname == ansible_play_hosts[0]
      changed_when: true

    - name: Go to just before the tick
      ansible.builtin.import_tasks: tasks/skip_to.yml
      vars: {minutes: -5}

    - name: Start cron again
      ansible.builtin.import_tasks: tasks/start_cron.yml

    - name: Wait until each host has found it down
      ansible.builtin.wait_for:
        path: /var/log/syslog
        search_regex: cronlock\[\d+\]. outcome=redis_down .* job='{{ case }}'
        timeout: 120

    - name: Nothing has run it
      ansible.builtin.import_tasks: tasks/assert_no_run.yml

    - name: Start Redis
      ansible.builtin.command: "{{ start_redis }}"
      delegate_to: store
      when: inventory_hostname == ansible_play_hosts[0]
      changed_when: true

    - name: It is caught up
      ansible.builtin.import_tasks: tasks/await_run.yml

- name: Pause the job
  ansible.builtin.import_playbook: ops.cronlock.pause
  vars: {cronlock_job: paused, cronlock_hosts: workers}

- name: The job is paused across the minute
  hosts: workers
  gather_facts: false
  vars_files: [vars/cases.yml]
  vars: {case: paused}
  tasks:
    - name: Go to just before the tick
      ansible.builtin.import_tasks: tasks/skip_to.yml
      vars: {minutes: -5}

    - name: Start cron again
      ansible.builtin.import_tasks: tasks/start_cron.yml

    - name: Wait until cron's clock is past the tick's own launch and the next
      ansible.builtin.shell: |
        cron_time() (set -a; . /etc/lab-clock; date +%s)
        while [ "$(cron_time)" -lt {{ midnight + hours[case] * 3600 + 37 * 60 }} ]; do sleep 0.2; done
      changed_when: false

    - name: Nothing has run it
      ansible.builtin.import_tasks: tasks/assert_no_run.yml

- name: Resume the job
  ansible.builtin.import_playbook: ops.cronlock.resume
  vars: {cronlock_job: paused, cronlock_hosts: workers}

- name: The job has been resumed
  hosts: workers
  gather_facts: false
  vars_files: [vars/cases.yml]
  vars: {case: paused}
  tasks:
    - name: It is caught up
      ansible.builtin.import_tasks: tasks/await_run.yml

- name: The winner is destroyed in mid-run
  hosts: workers
  gather_facts: false
  vars_files: [vars/cases.yml]
  vars: {case: winner-lost}
  tasks:
    - name: Go to just before the tick
      ansible.builtin.import_tasks: tasks/skip_to.yml
      vars: {minutes: -5}

    - name: Start cron again
      ansible.builtin.import_tasks: tasks/start_cron.yml

    - name: Wait for the run to start
      ansible.builtin.wait_for:
        path: /shared/winner-lost
        search_regex: ^start (?P<winner>\w+)
        timeout: 120
      register: started

    - name: Pull the winner's plug
      ansible.builtin.command:
        argv: "{{ lab_command + ['destroy-host', lab_folder, inventory_hostname] }}"
      delegate_to: localhost
      when: inventory_hostname == started.match_groupdict.winner
      changed_when: true

    - name: Go on with the others
      ansible.builtin.group_by:
        key: survivors
      when: inventory_hostname != started.match_groupdict.winner

- name: Another host takes over
  hosts: survivors
  gather_facts: false
  vars_files: [vars/cases.yml]
  vars: {case: winner-lost}
  tasks:
    - name: It runs again
      ansible.builtin.import_tasks: tasks/await_run.yml

- name: Redis comes back empty after the run
  hosts: survivors
  gather_facts: false
  vars_files: [vars/cases.yml]
  vars: {case: redis-emptied}
  tasks:
    - name: Go to just before the tick
      ansible.builtin.import_tasks: tasks/skip_to.yml
      vars: {minutes: -5}

    - name: Start cron on one host, so that the other knows nothing of the run
      ansible.builtin.import_tasks: tasks/start_cron.yml
      when: inventory_hostname == ansible_play_hosts[0]

    - name: It runs
      ansible.builtin.import_tasks: tasks/await_run.yml

    - name: Wait until its guard has told Redis
      ansible.builtin.wait_for:
        path: /var/log/syslog
        search_regex: cronlock\[\d+\]. outcome=ran .* job='{{ case }}'
      when: inventory_hostname == ansible_play_hosts[0]

    - name: Restart Redis without its data
      ansible.builtin.shell: redis-cli shutdown nosave && rm -r /srv/redis/* && {{ start_redis }}
      delegate_to: store
      when: inventory_hostname == ansible_play_hosts[0]
      changed_when: true

    - name: Start cron on the other host
      ansible.builtin.import_tasks: tasks/start_cron.yml
      when: inventory_hostname != ansible_play_hosts[0]

    - name: It has no proof, and says that the tick is missed
      ansible.builtin.wait_for:
        path: /var/log/syslog
        search_regex: cronlock\[\d+\]. outcome=missed .* job='{{ case }}'
        timeout: 120
      when: inventory_hostname != ansible_play_hosts[0]

    - name: Give both the chance to run it again
      ansible.builtin.import_tasks: tasks/await_launches.yml
