---
- name: Apply {{ __cronlock_action }}
  vars:
    __cronlock_is_dry: "{{ __cronlock_only_looks | default(false) or __cronlock_action == 'run' }}"
  ops.cronlock.cron_guarded_control:
    name: >-
      {{ cronlock_job | default(omit if cronlock_names is defined or cronlock_set is defined or cronlock_all | default(false) | bool
                                else undef(hint='name the job, with -e cronlock_job=NAME')) }}
    names: "{{ cronlock_names | default(omit) }}"
    job_set: "{{ cronlock_set | default(omit) }}"
    all: "{{ cronlock_all | default(false) }}"
    user: "{{ cronlock_user | default(omit) }}"
    action: "{{ __cronlock_action }}"
    reason: "{{ cronlock_reason | default(omit) if __cronlock_action in ['pause', 'resume'] else omit }}"
    missed: "{{ cronlock_missed | default(false) if __cronlock_action == 'run' else false }}"
  register: __cronlock_found
  check_mode: "{{ ansible_check_mode or __cronlock_is_dry | bool }}"
  changed_when: __cronlock_found.changed and not __cronlock_is_dry | bool

- name: Note the hosts that have the job # noqa: run-once[task]
  vars:
    __cronlock_jobs_of_each: "{{ ansible_play_hosts | map('extract', hostvars, ['__cronlock_found', 'jobs']) | list }}"
  ansible.builtin.set_fact:
    __cronlock_homes: "{{ ansible_play_hosts | zip(__cronlock_jobs_of_each) | selectattr('1') | map('first') | list }}"
    __cronlock_nowhere: "{{ __cronlock_found.unmatched | difference(__cronlock_jobs_of_each | flatten | map(attribute='name') | list) }}"
    __cronlock_silent: "{{ ansible_play_hosts_all | reject('in', ansible_play_hosts) | list }}"
    __cronlock_failed: >-
      {{ ansible_play_hosts_all | map('extract', hostvars) | selectattr('__cronlock_found.failed', 'defined')
         | selectattr('__cronlock_found.failed') | map(attribute='inventory_hostname') | list }}
  run_once: true

- name: Name the hosts that were missed # noqa: run-once[task]
  ansible.builtin.debug:
    msg: "The {{ __cronlock_action }} failed on, or did not reach: {{ __cronlock_silent | join(', ') }}."
  when: __cronlock_silent | length > 0
  run_once: true

- name: Fail with the cause, if that was on all of the job's hosts # noqa: run-once[task]
  ansible.builtin.fail:
    msg: "The {{ __cronlock_action }} failed on {{ __cronlock_failed | join(', ') }}: {{ hostvars[__cronlock_failed[0]].__cronlock_found.msg }}"
  when: __cronlock_failed | length > 0 and (__cronlock_nowhere | length > 0 or __cronlock_homes | length == 0)
  run_once: true

- name: Fail if a name, or the whole choice, matches no job # noqa: run-once[task]
  vars:
    __cronlock_by_name: "named '{{ __cronlock_nowhere | sort | join(\"' or '\") }}'"
    __cronlock_otherwise: "{{ \"in job_set '\" ~ cronlock_set ~ \"'\" if cronlock_set is defined else 'among those chosen' }}"
  ansible.builtin.fail:
    msg: >-
      No host {{ 'that answered has' if __cronlock_silent else 'has' }} a managed or adopted job
      {{ __cronlock_by_name if __cronlock_nowhere else __cronlock_otherwise }}. ops.cronlock.audit lists the names.
  when: __cronlock_nowhere | length > 0 or __cronlock_homes | length == 0
  run_once: true
