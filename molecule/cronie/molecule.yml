---
# Debian 13, with cronie and with its own cron: the role starts the daemon, keeps a user's table, and guards real jobs.
scenario:
  test_sequence: [destroy, create, prepare, converge, idempotence, verify, destroy]
