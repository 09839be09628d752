---
- name: A day fails, and is run again
  hosts: workers
  gather_facts: false
  tasks:
    - name: Roll the job out
      ansible.builtin.import_tasks: tasks/playbook.yml
      vars:
        typed: rollout --limit workers
        says: Rolled out to 3 of 5 hosts

    - name: The bank goes down # noqa: run-once[task]
      ansible.builtin.file: {path: /shared/bank-is-down, state: touch, mode: "0644"}
      run_once: true

    - name: The night of the 2nd
      ansible.builtin.import_tasks: tasks/night.yml
      vars: {tick: "02 02:30"}

    - name: The bank comes back # noqa: run-once[task]
      ansible.builtin.file: {path: /shared/bank-is-down, state: absent}
      run_once: true

    - name: Find the output, whichever host has it
      ansible.builtin.import_tasks: tasks/playbook.yml
      vars:
        typed: show
        says: (?s)02:30 UTC +failed.*the bank is down

    - name: Run the day again
      ansible.builtin.import_tasks: tasks/playbook.yml
      vars:
        typed: run_now -e cronlock_tick=2037-01-02 -e cronlock_again=true
        says: for its tick of 2037-01-02 02:30 UTC. it succeeded

- name: Three days are missed, and filled
  hosts: workers
  gather_facts: false
  tasks:
    - name: The night of the 6th
      ansible.builtin.import_tasks: tasks/night.yml
      vars: {tick: "06 02:30"}

    - name: Fill the gap
      ansible.builtin.import_tasks: tasks/playbook.yml
      vars:
        typed: backfill -e cronlock_since=2037-01-01
        says: (?s)01-03 02:30.*01-04 02:30.*01-05 02:30

- name: The schedule is moved after the day's run
  hosts: workers
  gather_facts: false
  tasks:
    - name: Move it to 03:00
      ansible.builtin.import_tasks: tasks/playbook.yml
      vars:
        typed: rollout --limit workers -e 'time="0 3"'
        says: superseded

    - name: The new time comes on the same day
      ansible.builtin.import_tasks: tasks/night.yml
      vars: {tick: "06 03:00"}

    - name: The night of the 7th
      ansible.builtin.import_tasks: tasks/night.yml
      vars: {tick: "07 03:00"}

- name: The job is paused, and a fourth host joins
  hosts: newcomer
  gather_facts: false
  tasks:
    - name: Pause it
      ansible.builtin.import_tasks: tasks/playbook.yml
      vars:
        typed: pause -e cronlock_reason=audit
        says: (?s)Paused billing on 3 hosts.*on new ones

    - name: Build the new host
      ansible.builtin.import_tasks: tasks/playbook.yml
      vars:
        typed: rollout --limit newcomer -e 'time="0 3"'
        says: stays paused

    - name: The night of the 8th
      ansible.builtin.import_tasks: tasks/night.yml
      vars: {tick: "08 03:00"}

    - name: The new host has not run it
      ansible.builtin.command: grep -c 08 /shared/billed
      register: found
      changed_when: false
      failed_when: found.stdout != '0'

    - name: Resume it
      ansible.builtin.import_tasks: tasks/playbook.yml
      vars:
        typed: resume
        says: Resumed billing on

    - name: The night of the 9th
      ansible.builtin.import_tasks: tasks/night.yml
      vars: {tick: "09 03:00"}

    - name: Fill the day of the pause
      ansible.builtin.import_tasks: tasks/playbook.yml
      vars:
        typed: backfill -e cronlock_since=2037-01-01
        says: for its tick of 2037-01-08 03:00
