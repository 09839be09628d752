"""A crontab as lines. Its text is kept whole, so that an edit changes only what it names."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from .._model.job import DEFAULT_ALERT_AFTER, Job, LockId
from .._model.options import job_of
from .._model.pauses import Pause
from .._model.problems import Problem
from .calls import Call, find_calls
from .dialect import BUSYBOX, CRONIE, Dialect
from .entry import PAUSES, Delay, parse, parse_pauses, render_pauses, split_delay_of_guard

MARKER = "#Ansible: "
DISABLED = "#"
SYSTEM_TABLE = "/etc/crontab"
CRON_D = "/etc/cron.d"
BLANKS = " \t\r"

ASSIGNMENT = re.compile(r"""[ \t]*(?P<name>"[^"=]*"|'[^'=]*'|[^ \t=#][^ \t=]*)[ \t]*=[ \t]*(?P<value>.*)""", re.S)
_SCHEDULE = re.compile(
    rf"(?P<prefix>{PAUSES}{DISABLED}?)?[ \t]*(?P<schedule>-?(?:@[^ \t]+|[0-9*~][^ \t]*(?:[ \t]+[^ \t]+){{4}}))[ \t]+"
)
# In a comment, prose must not pass for a schedule.
_COMMENTED_SCHEDULE = re.compile(
    r"(?P<prefix>[ \t]*#+)[ \t]*"
    r"(?P<schedule>@(?:reboot|yearly|annually|monthly|weekly|daily|midnight|hourly)"
    r"|(?:[0-9*][0-9*,/~-]*[ \t]+){3}[A-Za-z0-9*,/~-]+[ \t]+[A-Za-z0-9*,/~-]+)[ \t]+"
)
_USER = re.compile(r"(?P<user>[^ \t]+)[ \t]+")

_MOST_NAMED = 5


class Place(NamedTuple):
    """Where a table is."""

    path: str
    owner: str  # Empty for a file whose lines each name their user.


