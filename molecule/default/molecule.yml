---
# solo on single hosts: slow jobs never overlap, while an unguarded one does.
scenario:
  test_sequence: [destroy, create, prepare, check, converge, idempotence, verify, destroy]
