---
# ansible-playbook -i INVENTORY ops.cronlock.adopt --check
# Guards the lines of every user's crontab, and of the files in /etc/cron.d that no package owns. It does so on a
# canary and then in batches, and stops after a batch in which a host fails.
# With -e cronlock_adopt_state=absent, it gives back the original lines.

- name: Require hosts
  ansible.builtin.import_playbook: plays/require_hosts.yml

- name: Adopt the fleet's cron lines
  hosts: "{{ cronlock_hosts | default('all') }}"
  become: "{{ cronlock_become | default(true) }}"
  gather_facts: false
  strategy: linear # The whole batch must have answered before the next begins.
  serial:
    - "{{ '100%' if ansible_check_mode else cronlock_canary | default(1) }}"
    - "{{ cronlock_batch | default('25%') }}"
  any_errors_fatal: false # It would end the playbook at an unreachable host, with no summary.
  tasks:
    - name: Gather facts, as the variables may use them
      ansible.builtin.gather_facts:
      ignore_unreachable: true
      failed_when: false # The next task reports a host that does not answer.

    - name: Adopt or restore the host's lines
      ops.cronlock.cron_guarded_adopt:
        all_tables: true
        state: "{{ cronlock_adopt_state | default('present') }}"
        match: "{{ cronlock_adopt_match | default(omit) }}"
        user: "{{ cronlock_user | default(omit) }}"
        port_range: "{{ cronlock_port_range | default(omit) }}"
        alert_after: "{{ cronlock_alert_after | default(omit) }}"
        metrics_dir: "{{ cronlock_metrics_dir | default(omit, true) }}"
        bin_dir: "{{ cronlock_bin_dir | default(omit, true) }}"
      register: __cronlock_adopted
      ignore_unreachable: true
      failed_when: false # The next task fails instead, once it has said how far adoption came.

    - name: Stop if a host failed # noqa: run-once[task]
      ops.cronlock.cronlock_adoption:
        registered: __cronlock_adopted
        state: "{{ cronlock_adopt_state | default('present') }}"
      when: ansible_play_batch | map('extract', hostvars, '__cronlock_adopted') | rejectattr('jobs', 'defined') | list | length > 0
      run_once: true

- name: Sum up
  hosts: "{{ cronlock_hosts | default('all') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Say what was taken and left # noqa: run-once[task]
      ops.cronlock.cronlock_adoption:
        registered: __cronlock_adopted
        state: "{{ cronlock_adopt_state | default('present') }}"
      run_once: true
