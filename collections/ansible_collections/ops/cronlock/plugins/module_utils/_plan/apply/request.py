"""Checks each job's options, and turns them into what a task wants of the host."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..._crontab.dialect import BUSYBOX, Dialect, unescape
from ..._crontab.table import CRON_D, SYSTEM_TABLE, Place, cron_file_place
from ..._crontab.variables import MAIL_VARIABLES
from ..._model.job import AUTO, CRONLOCK, Job
from ..._model.options import DEFAULT_PORT_RANGE, YAML_OPTIONS
from ..._model.problems import Refusal, shown
from ..._model.schedule import MINUTE, REBOOT, WORDS
from ..._model.ticks import CATCH_UP_MINUTES
from . import schedules, values
from .listing import TIME_FIELDS, WHOLE_SCHEDULES, Options, label_of
from .values import SecretText, read_ping, zone_named

DEFAULT_SET = "default"


@dataclass(frozen=True)
class HostFacts:
    name: str
    dialect: Dialect
    user: str
    is_root: bool
    bin_dir: str
    # Their names, by the folded form. None for a rehearsal on the controller, which cannot look.
    zones: Callable[[], Mapping[str, str]] | None = None


@dataclass(frozen=True)
class Wanted:
    """A job, and where its entry is to be."""

    name: str
    user: str
    place: Place
    backup: bool
    job: Job | None = None  # None if it is to be absent. Only a pinned port or key is filled in.
    disabled: bool = False
    port_range: range = range(0)
    ping_urls: SecretText | None = None
    replaces: tuple[str, ...] = ()
    needs_env: tuple[str, ...] = ()  # The variables that its table must set.
    typed_schedule: str = ""  # With any H, which another name would turn into other times.


@dataclass
class Request:
    job_set: str
    is_list: bool
    exclusive: bool
    spared: Collection[str] = ()  # Jobs that another list has, which `exclusive` must not remove.
    wanted: list[Wanted] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read_request(params: Mapping[str, Any], jobs: Sequence[Options], host: HostFacts) -> Request:
    """`jobs` is what `listed_jobs` made of `params`."""
    request = Request(
        job_set=values.text("job_set", params.get("job_set") or "") or DEFAULT_SET,
        is_list=params.get("jobs") is not None,
        exclusive=bool(params.get("exclusive")),
        spared=frozenset(params.get("spared") or ()),
    )
    if request.exclusive and not request.is_list:
        raise Refusal("exclusive needs the whole list in jobs: with one job it would remove all the others")
    names = set()
    for number, options in enumerate(jobs, 1):
        try:
            wanted = _read_wanted(options, request.job_set, host)
            if wanted.name in names:
                raise Refusal("its name is listed twice: give each job a name of its own")
        except Refusal as error:
            raise Refusal(f"{label_of(options, number)}: {error}") from error
        names.add(wanted.name)
        request.wanted.append(wanted)
        if wanted.job:
            request.warnings += (f"{label_of(options, number)}: {text}" for text in _warnings(options, wanted.job))
    return request


def missing_users(request: Request, known_users: Collection[str]) -> list[str]:
    """A message for each job whose user does not exist."""
    return [
        f"job {shown(wanted.name)}: user {shown(wanted.user)} does not exist on this host: create the user first, or "
        "correct the name"
        for wanted in request.wanted
        if wanted.job and wanted.user not in known_users
    ]


def user_table(user: str, host: HostFacts) -> Place:
    if user != host.user and not host.is_root:
        raise Refusal(f"only root can change the crontab of {shown(user)}: set become: true")
    if "/" in user or user.startswith("."):
        raise Refusal(f"user {shown(user)} is not a user's name: correct it")
    return Place(f"{host.dialect.spool}/{user}", user)


def _read_wanted(options: Options, job_set: str, host: HostFacts) -> Wanted:
    name = values.text("name", options.get("name", ""))
    if not name:
        raise Refusal("it has no name: give one, by which later runs find its entry")
    if options.get("env"):
        raise Refusal("env: true sets a variable, which needs no guard: use ansible.builtin.cron for it, or job_env")
    user = values.text("user", options.get("user", "")) or host.user
    is_present = options.get("state") != "absent"
    backup = bool(options.get("backup"))
    if options.get("cron_file"):
        place = _cron_file(options, is_present, host.dialect)
    else:
        place = user_table(user, host)
    if not is_present:
        return Wanted(name, user, place, backup)
    ping_urls = read_ping(options.get("ping"))
    job = _read_job(options, name, host).replace(user=user, job_set=job_set, ping=ping_urls is not None)
    return Wanted(
        name,
        user,
        place,
        backup,
        job,
        disabled=bool(options.get("disabled")),
        port_range=values.port_range(options.get("port_range", DEFAULT_PORT_RANGE)),
        ping_urls=ping_urls,
        replaces=values.names("replaces", options.get("replaces", [])),
        needs_env=values.names("needs_env", options.get("needs_env", [])),
        typed_schedule=_schedule(options),
    )


def _cron_file(options: Options, is_present: bool, dialect: Dialect) -> Place:
    given = shown(options["cron_file"])
    place = cron_file_place(values.text("cron_file", options["cron_file"]))
    folder, name = os.path.split(place.path)
    if place.path == SYSTEM_TABLE or place.path.startswith(dialect.spool + "/"):
        raise Refusal(f"cron_file {given} belongs to cron itself: name a file in {CRON_D}, or leave cron_file out")
    if not is_present:
        return place
    if dialect.is_a(BUSYBOX):
        raise Refusal(f"{dialect.name} would never read cron_file {given}: leave it out, to use the user's crontab")
    if place.path.startswith(CRON_D) and (folder != CRON_D or not dialect.loads(name)):
        raise Refusal(f"{dialect.name} would ignore cron_file {given} for its name: {dialect.naming_rule}")
    if not options.get("user"):
        raise Refusal(f"cron_file {given} needs a user to run the job as: set user")
    return place


def _read_job(options: Options, name: str, host: HostFacts) -> Job:
    guard = options["guard"]
    fields = _options_of_the_table(options)
    # A fleet job must get the same H on every host.
    seed = name if guard == CRONLOCK else f"{host.name}\n{name}"
    job = Job(
        guard=guard,
        name=name,
        command=_command(options),
        schedule=schedules.resolve(_schedule(options), seed),
        program=os.path.join(host.bin_dir, guard),
        job_env=values.variables(options.get("job_env", {})),
        pinned=bool(fields.get("key")),
        after=values.names("after", options.get("after") or []),
        **fields,
    )
    _check_combination(job, options)
    schedules.check_cron_reads_it_alike(job, host.dialect)
    if job.timezone and host.zones:
        job = job.replace(timezone=zone_named(job.timezone, host.zones()))
    if job.lock_group:  # As two groups, `db` and `DB` would not wait for each other.
        job = job.replace(lock_group=job.lock_group.lower())
    if not job.retries:
        job = job.replace(retry_delay=Job.retry_delay)
    if job.timeout == AUTO:
        job = job.replace(timeout=schedules.auto_timeout_for(job))
    if job.guard == CRONLOCK and not job.lease:
        job = job.replace(lease=schedules.lease_for(job))
    return job


def _check_combination(job: Job, options: Options) -> None:
    for name in ("timezone", "catch_up", "after"):
        if job.schedule == REBOOT and getattr(job, name):
            raise Refusal(
                f"{name} {shown(options[name])} needs a time of day, and {REBOOT} has none: remove {name}, or give "
                "the job a schedule"
            )
    if job.rerun_if_lost and not job.catch_up:
        raise Refusal(
            "rerun_if_lost: true needs catch_up, which says how late the rerun may start: add one, such as "
            "catch_up: 6h, or remove rerun_if_lost"
        )
    if job.release_on_exit and job.lock_children:
        raise Refusal(
            "release_on_exit: true ends the lock with the command, and lock_children: true keeps it for what that "
            "leaves running: remove one"
        )


def _options_of_the_table(options: Options) -> dict[str, Any]:
    fields = {}
    for option in YAML_OPTIONS:
        value = options.get(option.name, "")
        if values.is_off(option.name, value):
            continue
        if not option.applies_to(options["guard"]):
            fix = f"set that guard, or remove {option.name}"
            raise Refusal(f"{option.name} {shown(value)} is for guard: {option.guard}: {fix}")
        fields[option.name] = values.of_option(option.name, value)
    return fields


def _command(options: Options) -> str:
    command = unescape(values.text("job", options.get("job", "")), "%")
    if not command:
        raise Refusal("it has no command: set job")
    if command.startswith(("-", "+")):
        raise Refusal(
            f"job {shown(command)} starts with an option, which cron would not see behind the guard, and a shell "
            "cannot run: remove it. For cronie's -n, put chronic in its place"
        )
    return command


def _schedule(options: Options) -> str:
    fields = {name: values.time_field(name, options[name]) if name in options else "*" for name in TIME_FIELDS}
    whole = [name for name in WHOLE_SCHEDULES if name in options]
    clashing = whole + [name for name in fields if fields[name] != "*"]
    if whole and len(clashing) > 1:
        both = " and ".join(f"{name} {shown(options[name])}" for name in clashing[:2])
        raise Refusal(f"{both} both say when it runs: remove one")
    if "special_time" in options:
        word = values.text("special_time", options["special_time"]).lstrip("@")
        return "@" + values.choice("special_time", word, tuple(known[1:] for known in (REBOOT, *WORDS)))
    if "schedule" in options:
        return values.text("schedule", options["schedule"])
    return " ".join(fields.values())


def _warnings(options: Options, job: Job) -> list[str]:
    warnings: list[str] = []
    if any(name.upper() == "CRON_TZ" for name, value in job.job_env):
        warnings.append("job_env CRON_TZ reaches the job but not cron, so it does not move the schedule: set timezone")
    warnings += (
        f"job_env {name} does nothing, as cron reads it only from the table: set it there, with "
        f"`ansible.builtin.cron: {{env: true, name: {name}, job: VALUE}}`"
        for name, value in job.job_env
        if name in (*MAIL_VARIABLES, "RANDOM_DELAY")
    )
    if 0 < job.catch_up < CATCH_UP_MINUTES * MINUTE and not job.is_launched_each_minute:
        warnings.append(
            f"catch_up {shown(options['catch_up'])} can be over before the next launch, which may be "
            f"{CATCH_UP_MINUTES} minutes away: give {CATCH_UP_MINUTES}m or more"
        )
    narrowed = [name for name in TIME_FIELDS if str(options.get(name, "*")) != "*"]
    if narrowed and "minute" not in options:
        warnings.append(
            f"{narrowed[0]} is {shown(options[narrowed[0]])} but no minute is set, so it starts every minute of that "
            f"{narrowed[0]}: set minute to 0 or H, or to '*' if that is meant"
        )
    return warnings
