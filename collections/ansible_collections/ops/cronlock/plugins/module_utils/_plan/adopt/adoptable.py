"""Which lines would mean something else inside a guard. Each check refuses with the reason."""

from __future__ import annotations

import re

from ..._crontab import shell
from ..._crontab.calls import FLOCK, Call
from ..._crontab.dialect import BUSYBOX, CRONIE
from ..._crontab.entry import Delay
from ..._crontab.faults import schedule_of
from ..._crontab.table import Row
from ..._model.job import AUTO, CRONLOCK, SOLO, Job
from ..._model.options import job_of
from ..._model.problems import Problem, Refusal
from ..._model.schedule import REBOOT
from ..._model.secrets import looks_secret
from ..apply.schedules import busybox_difference, risks_to_ticks, shortest_gap
from .harms import ScriptReader, harms_of

_KEPT_FLAGS = {SOLO: ("port", "lock", "silent", "verbose", "sleep", "timeout", "noport"), CRONLOCK: ("key",)}
_NUMBER_IN_CONFIG = re.compile(r"""^[^#\n]*?(CRONLOCK_\w+)=["']?(\d+)""", re.M)
_ROOM_BEFORE_NEXT_TICK = 5
_LONGEST_DELAY_FOR_METRICS = 300  # Half of the slack in the alert that the docs give.
_REWRITE = "rewrite it as a job"


def check_line(row: Row) -> None:
    dialect = row.table.dialect
    if any(call.guard == FLOCK for call in row.calls):
        raise Refusal("it already uses flock: leave it, or take flock out if nothing else locks that file")
    if dialect.is_a(CRONIE) and re.match(r"-[a-z] ", row.written):
        raise Refusal(f"its {row.written[:2]} is an option to cronie: remove that first")
    if dialect.is_a(BUSYBOX) and row.written.endswith("\\"):
        raise Refusal(f"{dialect.name} joins it to the next line: write it on one")
    if "SHELL" in row.environment and not re.fullmatch(r"[\w./+-]+", row.environment["SHELL"]):
        raise Refusal("the table's SHELL is not a plain path: correct that first")
    if not row.received.strip():
        raise Refusal("its command is empty")


def check_call(row: Row, call: Call) -> None:
    """The line's own guard is about to grow to the whole line."""
    if len(row.calls) > 1 or not call.is_plain or "\\" in row.written[: call.job[0].start]:
        raise Refusal(f"its guard is one of several, quoted, or started by another program: {_REWRITE}")
    for name in call.flags:
        if name not in _KEPT_FLAGS[call.guard]:
            raise Refusal(f"its guard's flag {name!r} would be lost: {_REWRITE}")
    earlier = [name for name in shell.programs(row.received[: call.program.start]) if name != "cd"]
    # A test that fails on one host would use up the tick of all. A sleep would hold the lock.
    if (earlier and call.guard == CRONLOCK) or "sleep" in earlier:
        raise Refusal(f"{earlier[0]!r} runs before its guard, and would change meaning inside it: {_REWRITE}")
    if call.flags.get("timeout"):
        _check_timeout(row)


def solo_job_of(call: Call) -> Job:
    job, mistakes = job_of(SOLO, call.flags)
    if job.timeout == AUTO:
        mistakes.append("-timeout=auto is not a number of seconds")
    if mistakes:
        raise Refusal(f"solo would refuse its flags: {mistakes[0]}")
    return job


def check_settings(row: Row, call: Call, config: str | Problem) -> None:
    """Those of a hand-written cronlock, from the line, its table and the text of its config file."""
    if isinstance(config, Problem):
        raise Refusal(config.message)
    inline = dict(call.settings)
    if any(map(looks_secret, inline)):  # Only cronlock's own variables are among these.
        raise Refusal("its Redis password would show in the process list: move that to /etc/cronlock.conf")
    is_set_earlier = "CRONLOCK_" in row.received[: call.start]
    if is_set_earlier or not all(word.is_literal() for word in call.assignments):
        raise Refusal("only a shell can work out its lock's settings: move them to /etc/cronlock.conf")
    settings = {**row.environment, **inline, **dict(_NUMBER_IN_CONFIG.findall(config))}
    if settings.get("CRONLOCK_TIMEOUT", "").strip("-0 "):
        _check_timeout(row)
    grace = settings.get("CRONLOCK_GRACE", "")
    schedule = schedule_of(row.schedule)
    if schedule and grace.isdecimal() and int(grace) >= shortest_gap(schedule):
        raise Refusal(
            f"its CRONLOCK_GRACE of {grace} s spaces out its runs, and ticks would not: put that in the schedule"
        )


def check_ticks(row: Row) -> None:
    if row.schedule == REBOOT:
        return
    is_foreseeable = schedule_of(row.schedule) is not None
    if not is_foreseeable or (row.table.dialect.is_a(BUSYBOX) and busybox_difference(row.schedule.lstrip("-"))):
        raise Refusal("hosts could not agree on its ticks: write a schedule that every cron reads alike")


def check_delay(row: Row, delay: Delay, job: Job) -> None:
    """The guard does not know of the sleep in front of it."""
    schedule = schedule_of(row.schedule)
    if schedule is None or not delay.seconds:
        return
    latest_start = delay.seconds + row.longest_delay
    if job.claims_ticks and latest_start + _ROOM_BEFORE_NEXT_TICK > shortest_gap(schedule):
        raise Refusal(
            "its sleep may last until its next tick, and cronlock would take the run for that one: shorten the "
            "sleep, or adopt it with guard: solo"
        )
    if job.metrics_dir and delay.seconds > _LONGEST_DELAY_FOR_METRICS:
        raise Refusal(
            "its metrics would show it as overdue while it sleeps: move the minutes into its schedule, or leave "
            "metrics_dir out"
        )


def check_harms(guarded_row: Row, scripts: ScriptReader) -> None:
    harms = harms_of(guarded_row, scripts)
    if harms:
        raise Refusal(". Also, ".join(map(str, harms)))


def check_timing(row: Row) -> None:
    risk = next(risks_to_ticks(row), None)
    if risk:
        raise Refusal(risk)


def _check_timeout(row: Row) -> None:
    if len([name for name in shell.programs(row.received) if name != "cd"]) > 1:
        raise Refusal(f"its timeout would grow to cover the rest of the line: {_REWRITE}")
