---
# A play with no hosts succeeds, which would pass for a clean audit or a paused job.

- name: Check that there are hosts to ask
  hosts: localhost
  gather_facts: false
  strategy: linear
  tasks:
    - name: Fail if there is none
      ansible.builtin.assert:
        that: query('ansible.builtin.inventory_hostnames', cronlock_hosts | default('all')) | length > 0
        fail_msg: "No host matches '{{ cronlock_hosts | default('all') }}': check -i and cronlock_hosts."
        quiet: true
