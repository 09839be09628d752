---
- name: Adoption changes no behaviour, and can be undone
  hosts: all
  gather_facts: false
  tasks:
    - name: See the adopted jobs work
      ansible.builtin.import_tasks: tasks/outputs.yml
      vars:
        guarded_jobs: ["printf-[0-9a-f]*", "cat-[0-9a-f]*"]

    - name: Take the way back
      ansible.builtin.import_tasks: tasks/playbook.yml
      vars:
        arguments: ops.cronlock.adopt -e cronlock_adopt_state=absent -e cronlock_canary=100%

    - name: Every table has its original bytes
      ansible.builtin.shell:
        cmd: "{ crontab -l; crontab -u alice -l; cat /etc/cron.d/shop; } | diff /srv/tables -" # noqa: risky-shell-pipe
      changed_when: false

    - name: Adopt again
      ops.cronlock.cron_guarded_adopt:
        all_tables: true
      register: adoption

    - name: It takes what the first audit said it would
      vars:
        lines: "{{ first_audit.hosts[inventory_hostname].jobs + first_audit.hosts[inventory_hostname].unguarded }}"
        first_audit: "{{ lookup('ansible.builtin.file', lab_shared ~ '/cronlock-audit.json') | from_json }}"
      ansible.builtin.assert:
        that:
          - adoption.changed_lines | length == lines | selectattr('adoption') | selectattr('adoption.taken') | list | length
          - adoption.changed_lines | length >= 5

- name: The adopted lines become managed jobs
  hosts: all
  gather_facts: false
  tasks:
    - name: Export them
      ansible.builtin.import_tasks: tasks/playbook.yml
      vars:
        arguments: ops.cronlock.export

    - name: Roll them out, with the operator's own
      ansible.builtin.import_tasks: tasks/playbook.yml
      vars:
        arguments: -i cronlock-export ops.cronlock.rollout -e cronlock_batch=100%

    - name: See the managed jobs work
      ansible.builtin.import_tasks: tasks/outputs.yml
      vars:
        guarded_jobs: [printf]

    - name: Roll out again
      ansible.builtin.import_tasks: tasks/playbook.yml
      vars:
        arguments: -i cronlock-export ops.cronlock.rollout -e cronlock_canary=100%

    - name: That changes nothing
      ansible.builtin.assert:
        that: playbook.stdout is search(inventory_hostname ~ ' +. ok=[0-9]+ +changed=0 ')
        fail_msg: "{{ playbook.stdout }}"

    - name: Only what a person must decide is left
      ansible.builtin.import_tasks: tasks/audit.yml
      vars:
        more_inventory: -i cronlock-export
        expected: [bare_percent, timezone_differs]

    - name: Each line is there once, and has kept its lock
      vars:
        host: "{{ audit.hosts[inventory_hostname] }}"
        commands: "{{ (host.jobs + host.unguarded) | map(attribute='command') | list }}"
        ports_before: "{{ adoption.jobs | rejectattr('name', 'eq', 'mailer') | map(attribute='port') | list }}"
      ansible.builtin.assert:
        that:
          - commands | length == commands | unique | length == 10
          - host.jobs | selectattr('kind', 'eq', 'managed') | list | length == 7
          - host.jobs | selectattr('kind', 'eq', 'adopted') | list | length == 2 # Those with input after a %.
          - host.unguarded | map(attribute='command') | map('split') | map('first') | sort == ['flock']
          - ports_before | difference(host.jobs | map(attribute='port', default=0)) == []
        fail_msg: "{{ playbook.stdout }}"
