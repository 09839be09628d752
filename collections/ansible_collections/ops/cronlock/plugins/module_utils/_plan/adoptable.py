"""Which lines would mean something else inside a guard. Each check refuses with the reason."""

from __future__ import annotations

import re

from .._crontab import shell
from .._crontab.calls import FLOCK, Call
from .._crontab.dialect import BUSYBOX, CRONIE
from .._crontab.entry import CRONLOCK
from .._crontab.faults import schedule_of
from .._crontab.secrets import looks_secret
from .._crontab.table import Row
from .._guard.schedule import REBOOT
from .._refusal import Refusal
from .schedules import busybox_difference, shortest_gap

_KEPT_SOLO_FLAGS = ("port", "silent", "verbose", "sleep", "timeout", "noport")
_SEARCHES_PROCESSES = re.compile(r"\bp(grep|kill)( +-\w+)* +(-\w*f|--full)|\bps\b[^|]*\| *e?grep\b")
_REWRITE = "rewrite it as a job"


def check_line(row: Row) -> None:
    dialect = row.table.dialect
    if any(call.guard == FLOCK for call in row.calls):
        raise Refusal("it already uses flock")
    if dialect is CRONIE and re.match(r"-[a-z] ", row.written):
        raise Refusal(f"its {row.written[:2]} is an option to cronie: remove that first")
    if dialect is BUSYBOX and row.written.endswith("\\"):
        raise Refusal(f"{dialect.name} joins it to the next line: write it on one")
    if _SEARCHES_PROCESSES.search(row.received):
        raise Refusal(f"it searches the process list, where it would find its own guard: {_REWRITE}")
    if "SHELL" in row.environment and not re.fullmatch(r"[\w./+-]+", row.environment["SHELL"]):
        raise Refusal("the table's SHELL is not a plain path: correct that first")
    if not row.received.strip():
        raise Refusal("its command is empty")


def check_call(row: Row, call: Call) -> None:
    """The line's own guard is about to grow to the whole line."""
    if len(row.calls) > 1 or not call.is_plain or "\\" in row.written[: call.job[0].start]:
        raise Refusal(f"its guard is one of several, quoted, or started by another program: {_REWRITE}")
    for name in call.flags:
        if name not in (("key",) if call.guard == CRONLOCK else _KEPT_SOLO_FLAGS):
            raise Refusal(f"its guard's flag {name!r} would be lost: {_REWRITE}")
    earlier = [name for name in _programs(row.received[: call.program.start]) if name != "cd"]
    # A test that fails on one host would use up the tick of all. A sleep would hold the lock.
    if (earlier and call.guard == CRONLOCK) or "sleep" in earlier:
        raise Refusal(f"{earlier[0]!r} runs before its guard, and would change meaning inside it: {_REWRITE}")
    if call.flags.get("timeout"):
        _check_timeout(row)


def check_settings(row: Row, call: Call, config: str) -> None:
    """Those of a hand-written cronlock, from the line, its table and the text of its config file."""
    inline = dict(word.value.partition("=")[::2] for word in call.assignments)
    if any(map(looks_secret, inline)):
        raise Refusal("its Redis password would show in the process list: move that to /etc/cronlock.conf")
    is_set_earlier = "CRONLOCK_" in row.received[: (call.assignments or [call.program])[0].start]
    if is_set_earlier or not all(word.is_literal() for word in call.assignments):
        raise Refusal("only a shell can work out its lock's settings: move them to /etc/cronlock.conf")
    settings = {
        **row.environment,
        **inline,
        **dict(re.findall(r"""^[^#\n]*?(CRONLOCK_\w+)=["']?(\d+)""", config, re.M)),
    }
    if settings.get("CRONLOCK_TIMEOUT", "").strip("-0 "):
        _check_timeout(row)
    grace, schedule = settings.get("CRONLOCK_GRACE", ""), schedule_of(row.schedule)
    if schedule and grace.isdecimal() and int(grace) >= shortest_gap(schedule):
        raise Refusal(
            f"its CRONLOCK_GRACE of {grace} s spaces out its runs, and ticks would not: put that in the schedule"
        )


def check_ticks(row: Row) -> None:
    schedule = schedule_of(row.schedule)
    differs = row.table.dialect is BUSYBOX and schedule and busybox_difference(row.schedule)
    if differs or (row.schedule != REBOOT and schedule is None):
        raise Refusal("hosts could not agree on its ticks: write a schedule that every cron reads alike")


def _check_timeout(row: Row) -> None:
    if len([name for name in _programs(row.received) if name != "cd"]) > 1:
        raise Refusal(f"its timeout would grow to cover the rest of the line: {_REWRITE}")


def _programs(text: str) -> list[str]:
    return [word.value for command in shell.commands(text) for word in command.after_assignments()[:1]]
