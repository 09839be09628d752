"""A crontab as lines. Its text is kept whole, so that an edit changes only what it names."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from .._guard.flags import DEFAULT_ALERT_AFTER
from .calls import Call, find_calls
from .dialect import BUSYBOX, CRONIE, Dialect
from .entry import Entry, Lock, parse

MARKER = "#Ansible: "
DISABLED, PAUSED = "#", "#PAUSED "
SYSTEM_TABLE, CRON_D = "/etc/crontab", "/etc/cron.d"
BLANKS = " \t\r"

ASSIGNMENT = re.compile(r"""[ \t]*(?P<name>"[^"=]*"|'[^'=]*'|[^ \t=#][^ \t=]*)[ \t]*=[ \t]*(?P<value>.*)""", re.S)
_SCHEDULE = re.compile(r"[ \t]*(?P<schedule>-?(?:@[^ \t]+|[0-9*~][^ \t]*(?:[ \t]+[^ \t]+){4}))[ \t]+")
# In a comment, prose must not pass for a schedule.
_COMMENTED_SCHEDULE = re.compile(
    rf"(?P<off>{PAUSED}|[ \t]*#+)[ \t]*"
    r"(?P<schedule>@(?:reboot|yearly|annually|monthly|weekly|daily|midnight|hourly)"
    r"|(?:[0-9*][0-9*,/~-]*[ \t]+){3}[A-Za-z0-9*,/~-]+[ \t]+[A-Za-z0-9*,/~-]+)[ \t]+"
)
_USER = re.compile(r"(?P<user>[^ \t]+)[ \t]+")


@dataclass(frozen=True, eq=False)
class Row:
    """A line that holds a job, whether or not it is commented out."""

    table: Table
    index: int
    off: str  # What comments it out.
    head: str  # All that comes before the command.
    schedule: str
    user: str
    written: str
    environment: Mapping[str, str]

    @property
    def text(self) -> str:
        return self.head + self.written

    @property
    def marker(self) -> str | None:
        return self.table.markers.get(self.index - 1)

    @property
    def where(self) -> str:
        return self.table.where(self.index)

    @cached_property
    def received(self) -> str:
        return self.table.dialect.received(self.written)

    @cached_property
    def entry(self) -> Entry | None:
        return parse(self.received, self.schedule, self.user)

    @property
    def command(self) -> str:
        return self.entry.command if self.entry else self.received

    @cached_property
    def calls(self) -> list[Call]:
        """The guards that the job's own command calls."""
        return find_calls(self.command, self.environment)

    @cached_property
    def locks(self) -> list[Lock]:
        """Outermost first."""
        return [*([self.entry.lock] if self.entry else []), *(call.lock for call in self.calls if call.lock)]

    @property
    def bare_command(self) -> str:
        """The command without a guard in front of it."""
        call = self.calls[0] if self.calls and not self.entry else None
        if call is None or call.lock is None or not call.is_plain:
            return self.command.strip()
        start = call.assignments[0].start if call.assignments else call.program.start
        job = call.job[0]
        # solo gives a single argument to a shell.
        rest = self.received[job.start :]
        return (self.received[:start] + (job.value if rest.strip() == job.raw else rest)).strip()

    @property
    def name(self) -> str:
        return self.entry.name if self.entry else self.marker or ""

    @property
    def holder_name(self) -> str:
        """The name that its runs go by. A line that was written by hand may have one from before it was named."""
        return self.entry.name if self.entry and not self.entry.was else ""

    def is_stuck_after(self, skips: int) -> bool:
        limit = self.entry.alert_after if self.entry else ""
        return 0 < (int(limit) if limit.isdecimal() else DEFAULT_ALERT_AFTER) <= skips

    @property
    def zone(self) -> str:
        return self.table.zone_of(self.environment)


@dataclass(frozen=True, eq=False)
class Table:
    path: str
    owner: str  # Empty for a file whose lines each name their user.
    text: str
    dialect: Dialect
    exists: bool = True
    dropped: str = ""  # Why cron does not load the file, whatever it holds.
    is_stray: bool = False  # A copy or leftover, such as `jobs.dpkg-old`: read, but never changed.

    @property
    def label(self) -> str:
        return f"the crontab of {self.owner} ({self.path})" if self.owner else self.path

    def where(self, index: int) -> str:
        return f"{self.label} line {index + 1}"

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @property
    def is_too_long(self) -> bool:
        return self.dialect.most_lines is not None and len(self.lines) - 1 > self.dialect.most_lines

    @cached_property
    def markers(self) -> dict[int, str]:
        lines = enumerate(self.lines)
        return {index: line[len(MARKER) :].strip() for index, line in lines if line.startswith(MARKER)}

    @property
    def rows(self) -> list[Row]:
        return self._read[0]

    def environment_at(self, index: int | None) -> Mapping[str, str]:
        """The variables that a job would have on that line, or at the end."""
        return self._read[1][-1 if index is None else index]

    def zone_of(self, environment: Mapping[str, str]) -> str:
        """The zone that cron reads schedules in, if it is not the host's."""
        return environment.get("CRON_TZ", "") if self.dialect is CRONIE else ""

    def head_for(self, schedule: str, user: str) -> str:
        return f"{schedule} " if self.owner else f"{schedule} {user} "

    def edited(self, replacements: Mapping[int, Sequence[str]]) -> Table:
        lines = (new for index, line in enumerate(self.lines) for new in replacements.get(index, (line,)))
        return replace(self, text="\n".join(lines))

    def extended(self, lines: Sequence[str]) -> Table:
        """With these lines added, and the final newline without which cron drops a line or the file."""
        text = self.text if self.text[-1:] in ("", "\n") else self.text + "\n"
        return replace(self, text=text + "".join(f"{line}\n" for line in lines))

    @cached_property
    def _read(self) -> tuple[list[Row], list[Mapping[str, str]]]:
        rows: list[Row] = []
        environment: dict[str, str] = {}
        environments: list[Mapping[str, str]] = []
        for index, line in enumerate(self.lines):
            assignment = ASSIGNMENT.match(line)
            if assignment is None:
                rows += self._row(index, line, environment)
            elif self.dialect is not BUSYBOX or assignment["name"] in ("SHELL", "MAILTO"):
                if index and not ASSIGNMENT.match(self.lines[index - 1]):  # Earlier lines keep theirs.
                    environment = dict(environment)
                environment[_unquoted(assignment["name"])] = _unquoted(assignment["value"].rstrip(BLANKS))
            environments.append(environment)
        return rows, environments

    def _row(self, index: int, line: str, environment: Mapping[str, str]) -> list[Row]:
        start = _SCHEDULE.match(line) or _COMMENTED_SCHEDULE.match(line)
        if start is None:
            return []
        user = None if self.owner else _USER.match(line, start.end())
        end = (user or start).end()
        if not (self.owner or user) or not line[end:].strip(BLANKS):
            return []
        off, schedule = start.groupdict().get("off", ""), " ".join(start["schedule"].split())
        return [
            Row(self, index, off, line[:end], schedule, user["user"] if user else self.owner, line[end:], environment)
        ]


class Change(NamedTuple):
    before: Table
    after: Table


def cron_file_path(name: str) -> str:
    return os.path.normpath(os.path.join(CRON_D, name))


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text
