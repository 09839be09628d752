---
# ansible-playbook -i INVENTORY ops.cronlock.rollout
# Applies the role to a canary and then to batches, and stops at the first host that fails.

- name: Say where a fleet job would stay unguarded
  hosts: "{{ cronlock_hosts | default('all') }}"
  become: "{{ cronlock_become | default(true) }}"
  gather_facts: false
  strategy: linear # Every host must have answered before they are compared.
  tasks:
    - name: Gather facts, as the jobs may use them
      ansible.builtin.gather_facts:
      ignore_unreachable: true
      failed_when: false # The next task reports a host that does not answer.

    - name: Plan the role on each host, and change nothing
      ops.cronlock.cronlock_host:
        step: preview
        state: "{{ cronlock_state | default('present') }}"
        job_defaults: "{{ cronlock_job_defaults | default({}, true) }}"
        exclusive: "{{ cronlock_exclusive | default(false) }}"
        job_set: "{{ cronlock_job_set | default('default') }}"
        bin_dir: "{{ cronlock_bin_dir | default(omit, true) }}"
      register: __cronlock_before
      ignore_unreachable: true
      failed_when: false

    - name: Compare the hosts # noqa: run-once[task]
      ops.cronlock.cronlock_preflight:
        registered: __cronlock_before
      run_once: true

- name: Roll out
  hosts: "{{ cronlock_hosts | default('all') }}"
  become: "{{ cronlock_become | default(true) }}"
  gather_facts: false
  strategy: linear # No other strategy honours any_errors_fatal.
  serial:
    - "{{ cronlock_canary | default(1) }}"
    - "{{ cronlock_batch | default('25%') }}"
  any_errors_fatal: true
  roles:
    - ops.cronlock.cronlock

- name: Sum up
  hosts: "{{ cronlock_hosts | default('all') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Say how far the rollout came # noqa: run-once[task]
      vars:
        __cronlock_results: "{{ ansible_play_hosts | map('extract', hostvars, 'cronlock_applied') | list }}"
      ansible.builtin.debug:
        msg: >-
          {{ 'Would roll' if ansible_check_mode else 'Rolled' }} out to {{ ansible_play_hosts | length }} of
          {{ groups.all | length }} hosts, with changed jobs on {{ __cronlock_results | selectattr('changed') | list | length }}.
      run_once: true
