---
# The clock is ahead of the real one, on which the role begins journals and proofs. No tick is open when it starts.
hosts:
  berlin: {groups: [workers], users: [alice], timezone: Europe/Berlin, speed: 60, start_at: "2037-01-14T22:00-05:00"}
  nepal: {groups: [workers], users: [alice], timezone: Asia/Kathmandu, speed: 60, start_at: "2037-01-14T22:00-05:00"}
  utc: {groups: [workers], users: [alice], timezone: UTC, speed: 60, start_at: "2037-01-14T22:00-05:00"}
  store: {}
