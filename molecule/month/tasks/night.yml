---
- name: Go to just before {{ tick }} # noqa: run-once[task]
  ansible.builtin.command: /srv/set-clock '2037-01-{{ tick }} 6 seconds ago'
  run_once: true
  changed_when: true

- name: Let cron launch the job
  ansible.builtin.command: /srv/cron-once
  timeout: 120
  changed_when: true
