---
hosts:
  web: {count: 2, users: [alice], speed: 10, cron: true}
  tokyo: {users: [alice], speed: 10, cron: true, timezone: Asia/Tokyo}
  store: {sshd: false, redis: [--appendonly, "yes"]}
