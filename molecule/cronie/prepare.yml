---
- name: Prepare the hosts
  hosts: all
  gather_facts: false
  tasks:
    - name: Install a job that takes a tick and a half, and notices its own overlap
      ansible.builtin.copy:
        dest: /srv/slow
        mode: "0755"
        content: |
          #!/bin/sh
          log=/shared/slow-$1
          exec 9>>"$log"
          flock -n 9 && echo alone >>"$log" || echo overlap >>"$log"
          sleep 90

    - name: Give alice a table of her own, which runs that job unguarded as a control
      ansible.builtin.command:
        cmd: crontab -u alice -
        stdin: "{{ lookup('ansible.builtin.file', 'crontab') }}"
      changed_when: true
