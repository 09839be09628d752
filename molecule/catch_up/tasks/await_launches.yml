---
# Waits until cron has launched the job of `case` twice more. The first of those has then had five minutes to act.
- name: Wait for two more launches
  ansible.builtin.shell: |
    launches() { grep -c 'CMD .*--name={{ case }} ' /var/log/syslog; }
    wanted=$(($(launches) + 2))
    while [ "$(launches)" -lt "$wanted" ]; do sleep 0.2; done
  timeout: 120
  changed_when: false
