---
# Harmless jobs, as they would stand in group_vars.
example_jobs:
  - name: slow-report
    schedule: "*/5 * * * *"
    timeout: auto
    job: sleep 3 && echo "report of $(date +%F) done"
  - name: tidy
    schedule: H H(0-5) * * *
    job: find /tmp -maxdepth 1 -name '*.part' -mtime +7 2>/dev/null | wc -l
  - name: import-prices
    schedule: H * * * *
    output: keep
    job: echo "fetching prices"; echo "vendor returned 503" >&2; exit 3

example_fleet_jobs:
  - name: mailer
    schedule: 0 8 * * *
    guard: cronlock
    job: echo "mailed every customer"
