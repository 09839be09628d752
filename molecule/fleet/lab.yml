---
hosts:
  slow: {users: [alice], speed: 12, skew: -90}
  exact: {users: [alice], speed: 12}
  fast: {users: [alice], speed: 12, skew: 45}
  store: {sshd: false, redis: [--requirepass, "it's a secret", --appendonly, "yes"]}
