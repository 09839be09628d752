"""Checks a task's options, and turns them into the jobs that it wants."""

from __future__ import annotations

import difflib
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from .._crontab.dialect import BUSYBOX, Dialect, unescape
from .._crontab.entry import AUTO, CRONLOCK, GUARDS, SOLO, Entry
from .._crontab.secrets import looks_secret
from .._crontab.table import CRON_D, SYSTEM_TABLE, cron_file_path
from .._guard.schedule import FIELDS, REBOOT, WORDS
from .._refusal import Refusal, shown
from . import schedules, values

MOST_JOBS = 10_000
DEFAULT_SET = "default"
DEFAULT_PORT_RANGE = "62000-64999"
YEAR, DAY = 366 * 86400, 86400
TIME_FIELDS = tuple(field.name for field in FIELDS)
WHOLE_SCHEDULES = ("schedule", "special_time")
ALIASES = {"value": "job", "dom": "day", "dow": "weekday"}
GUARD_OF_OPTION = {"port": SOLO, "key": CRONLOCK, "lease": CRONLOCK}
JOB_OPTIONS = (
    *("name", "job", "user", "state", "cron_file", "disabled", "backup", "env", *TIME_FIELDS, *WHOLE_SCHEDULES),
    *("guard", "port", "port_range", "key", "lease", "timeout", "lock_children", "chdir", "job_env"),
    *("alert_after", "metrics_dir"),
)


@dataclass(frozen=True)
class Host:
    name: str
    dialect: Dialect
    user: str
    is_root: bool
    bin_dir: str
    user_exists: Callable[[str], bool]


@dataclass(frozen=True)
class Job:
    name: str
    user: str
    path: str  # Of its table.
    owner: str  # Of its table; empty for a cron file.
    backup: bool
    entry: Entry | None = None  # None if it is to be absent. Only a pinned port or key is filled in.
    disabled: bool = False
    port_range: range = range(0)


@dataclass
class Request:
    job_set: str
    is_list: bool
    exclusive: bool
    jobs: list[Job] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read_request(params: Mapping[str, object], host: Host) -> Request:
    listed = params.get("jobs")
    request = Request(
        job_set=values.text("job_set", params.get("job_set") or "") or DEFAULT_SET,
        is_list=listed is not None,
        exclusive=bool(params.get("exclusive")),
    )
    if request.exclusive and not request.is_list:
        raise Refusal("exclusive needs the whole list in jobs: with one job it would remove all the others")
    top = {name: params[name] for name in JOB_OPTIONS if params.get(name) is not None}
    items, defaults = (listed, top) if isinstance(listed, list) else ([top], {})
    if len(items) > MOST_JOBS:
        raise Refusal(f"jobs has {len(items)} items, and the limit is {MOST_JOBS}: split them into several job sets")
    names = set()
    for number, item in enumerate(items, 1):
        label = f"job {shown(item['name'])}" if isinstance(item, dict) and item.get("name") else f"job number {number}"
        try:
            job, warnings = _read_job(_merged(item, defaults), request.job_set, host)
            if job.name in names:
                raise Refusal("its name is listed twice: give each job a name of its own")
        except Refusal as error:
            raise Refusal(f"{label}: {error}") from error
        names.add(job.name)
        request.jobs.append(job)
        request.warnings += (f"{label}: {warning}" for warning in warnings)
    return request


def user_table_path(user: str, host: Host) -> str:
    if user != host.user and not host.is_root:
        raise Refusal(f"only root can change the crontab of {shown(user)}: set become: true")
    if "/" in user or user.startswith("."):
        raise Refusal(f"user {shown(user)} is not a user's name: correct it")
    return f"{host.dialect.spool}/{user}"


def _merged(item: object, defaults: Mapping[str, object]) -> dict[str, object]:
    if not isinstance(item, dict):
        raise Refusal(f"{shown(item)} is not a dictionary: give it a name and a job")
    given = {ALIASES.get(str(name), str(name)): value for name, value in item.items() if value is not None}
    for name in given:
        if name not in JOB_OPTIONS:
            near = difflib.get_close_matches(str(name).lower(), JOB_OPTIONS, 1)
            fix = f"did you mean {near[0]}?" if near else f"use {', '.join(JOB_OPTIONS)}"
            raise Refusal(f"{shown(name)} is not an option of a job: {fix}")
    # A default that cannot apply to this job gives way. The same option on the job itself is an error.
    guard = values.choice("guard", given.get("guard", defaults.get("guard", SOLO)), GUARDS)
    overridden = {name for name, owner in GUARD_OF_OPTION.items() if owner != guard}
    if any(name in given for name in WHOLE_SCHEDULES):
        overridden.update(TIME_FIELDS)
    if any(name in given for name in WHOLE_SCHEDULES + TIME_FIELDS):
        overridden.update(WHOLE_SCHEDULES)
    return {**{name: value for name, value in defaults.items() if name not in overridden}, **given, "guard": guard}


