---
- name: Start cron
  ansible.builtin.service:
    name: cron
    state: started
