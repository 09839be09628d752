---
- name: Start cron, now and at boot
  ansible.builtin.service:
    name: "{{ __cronlock_host.cron_service }}"
    state: started
    enabled: true
  when: __cronlock_host.cron_service | length > 0

# Ansible takes a disabled unit for enabled if it has an alias. 2.16 does so too if it is enabled only until a reboot.
- name: Have systemd enable it in every case # noqa: command-instead-of-module
  ansible.builtin.command:
    argv: [systemctl, enable, "{{ __cronlock_host.cron_service }}.service"]
  register: __cronlock_enabling
  changed_when: "'Created symlink' in __cronlock_enabling.stderr"
  when:
    - ansible_facts.service_mgr == 'systemd'
    - __cronlock_host.cron_service | length > 0 and not __cronlock_host.cron_enabled

- name: Refuse a host on which nothing starts cron
  ansible.builtin.fail:
    msg: >-
      cron is not running, and the init system has no service named cron, crond or cronie.
      Start cron yourself, and set cronlock_manage_service to false.
  when: __cronlock_host.cron_service | length == 0 and not __cronlock_host.cron_running

- name: Say that cron may not come back after a reboot
  ansible.builtin.debug:
    msg: >-
      cron is running, but the init system has no service named cron, crond or cronie, so the role cannot enable it.
      See that it starts at boot, and set cronlock_manage_service to false.
  when: __cronlock_host.cron_service | length == 0 and __cronlock_host.cron_running
