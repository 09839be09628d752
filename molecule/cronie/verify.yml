---
- name: The role kept what was there, and finds nothing wrong
  hosts: all
  gather_facts: false
  tasks:
    - name: Read alice's table
      ansible.builtin.command: crontab -u alice -l
      register: table
      changed_when: false

    - name: It begins with her own lines
      ansible.builtin.assert:
        that: table.stdout.startswith(lookup('ansible.builtin.file', 'crontab', rstrip=false))
        fail_msg: "{{ table.stdout }}"

    - name: Verify
      ops.cronlock.cron_guarded_verify:
      register: verified

    - name: There is not even a warning
      ansible.builtin.assert:
        that: verified.problems == []
        fail_msg: "{{ verified.problems }}"

- name: Slow jobs run repeatedly, and never overlap
  hosts: all
  gather_facts: false
  tasks:
    - name: Wait for four runs of each, which is at least six ticks
      ansible.builtin.wait_for:
        path: /shared/slow-{{ item }}
        search_regex: (\w+\n){4}
        timeout: 180
      loop: "{{ [inventory_hostname] | product(['root', 'alice', 'file', 'control']) | map('join', '-') | list + ['fleet'] }}"

    - name: Find the jobs that overlapped
      ansible.builtin.shell: grep -l overlap /shared/slow-{{ inventory_hostname }}-* /shared/slow-fleet
      register: overlapped
      changed_when: false

    - name: Only the control did
      ansible.builtin.assert:
        that: overlapped.stdout_lines == ['/shared/slow-' ~ inventory_hostname ~ '-control']

# A line is: tick, start, host. A busy machine can delay a start into the fast clock's next minute, so runs are told
# apart by their ticks, and the ticks are held against the clock where the starts were on time.
- name: A quick fleet job runs once for each tick
  hosts: debian
  gather_facts: false
  vars:
    ticks: "{{ mailings.stdout_lines | map('split') | map('first') | map('int') | list }}"
  tasks:
    - name: Wait until cronie has started five ticks in a row, each within its own minute
      ansible.builtin.command:
        argv:
          - awk
          - |
            $3 ~ /^cronie/ && $1 != previous && $1 <= $2 && $2 < $1 + 60 {
              in_a_row = ($1 == previous + 60) ? in_a_row + 1 : 1
              previous = $1
              if (in_a_row == 5) found = 1
            }
            { print }
            END { exit !found }
          - /shared/mailings
      register: mailings
      until: mailings is succeeded
      retries: 60
      changed_when: false

    - name: Each tick is a whole minute, and none is doubled
      ansible.builtin.assert:
        that:
          - ticks | reject('divisibleby', 60) | list == []
          - ticks | unique | length == ticks | length
        fail_msg: "{{ mailings.stdout }}"

    - name: This host did launch the job, and stood back
      ansible.builtin.command: grep -q "outcome=ran_elsewhere .*job='mailer'" /var/log/syslog
      changed_when: false
