---
# Daily jobs in New York time, on three hosts in other zones: each runs exactly once, whatever is down at its minute.
scenario:
  test_sequence: [destroy, create, prepare, converge, side_effect, verify, destroy]
