---
# ansible-playbook -i INVENTORY ops.cronlock.export
# Changes nothing on the hosts. Writes their lines as the role's variables, to cronlock-export in the current folder.

- name: Require hosts
  ansible.builtin.import_playbook: plays/require_hosts.yml

- name: Export the fleet's cron lines
  hosts: "{{ cronlock_hosts | default('all') }}"
  become: "{{ cronlock_become | default(true) }}"
  gather_facts: false
  strategy: linear # Every host must have answered before shared jobs can be found.
  tasks:
    - name: Gather facts, as the jobs may use them
      ansible.builtin.gather_facts:
      ignore_unreachable: true
      failed_when: false # The next task reports a host that does not answer.

    - name: Turn each host's lines into jobs
      ops.cronlock.cronlock_host:
        step: export
        bin_dir: "{{ cronlock_bin_dir | default(omit, true) }}"
      register: __cronlock_exported
      ignore_unreachable: true
      failed_when: false

    - name: Write the jobs down # noqa: run-once[task]
      ops.cronlock.cronlock_export:
        registered: __cronlock_exported
        dest: "{{ cronlock_export_dest | default('cronlock-export') }}"
      run_once: true
