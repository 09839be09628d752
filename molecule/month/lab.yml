---
hosts:
  web: {count: 3, groups: [workers]}
  newcomer: {}
  store: {redis: true}
