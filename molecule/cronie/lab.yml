---
hosts:
  cronie: {count: 2, system: cronie, users: [alice], speed: 8}
  # Its clock is behind, so that cronie launches each fleet job first.
  debian: {system: cron197, users: [alice], speed: 8, skew: -30}
  store: {sshd: false, redis: [--requirepass, hunter2, --appendonly, "yes"]}
