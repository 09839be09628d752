---
# From lived-in hosts to managed ones: audit, adopt, restore, adopt again, export and roll out. Under real cron, the
# jobs write the same bytes before, once adopted, and once managed.
scenario:
  test_sequence: [destroy, create, prepare, converge, idempotence, verify, destroy]
