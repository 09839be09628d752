---
- name: Adoption changes no behaviour, and can be undone
  hosts: all
  gather_facts: false
  tasks:
    - name: Wait for a run under a guard, so that cron has the new table
      ansible.builtin.wait_for:
        path: /var/log/syslog
        search_regex: outcome=ran .* job='cat-

    - name: Note what the jobs produce
      ansible.builtin.import_tasks: tasks/outputs.yml

    - name: It is what they produced before
      ansible.builtin.command:
        cmd: diff /srv/before -
        stdin: "{{ outputs.stdout }}"
        stdin_add_newline: false
      changed_when: false

    - name: Only what a person must decide is left
      ansible.builtin.import_tasks: tasks/audit.yml
      vars:
        expected: [bare_percent, timezone_differs]

    - name: Restore root's crontab
      ops.cronlock.cron_guarded_adopt:
        state: absent

    - name: Read it
      ansible.builtin.command:
        cmd: crontab -l
        strip_empty_ends: false
      register: restored
      changed_when: false

    - name: It has its original bytes
      ansible.builtin.assert:
        that: restored.stdout == lookup('ansible.builtin.file', 'crontab', rstrip=false)
