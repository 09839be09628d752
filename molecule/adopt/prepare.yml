---
- name: Make the hosts lived-in
  hosts: all
  gather_facts: false
  roles:
    - role: ops.cronlock.cronlock
      cronlock_redis_host: store
      cronlock_jobs: "{{ planted_jobs[inventory_hostname] }}"
  vars:
    mailer: {name: mailer, user: alice, guard: cronlock, schedule: 0 8 * * *, job: echo mail}
    planted_jobs:
      web1: []
      web2: ["{{ mailer }}", {name: reindex, user: alice, guard: cronlock, schedule: "@yearly", job: echo reindex}]
      tokyo: ["{{ mailer | combine({'key': 'old', 'schedule': '0 9 * * *', 'job': 'echo old mail'}) }}"]
  tasks:
    - name: Install root's hand-written crontab
      ansible.builtin.shell:
        cmd: mkdir /srv/out && crontab -
        stdin: "{{ lookup('ansible.builtin.file', 'crontab') }}"
      changed_when: true

    - name: Give web1 an unguarded mailer, and a job on a port that root's crontab uses
      ansible.builtin.cron:
        name: "{{ item.name }}"
        job: "{{ item.job }}"
        user: alice
        minute: "0"
        hour: "8"
      loop:
        - {name: mailer, job: echo mail}
        - {name: sync, job: /usr/local/bin/solo -port=3000 echo sync}
      when: inventory_hostname == 'web1'

    - name: Note what the jobs produce
      ansible.builtin.import_tasks: tasks/outputs.yml

    - name: Keep it
      ansible.builtin.copy:
        dest: /srv/before
        content: "{{ outputs.stdout }}"
        mode: "0644"

    - name: The audit finds each planted fault
      ansible.builtin.import_tasks: tasks/audit.yml
      vars:
        expected: [bare_percent, command_differs, half_guarded, key_differs, port_collision, schedule_differs,
                   single_host, timezone_differs, unguarded_somewhere]
