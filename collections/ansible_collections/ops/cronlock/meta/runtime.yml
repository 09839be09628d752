---
requires_ansible: ">=2.16.0"
# Ansible refuses a default that a module does not take, so each group's modules share their options.
action_groups:
  entries:
    - cron_guarded
    - cron_guarded_adopt
  tables:
    - cron_guarded_control
    - cron_guarded_info
    - cron_guarded_verify
    - cronlock_guards
