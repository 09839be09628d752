---
- name: Install the guards, and see what else the host lacks
  ops.cronlock.cronlock_guards:
    bin_dir: "{{ cronlock_bin_dir or omit }}"
    cron_files: "{{ __cronlock_cron_files }}"
  register: __cronlock_host
