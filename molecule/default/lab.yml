---
hosts:
  web: {count: 2, users: [alice], speed: 30}