@dataclass(frozen=True, eq=False)
class Row:
    """A line that holds a job, whether or not it is commented out."""

    table: Table
    index: int
    prefix: str  # What comments it out.
    head: str  # All that comes before the command.
    launch_times: str  # The five fields, or a word such as @daily. A gated job's own schedule is another.
    user: str
    written: str
    environment: Mapping[str, str]

    @property
    def text(self) -> str:
        return self.head + self.written

    @property
    def is_enabled(self) -> bool:
        return not self.prefix

    @property
    def is_paused(self) -> bool:
        return bool(self.pauses) and not self.is_disabled

    @property
    def is_disabled(self) -> bool:
        """Whether it is commented out by more than its pauses, which then wait for it to be enabled."""
        return self.prefix != render_pauses(self.pauses)

    @cached_property
    def pauses(self) -> tuple[Pause, ...]:
        """Oldest first."""
        return parse_pauses(self.prefix)

    @property
    def is_adopted(self) -> bool:
        return self.managed_job is not None and self.managed_job.adopted

    @property
    def marker(self) -> str | None:
        """The name in the marker above, unless the line has merely come between that marker and its job."""
        name = self.table.markers.get(self.index - 1)
        if self.managed_job:
            return name if name == self.managed_job.name else None
        return None if name in self.table.entry_names else name

    @property
    def where(self) -> str:
        return self.table.where(self.index)

    @cached_property
    def received(self) -> str:
        return self.table.dialect.received(self.written)

    @cached_property
    def managed_job(self) -> Job | None:
        return parse(self.received, self._times_as_read, self.user)

    @cached_property
    def delay(self) -> Delay:
        """The sleep in front of an adopted line's guard. It is part of the line's `command`."""
        return split_delay_of_guard(self.received)[0] if self.is_adopted else Delay()

    @property
    def without_delay(self) -> str:
        """What the shell is given for a run that is to start at once."""
        return split_delay_of_guard(self.received)[1] if self.is_adopted else self.received

    @property
    def schedule(self) -> str:
        """When the job is due."""
        return self.managed_job.schedule if self.managed_job else self._times_as_read

    @property
    def _times_as_read(self) -> str:
        """Debian cron takes the weekday 1#2 for every Monday."""
        return re.sub(r"(?<=\w)#\S*", "", self.launch_times) if "#" in self.launch_times else self.launch_times

    @property
    def command(self) -> str:
        return self.managed_job.command if self.managed_job else self.received

    @cached_property
    def calls(self) -> list[Call]:
        """The guards that the job's own command calls."""
        return find_calls(self.command, self.environment)

    @cached_property
    def locks(self) -> list[LockId]:
        """Outermost first."""
        inner = [call.lock for call in self.calls if call.lock]
        return [self.managed_job.lock, *inner] if self.managed_job else inner

    @cached_property
    def group_members(self) -> list[Job]:
        """The line's guards that take turns in a lock group, as their flags describe them."""
        jobs = [job_of(call.lock.guard, call.flags)[0] for call in self.calls if call.lock]
        return [job for job in (self.managed_job, *jobs) if job and job.lock_group]

    @property
    def ports(self) -> set[int]:
        return {lock.port for lock in self.locks if lock.port}

    @cached_property
    def effective_job(self) -> Job | None:
        """The job under its outermost guard. None if the line has no lock."""
        if self.managed_job and not self.managed_job.follows_ticks:  # Its flags do not say when it is due.
            return self.managed_job.replace(schedule=self.schedule.lstrip("-"), zone=self.zone)
        if self.managed_job or not self.locks:
            return self.managed_job
        lock = self.locks[0]
        return Job(guard=lock.guard, port=lock.port, key=lock.key, user=self.user, schedule=self.schedule)

    @property
    def bare_command(self) -> str:
        """The command without a guard in front of it."""
        if self.managed_job or not self.calls:
            return self.command.strip()
        call = self.calls[0]
        if call.lock is None or not call.is_plain:
            return self.command.strip()
        first_word = call.job[0]
        rest = self.received[first_word.start :]
        if rest.strip() == first_word.raw:  # solo gives a single argument to a shell.
            rest = first_word.value
        return (self.received[: call.start] + rest).strip()

    @property
    def name(self) -> str:
        return self.managed_job.name if self.managed_job else self.marker or ""

    @property
    def holder_name(self) -> str:
        """The name that its runs go by. Empty if a run may have begun before the line had a name."""
        return self.managed_job.name if self.managed_job and not self.managed_job.is_hand_written else ""

    def is_stuck_after(self, skips: int, is_leftover: bool) -> bool:
        """`is_leftover` says that the holder's command has ended, and what that left behind has not."""
        if is_leftover and self.managed_job and self.managed_job.is_stuck_behind_leftovers:
            return skips > 0
        limit = self.managed_job.skips_until_stuck if self.managed_job else DEFAULT_ALERT_AFTER
        return 0 < limit <= skips

    @property
    def zone(self) -> str:
        """The zone of `schedule`. Empty for the host's."""
        return self.managed_job.own_zone if self.managed_job and self.managed_job.is_gated else self.cron_zone

    @property
    def cron_zone(self) -> str:
        return self.table.zone_of(self.environment)

    @property
    def standard_input(self) -> str:
        return self.table.dialect.standard_input(self.written)

    @property
    def longest_delay(self) -> int:
        """By how many seconds cronie's RANDOM_DELAY may put off a start."""
        dialect = self.table.dialect
        minutes = self.environment.get("RANDOM_DELAY", dialect.random_delay) if dialect.is_a(CRONIE) else ""
        return 60 * int(minutes) if re.fullmatch(r"[0-9]{1,4}", minutes) else 0


