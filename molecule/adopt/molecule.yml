---
# Lived-in hosts: the audit finds each planted fault, rollout and adoption cure what they should, and restoring
# gives back the original bytes.
scenario:
  test_sequence: [destroy, create, prepare, converge, idempotence, verify, destroy]
