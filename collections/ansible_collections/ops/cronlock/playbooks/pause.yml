---
# ansible-playbook -i INVENTORY ops.cronlock.pause -e cronlock_job=NAME
# Or choose jobs with cronlock_names=A,B, cronlock_set=SET or cronlock_all=true, and say why with cronlock_reason.
# No new run starts until ops.cronlock.resume. A run that is going goes on: cronlock_wait=10m waits for its end.

- name: Require hosts
  ansible.builtin.import_playbook: plays/require_hosts.yml

- name: Pause jobs on every host
  hosts: "{{ cronlock_hosts | default('all') }}"
  become: "{{ cronlock_become | default(true) }}"
  gather_facts: false
  strategy: linear # Every host must have answered before the job is looked for.
  tasks:
    - name: Look for every name first, so that a typo changes nothing
      ansible.builtin.import_tasks: tasks/control.yml
      vars:
        __cronlock_action: pause
        __cronlock_only_looks: true
      when: cronlock_names is defined

    - name: Pause the jobs
      ansible.builtin.import_tasks: tasks/control.yml
      vars:
        __cronlock_action: pause

    # A task of its own, as a host that is not yet paused could start a fleet job just after another had seen it idle.
    - name: Wait until their runs have ended
      ops.cronlock.cron_guarded_control:
        names: "{{ __cronlock_found.jobs | map(attribute='name') | list if cronlock_set is undefined else omit }}"
        job_set: "{{ cronlock_set | default(omit) }}"
        user: "{{ cronlock_user | default(omit) }}"
        action: pause
        reason: "{{ cronlock_reason | default(omit) }}"
        wait: "{{ cronlock_wait }}"
      changed_when: false
      when:
        - cronlock_wait is defined
        - inventory_hostname in __cronlock_homes

    - name: Keep a later play from deploying anywhere, unless every host is quiet # noqa: run-once[task]
      ansible.builtin.fail:
        msg: >-
          Jobs may still run on {{ ansible_play_hosts_all | reject('in', ansible_play_hosts) | join(', ') }}.
          What was paused stays paused.
      when:
        - cronlock_wait is defined
        - ansible_play_hosts | length < ansible_play_hosts_all | length
      run_once: true
