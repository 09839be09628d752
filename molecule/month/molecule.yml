---
# One operator's month with a daily billing job. Its own log must have each day once, and the day that was rerun twice.
scenario:
  test_sequence: [destroy, create, prepare, side_effect, verify, destroy]