def _read_job(options: Mapping[str, object], job_set: str, host: Host) -> tuple[Job, list[str]]:
    name = values.text("name", options.get("name", ""))
    if not name:
        raise Refusal("it has no name: give one, by which later runs find its entry")
    if values.switch("env", options.get("env", False)):
        raise Refusal("env: true sets a variable, which needs no guard: use ansible.builtin.cron for it, or job_env")
    user = values.text("user", options.get("user", "")) or host.user
    is_present = values.choice("state", options.get("state", "present"), ("present", "absent")) == "present"
    backup = values.switch("backup", options.get("backup", False))
    if is_present and not host.user_exists(user):
        raise Refusal(f"user {shown(user)} does not exist on this host: create the user first, or correct the name")
    if options.get("cron_file"):
        path, owner = _cron_file(options, is_present, host.dialect), ""
    else:
        path, owner = user_table_path(user, host), user
    if not is_present:
        return Job(name, user, path, owner, backup), []
    entry = _read_entry(options, name, user, job_set, host)
    disabled = values.switch("disabled", options.get("disabled", False))
    port_range = values.port_range(options.get("port_range", DEFAULT_PORT_RANGE))
    return Job(name, user, path, owner, backup, entry, disabled, port_range), _warnings(options, entry)


def _cron_file(options: Mapping[str, object], is_present: bool, dialect: Dialect) -> str:
    given, path = shown(options["cron_file"]), cron_file_path(values.text("cron_file", options["cron_file"]))
    if path == SYSTEM_TABLE or path.startswith(dialect.spool + "/"):
        raise Refusal(f"cron_file {given} belongs to cron itself: name a file in {CRON_D}, or leave cron_file out")
    if not is_present:
        return path
    if dialect is BUSYBOX:
        raise Refusal(f"{dialect.name} would never read cron_file {given}: leave it out, to use the user's crontab")
    if path.startswith(CRON_D) and (os.path.dirname(path) != CRON_D or not dialect.loads(os.path.basename(path))):
        raise Refusal(f"{dialect.name} would ignore cron_file {given} for its name: {dialect.naming_rule}")
    if not options.get("user"):
        raise Refusal(f"cron_file {given} needs a user to run the job as: set user")
    return path


def _read_entry(options: Mapping[str, object], name: str, user: str, job_set: str, host: Host) -> Entry:
    def given(option: str, convert: Callable[[str, object], object]) -> str:
        return str(convert(option, options[option])) if options.get(option, "") != "" else ""

    def number(low: int, high: int, wanted: str) -> Callable[[str, object], int]:
        return lambda option, value: values.whole_number(option, value, low, high, wanted)

    guard = str(options["guard"])
    for option, owner in GUARD_OF_OPTION.items():
        if options.get(option, "") != "" and owner != guard:
            raise Refusal(
                f"{option} {shown(options[option])} is for guard: {owner}: set that guard, or remove {option}"
            )
    command = unescape(given("job", values.text), "%")
    if not command:
        raise Refusal("it has no command: set job")
    schedule = schedules.resolve(
        _schedule(options), name if guard == CRONLOCK else f"{host.name}\n{name}", host.dialect
    )
    if given("timeout", values.text).lower() == AUTO:
        timeout = schedules.auto_timeout_for(schedule)
    else:
        timeout = given("timeout", number(0, YEAR, "auto, or seconds")).lstrip("0")
    key = given("key", values.text)
    return Entry(
        name=name,
        user=user,
        schedule=schedule,
        command=command,
        program=os.path.join(host.bin_dir, guard),
        port=int(given("port", number(1, values.HIGHEST_PORT, "a port")) or 0),
        key=key,
        pinned=bool(key),
        job_set=job_set,
        lease=given("lease", number(1, DAY, "seconds")) or (schedules.lease_for(schedule) if guard == CRONLOCK else ""),
        timeout=timeout,
        lock_children=values.switch("lock_children", options.get("lock_children", False)),
        chdir=given("chdir", values.folder),
        job_env=values.variables(options.get("job_env", {})),
        alert_after=given("alert_after", values.alert_after),
        metrics_dir=given("metrics_dir", values.folder),
    )


def _schedule(options: Mapping[str, object]) -> str:
    fields = {name: values.time_field(name, options[name]) if name in options else "*" for name in TIME_FIELDS}
    whole = [name for name in WHOLE_SCHEDULES if name in options]
    clashing = whole + [name for name in fields if fields[name] != "*"]
    if whole and len(clashing) > 1:
        both = " and ".join(f"{name} {shown(options[name])}" for name in clashing[:2])
        raise Refusal(f"{both} both say when it runs: remove one")
    if whole == ["special_time"]:
        words = tuple(word[1:] for word in (REBOOT, *WORDS))
        return "@" + values.choice("special_time", values.text("special_time", options[whole[0]]).lstrip("@"), words)
    return values.text("schedule", options["schedule"]) if whole else " ".join(fields.values())


def _warnings(options: Mapping[str, object], entry: Entry) -> list[str]:
    warnings = [
        f"job_env {name} looks like a secret, and every user can see it in the process list: read it from a file"
        for name, value in entry.job_env
        if value and looks_secret(name)
    ]
    narrowed = [name for name in TIME_FIELDS if str(options.get(name, "*")) != "*"]
    if narrowed and "minute" not in options:
        warnings.append(
            f"{narrowed[0]} is {shown(options[narrowed[0]])} but no minute is set, so it starts every minute of that "
            f"{narrowed[0]}: set minute to 0 or H, or to '*' if that is meant"
        )
    return warnings
