---
- name: Prepare the hosts
  hosts: all
  gather_facts: false
  tasks:
    - name: Install a job that takes two and a half ticks, and notices its own overlap
      ansible.builtin.copy:
        dest: /srv/slow
        mode: "0755"
        content: |
          #!/bin/sh
          log=/shared/$(hostname)-$1
          exec 9>>"$log"
          flock -n 9 && echo alone >>"$log" || echo overlap >>"$log"
          sleep 150

    - name: Run it unguarded, as a control
      ansible.builtin.cron:
        name: control
        job: /srv/slow control
