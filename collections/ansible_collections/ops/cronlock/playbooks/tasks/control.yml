---
- name: Find the jobs
  ops.cronlock.cronlock_control:
    action: "{{ __cronlock_action }}"
    step: look
  check_mode: true
  register: __cronlock_look

- name: Choose the hosts # noqa: run-once[task]
  ops.cronlock.cronlock_control:
    action: "{{ __cronlock_action }}"
    step: plan
  register: __cronlock_plan
  run_once: true
