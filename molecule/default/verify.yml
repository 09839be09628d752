---
- name: Check mode foresees no change
  hosts: all
  gather_facts: false
  check_mode: true
  vars_files: [vars/jobs.yml]
  roles:
    - ops.cronlock.cronlock
  tasks:
    - name: Nothing would change, and nothing is wrong
      ansible.builtin.assert:
        that:
          - not cronlock_applied.changed
          - cronlock_applied.problems == []

- name: Slow jobs run repeatedly, and never overlap
  hosts: all
  gather_facts: false
  tasks:
    - name: Wait for five runs of each, which is at least twelve ticks
      ansible.builtin.wait_for:
        path: /shared/{{ inventory_hostname }}-{{ item }}
        search_regex: (\w+\n){5}
        timeout: 180
      loop: [root, alice, file, control]

    - name: Find the jobs that overlapped
      ansible.builtin.shell: grep -l overlap /shared/{{ inventory_hostname }}-*
      register: overlapped
      changed_when: false

    - name: Only the control did
      ansible.builtin.assert:
        that: overlapped.stdout_lines == ['/shared/' ~ inventory_hostname ~ '-control']

    - name: Plant a port collision
      ansible.builtin.copy:
        dest: /etc/cron.d/planted
        mode: "0644"
        content: "@yearly alice /usr/local/bin/solo -port={{ cronlock_applied.jobs[0].port }} true\n"

    - name: Verify
      ops.cronlock.cron_guarded_verify:
      register: verified
      ignore_errors: true

    - name: It fails, and names both jobs
      ansible.builtin.assert:
        that:
          - verified is failed
          - verified.msg is search("job 'of-root' in .* line 4 and /etc/cron.d/planted line 1")
