"""What cron_guarded_info might answer, for tests of the controller's side."""

from ansible_collections.ops.cronlock.plugins.plugin_utils._audit import report
from ansible_collections.ops.cronlock.plugins.plugin_utils._audit.hosts import read_answers

NOW = 1_780_315_200  # 12:00 UTC
LINE = {
    "name": "",
    "user": "root",
    "schedule": "0 8 * * *",
    "command": "mail",
    "file": "/var/spool/cron/root",
    "line": 1,
    "enabled": True,
    "paused": False,
    "pauses": [],
    "next_run": None,
    "timezone": "UTC",
    "utc_offsets": [0, 0],
    "uses_flock": False,
}
MAILER = {
    **LINE,
    "name": "mailer",
    "guard": "cronlock",
    "key": "mailer",
    "kind": "managed",
    "entry": "0 8 * * * cronlock mail",
    "state": "never_run",
    "state_reason": "no run is on record",
    "catch_up": 0,
    "rerun_if_lost": False,
    "retries": 0,
    "retry_delay": 30,
    "lock_group": "",
    "release_on_exit": False,
    "chdir": "",
    "after": [],
    "job_set": "default",
    "own_timezone": "",
    "output": "",
    "ping": "",
    "last_success": None,
    "variables": {},
    "running": False,
    "stuck": False,
    "holder": None,
    "skips": 0,
    "last_run": None,
    "history": [],
    "redis": "db:6379, db 0, prefix cronlock.",
    "redis_server": "id1",
    "redis_error": "",
}
RAN = {
    "outcome": "ran",
    "exit_code": 0,
    "started": "2026-06-01T08:00:01Z",
    "duration": 3.2,
    "host": "web1",
    "count": 1,
    "attempts": 1,
    "note": "",
}
FAILED = {**RAN, "outcome": "timed_out", "exit_code": 202}


def answer(*jobs, offset=0, slack=0.5):
    return {
        "jobs": [job for job in jobs if "guard" in job],
        "unguarded": [job for job in jobs if "guard" not in job],
        "problems": [],
        "host": {"name": "web1", "cron": "Debian cron", "clock_offset": [offset - slack, offset + slack]},
    }


def audit_of(**results):
    return report.build(read_answers(results), NOW, max_skew=5)
