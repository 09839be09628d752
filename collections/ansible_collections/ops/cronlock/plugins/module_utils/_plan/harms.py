"""What a guard would break in a job, or what would break the guard. Each harm comes with its cure."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from .._core.job import SOLO
from .._crontab import shell
from .._crontab.table import Row
from .._refusal import shown
from .problems import WARNING, Problem, describe
from .rewriters import rewriter_of
from .scripts import Reading, Script, ScriptReader, read_scripts
from .searches import Processes

FINDS_ITS_GUARD = "finds_its_guard"
DISPATCHER = "dispatcher"
REWRITTEN = "rewritten"
SCRIPT_UNREAD = "script_unread"

# Each starts the tasks that are due in its own minute. Schedulers that catch up, as WordPress's does, are not here.
_DISPATCHERS = re.compile(
    r"\bschedule:run\b"  # Laravel, Crunz and Symfony's ScheduleBundle.
    r"|\bmagento['\"]? +cron:run\b"
    r"|\bspark +tasks:run\b"  # CodeIgniter.
    r"|\byii +schedule/run\b"
    r"|\badmin/cli/cron\.php\b"  # Moodle, whose only way to run two tasks at once is to overlap.
)
_PYTHON = "/usr/bin/python3 -IS"
_WATCHDOG = "job-watchdog"


@dataclass(frozen=True)
class Harm:
    kind: str
    reason: str
    cure: str

    def __str__(self) -> str:
        return f"{self.reason}: {self.cure}"


def harms_of(row: Row, reader: ScriptReader) -> list[Harm]:
    """At most one of each kind. A line that has no guard is judged as if it were under solo, with no name."""
    reading = read_scripts(row, reader)
    harms = (_rewriting(row), _dispatching(reading), _self_search(row, reading), _unread(reading))
    return [harm for harm in harms if harm]


def problems_of_guarding(rows: Iterable[Row], reader: ScriptReader) -> Iterator[Problem]:
    """Of the lines that have a guard. These are warnings, as reading a script proves less than running it."""
    for row in rows:
        if row.locks and (row.is_enabled or row.is_paused):
            for harm in harms_of(row, reader):
                # A guard that is not ours, in another tool's block, was put there by that tool.
                if row.entry or harm.kind != REWRITTEN:
                    yield Problem(WARNING, harm.kind, f"{describe(row)}: {harm}")


def _rewriting(row: Row) -> Harm | None:
    tool = rewriter_of(row)
    if tool is None:
        return None
    return Harm(
        REWRITTEN,
        f"{tool} writes this line, and its next run would undo a guard or a pause",
        f"take the job out of {tool} and manage it with cron_guarded, or have {tool} write the guard's call",
    )


def _dispatching(reading: Reading) -> Harm | None:
    for script in reading.scripts:
        call = _dispatcher_in(script)
        if call:
            return Harm(
                DISPATCHER,
                f"{shown(call)}{_inside(script)} starts other tasks as they fall due, and under a guard one long task "
                "makes it drop or delay the rest",
                "leave it unguarded, and use its own locks for each task, such as Laravel's withoutOverlapping()",
            )
    return None


@lru_cache(maxsize=1000)
def _dispatcher_in(script: Script) -> str | None:
    found = _DISPATCHERS.search("\n".join(script.lines)) if script.is_shell else None
    return found[0] if found else None


def _self_search(row: Row, reading: Reading) -> Harm | None:
    if not any(script.searches for script in reading.scripts):
        return None
    guard = _processes_of_guard(row)
    cure = "remove a check for its own copies, as the guard does that. Else use pidof -x, or begin the pattern with ^"
    doubt = None
    for script, variables in reading.scripts.items():
        for search in script.searches:
            finds = search.finds(guard, variables)
            subject = f"{shown(search.text)}{_inside(script)} searches the process list"
            if finds:
                reason = f"{subject}, where it finds the guard, whose arguments hold the job's name and command"
                return Harm(FINDS_ITS_GUARD, reason, cure)
            if finds is None and doubt is None:
                reason = f"{subject} for what only a run can tell, and may find the guard"
                doubt = Harm(FINDS_ITS_GUARD, reason, cure)
    return doubt


def _processes_of_guard(row: Row) -> Processes:
    its_shell = row.environment.get("SHELL", "/bin/sh")
    names = [row.locks[0].guard if row.locks else SOLO, _WATCHDOG]
    if row.entry:
        words = shell.commands(row.without_delay)[-1].after_assignments()
        call = " ".join(its_shell if word.raw == "$SHELL" else word.value for word in words)
        # Cron's own shell may stay too, with the guard's flags in it.
        return Processes(row.user, names, [f"{_PYTHON} {call}", f"{its_shell} -c {row.received}"])
    if row.calls:
        call = " ".join(word.value for word in [row.calls[0].program, *row.calls[0].job])
        return Processes(row.user, names, [f"{_PYTHON} {call}"])
    return Processes(row.user, names, [f"{_PYTHON} /usr/local/bin/{SOLO} {its_shell} -c {row.received}"])


def _unread(reading: Reading) -> Harm | None:
    if not reading.unread:
        return None
    cause, cure = reading.unread[0]
    return Harm(SCRIPT_UNREAD, f"it is not known whether a guard harms it, as {cause}", cure)


def _inside(script: Script) -> str:
    return f" in {shown(script.path)}" if script.path else ""