@dataclass(frozen=True, eq=False)
class Table:
    path: str
    owner: str  # Empty for a file whose lines each name their user.
    text: str
    dialect: Dialect
    exists: bool = True
    dropped: Problem | None = None  # Why cron does not load the file, whatever it holds.
    is_stray: bool = False  # A copy or leftover, such as `jobs.dpkg-old`: changed only by a task that names it.

    @property
    def place(self) -> Place:
        return Place(self.path, self.owner)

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
    def longest_comment(self) -> int:
        """In bytes, of comments and blank lines in a row."""
        longest = 0
        length = 0
        for line in self.lines:
            is_comment = line.lstrip(" \t")[:1] in ("", "#")
            length = length + len(line.encode(errors="surrogateescape")) + 1 if is_comment else 0
            longest = max(longest, length)
        return longest

    @cached_property
    def markers(self) -> dict[int, str]:
        return {index: line[len(MARKER) :].strip() for index, line in enumerate(self.lines) if line.startswith(MARKER)}

    @cached_property
    def entry_names(self) -> set[str]:
        return {row.managed_job.name for row in self.rows if row.managed_job}

    @cached_property
    def rows(self) -> list[Row]:
        rows = (self._row(index) for index in range(len(self.lines)))
        return [row for row in rows if row]

    def environment_at(self, index: int | None) -> Mapping[str, str]:
        """The variables that a job would have on that line, or at the end."""
        return self._environments[-1 if index is None else index]

    def zone_of(self, environment: Mapping[str, str]) -> str:
        """The zone that cron reads schedules in, if it is not the host's."""
        own = environment.get("CRON_TZ", "") if self.dialect.is_a(CRONIE) else ""
        return own or self.dialect.zone

    def head_for(self, launch_times: str, user: str) -> str:
        return f"{launch_times} " if self.owner else f"{launch_times} {user} "

    def edited(self, replacements: Mapping[int, Sequence[str]]) -> Table:
        lines = (new for index, line in enumerate(self.lines) for new in replacements.get(index, (line,)))
        return replace(self, text="\n".join(lines))

    def extended(self, lines: Sequence[str]) -> Table:
        """With these lines added, and the final newline without which cron drops a line or the file."""
        text = self.text if self.text[-1:] in ("", "\n") else self.text + "\n"
        return replace(self, text=text + "".join(f"{line}\n" for line in lines))

    @cached_property
    def _environments(self) -> list[Mapping[str, str]]:
        """One for each line. Lines share theirs until the next assignments, so that a long table stays small."""
        environments: list[Mapping[str, str]] = []
        variables: dict[str, str] = {}
        is_shared = False
        for line in self.lines:
            assignment = ASSIGNMENT.match(line)
            if assignment is None:
                is_shared = True
            elif not self.dialect.is_a(BUSYBOX) or assignment["name"] in ("SHELL", "MAILTO"):
                if is_shared:
                    variables = dict(variables)
                    is_shared = False
                variables[_unquoted(assignment["name"])] = _unquoted(assignment["value"].rstrip(BLANKS))
            environments.append(variables)
        return environments

    def _row(self, index: int) -> Row | None:
        line = self.lines[index]
        start = _SCHEDULE.match(line) or _COMMENTED_SCHEDULE.match(line)
        if start is None or ASSIGNMENT.match(line):
            return None
        user = self.owner
        end = start.end()
        if not self.owner:
            field = _USER.match(line, end)
            if field is None:
                return None
            user = field["user"]
            end = field.end()
        if not line[end:].strip(BLANKS):
            return None
        schedule = " ".join(start["schedule"].split())
        return Row(
            self, index, start["prefix"] or "", line[:end], schedule, user, line[end:], self._environments[index]
        )


class Change(NamedTuple):
    before: Table
    after: Table

    @property
    def alters_text(self) -> bool:
        return self.after.text != self.before.text


def cron_file_place(name: str) -> Place:
    return Place(os.path.normpath(os.path.join(CRON_D, name)), "")


def rows_in(tables: Iterable[Table]) -> list[Row]:
    """Those of every table that is not a leftover."""
    return [row for table in tables if not table.is_stray for row in table.rows]


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def describe(row: Row) -> str:
    return f"job {row.name!r} in {row.where}" if row.name else row.where


def listed(rows: Sequence[Row]) -> str:
    more = f" and {len(rows) - _MOST_NAMED} more" if len(rows) > _MOST_NAMED else ""
    return " and ".join(describe(row) for row in rows[:_MOST_NAMED]) + more


def is_system_file(path: str) -> bool:
    return path == SYSTEM_TABLE or os.path.dirname(path) == CRON_D
