"""The table of a job's options. It drives YAML, the flags of both guards, and their usage."""

from __future__ import annotations

from .job import CRONLOCK, GUARDS, KEEP, MAIL, QUIET, SOLO
from .kinds import Choice, Count, Duration, DurationOrAuto, Folder, Key, Kind, Switch, Text
from .record import TYPE_CHECKING

if TYPE_CHECKING:
    from typing import Any

    from .job import Guard

DAY = 86400
YEAR = 366 * DAY
HIGHEST_PORT = 65535
DEFAULT_PORT_RANGE = "62000-64999"


class Option:
    def __init__(
        self,
        name: str,
        kind: Kind,
        usage: str = "",
        flag: str = "",
        guard: Guard | None = None,
        in_yaml: bool = True,
    ) -> None:
        self.name = name  # Of its field in Job, and in YAML.
        self.kind = kind
        self.usage = usage  # Empty for a flag that only the modules write.
        self.flag = flag or name.replace("_", "-")
        self.guard = guard  # The only guard that has it.
        self.in_yaml = in_yaml  # Else the modules work it out, or only a person writes it.

    def applies_to(self, guard: Guard) -> bool:
        return self.guard in (None, guard)


# In the order in which an entry has them. That order is stored in crontabs, so a new option moves no other.
OPTIONS = (
    Option("port", Count("a port", 1, HIGHEST_PORT, "PORT"), "the lock; 0 runs without one", guard=SOLO),
    Option("key", Key(), "the lock; by default a hash of the command", guard=CRONLOCK),
    Option("schedule", Text("FIELDS"), "the job's cron schedule", in_yaml=False),
    Option("name", Text("NAME"), "the job's name in records and messages", in_yaml=False),
    Option("job_set", Text(), flag="set", in_yaml=False),
    Option("lease", Duration(1, DAY), "how long the lock outlives a host that falls silent", guard=CRONLOCK),
    Option("timeout", DurationOrAuto(0, YEAR), "stop the job and all that it started"),
    Option("zone", Text("ZONE"), "cron's time zone, if that is not the host's", in_yaml=False),
    Option("sleep", Duration(0, YEAR), "wait after taking the lock", guard=SOLO, in_yaml=False),
    Option("chdir", Folder(may_start_at_home=True), "run the job there"),
    Option("alert_after", Count("a number of skips", 0, 1_000_000), "report the holder after N skips in a row"),
    Option("metrics_dir", Folder(), "write a Prometheus textfile there", flag="metrics"),
    Option("original_call", Text(), flag="was", in_yaml=False),
    Option("pinned", Switch(), guard=CRONLOCK, in_yaml=False),
    Option("lock_children", Switch(), "keep the lock until the job's last descendant has ended"),
    Option("verbose", Switch(), "say what the guard does", in_yaml=False),
    Option("adopted", Switch(), in_yaml=False),
    Option("norecord", Switch(), "write no syslog line, history or metrics", in_yaml=False),
    Option("timezone", Text("ZONE"), "run only when the schedule is due in that zone"),
    Option("catch_up", Duration(1, YEAR), "run only when due, and start a tick up to so late"),
    Option("rerun_if_lost", Switch(), "when catching up, start a tick again if its run was lost"),
    Option("retries", Count("a number of retries", 0, 100), "try so many more times after a failure or a timeout"),
    Option("retry_delay", Duration(0, DAY), "wait so long before each of those; 30 by default"),
    Option("lock_group", Text("NAME"), "take turns with the other jobs of that group"),
    Option("group_port", Count("a port", 1, HIGHEST_PORT, "PORT"), "that group's lock", guard=SOLO, in_yaml=False),
    Option("release_on_exit", Switch(), "end the lock with the command, whatever that leaves running"),
    Option("output", Choice(MAIL, KEEP, QUIET), "keep the end of the output; quiet shows it only on failure"),
    Option("ping", Switch(), "tell the monitor in the job's .ping file how runs go", in_yaml=False),
)
OPTION_NAMED = {option.name: option for option in OPTIONS}
YAML_OPTIONS = tuple(option for option in OPTIONS if option.in_yaml)

# The argument spec of one job: where its entry goes, what it runs and when, and then the table's options.
JOB_SPEC: dict[str, dict[str, Any]] = {
    "name": {"type": "str"},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "user": {"type": "str"},
    "cron_file": {"type": "path"},
    "disabled": {"type": "bool", "default": False},
    "backup": {"type": "bool", "default": False},
    "replaces": {"type": "raw"},
    "env": {"type": "bool", "default": False},
    "job": {"type": "str", "aliases": ["value"]},
    "job_env": {"type": "dict"},
    "needs_env": {"type": "raw"},
    "minute": {"type": "raw"},
    "hour": {"type": "raw"},
    "day": {"type": "raw", "aliases": ["dom"]},
    "month": {"type": "raw"},
    "weekday": {"type": "raw", "aliases": ["dow"]},
    "special_time": {"type": "str"},
    "schedule": {"type": "str"},
    "guard": {"type": "str", "choices": list(GUARDS), "default": SOLO},
    "port_range": {"type": "raw", "default": DEFAULT_PORT_RANGE},
    "ping": {"type": "raw", "no_log": True},
    **{option.name: option.kind.argument_spec() for option in YAML_OPTIONS},
}
