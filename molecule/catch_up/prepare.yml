---
- name: Start Redis
  hosts: store
  gather_facts: false
  vars_files: [vars/cases.yml]
  tasks:
    - name: Start it with an append-only file
      ansible.builtin.shell: mkdir /srv/redis && {{ start_redis }}
      changed_when: true

- name: Prepare the workers
  hosts: workers
  gather_facts: false
  tasks:
    - name: Let guards time their leases at Redis's speed, while the time of day races
      ansible.builtin.copy:
        dest: /etc/environment
        content: |
          FAKETIME_DONT_FAKE_MONOTONIC=1
        mode: "0644"

    - name: Install the job
      ansible.builtin.copy:
        dest: /usr/local/bin/bill
        content: |
          #!/bin/sh
          log() { echo "$2 $(hostname) $CRONLOCK_TICK $CRONLOCK_FENCE $CRONLOCK_ATTEMPT" >>"/shared/$1"; }
          log "$1" start
          if [ "$1 $CRONLOCK_ATTEMPT" = "winner-lost 1" ]; then sleep infinity; fi
          log "$1" end
        mode: "0755"
