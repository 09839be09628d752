---
ancestor: null
releases:
  1.0.0:
    release_date: "2026-12-25"
    changes:
      release_summary: >-
        The guards solo and cronlock, modules to manage, adopt, verify and inspect guarded jobs, the role cronlock,
        and playbooks to roll out, audit, pause, resume, run and stop.
