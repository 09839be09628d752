---
- name: Collect fresh output from cron
  ansible.builtin.shell:
    cmd: rm -f ./*; until [ -s quotes ] && [ -s input ] && [ -s dump ]; do sleep 0.1; done; cat quotes input dump
    chdir: /srv/out
  timeout: 120
  register: outputs
  changed_when: false
