---
- name: Install the guards, and see what else the host lacks
  ops.cronlock.cronlock_guards:
    bin_dir: "{{ cronlock_bin_dir or omit }}"
  register: __cronlock_host
