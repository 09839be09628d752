---
# cronlock on three hosts with skewed clocks: each tick runs once, also after the usual winner is destroyed.
scenario:
  test_sequence: [destroy, create, converge, idempotence, side_effect, verify, destroy]
