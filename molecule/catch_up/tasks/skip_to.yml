---
# Stops cron, and moves its clock on to `minutes` after the tick of `case`.
- name: Stop cron
  ansible.builtin.service:
    name: cron
    state: stopped

# Each host works this out for itself, so their clocks differ a little, as real ones do.
- name: Move its clock on
  ansible.builtin.shell: |
    now=$(set -a; . /etc/lab-clock; date +%s)
    . /etc/lab-clock
    offset=$((${FAKETIME%%.*} + {{ midnight + hours[case] * 3600 + (30 + minutes) * 60 }} - now))
    sed -i "s/^FAKETIME=\"[^.]*/FAKETIME=\"+$offset/" /etc/lab-clock
  changed_when: true
