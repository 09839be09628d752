---
# A guard's record shows that cron has the new tables. Only what is written after that counts.
- name: The jobs write what they always did # noqa: risky-shell-pipe
  ansible.builtin.shell:
    cmd: |
      for name in {{ guarded_jobs | join(' ') }}; do
        timeout 60 sh -c "until grep -q \"outcome=ran .* job='$name'\" /var/log/syslog; do sleep 0.2; done" || exit
      done
      rm -f ./*
      compare='cat quotes input dump lonely user | diff /srv/expected -'
      timeout 60 sh -c "until $compare; do sleep 0.2; done" >/dev/null 2>&1 || sh -c "$compare"
    chdir: /srv/out
  changed_when: false
