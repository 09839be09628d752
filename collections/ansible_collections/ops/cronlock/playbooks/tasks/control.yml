---
- name: Apply {{ __cronlock_action }}
  ops.cronlock.cron_guarded_control:
    name: "{{ cronlock_job | default(undef(hint='name the job, with -e cronlock_job=NAME')) }}"
    user: "{{ cronlock_user | default(omit) }}"
    action: "{{ __cronlock_action }}"
  register: __cronlock_found
  check_mode: "{{ ansible_check_mode or __cronlock_action == 'run' }}"
  changed_when: __cronlock_found.changed and __cronlock_action != 'run'

- name: Note the hosts that have the job # noqa: run-once[task]
  ansible.builtin.set_fact:
    __cronlock_homes: >-
      {{ ansible_play_hosts | zip(ansible_play_hosts | map('extract', hostvars, ['__cronlock_found', 'jobs']))
         | selectattr('1') | map('first') | list }}
  run_once: true

- name: Fail if there is none # noqa: run-once[task]
  ansible.builtin.fail:
    msg: "No host has a managed or adopted job named '{{ cronlock_job }}'. ops.cronlock.audit lists the names."
  when: __cronlock_homes | length == 0
  run_once: true
