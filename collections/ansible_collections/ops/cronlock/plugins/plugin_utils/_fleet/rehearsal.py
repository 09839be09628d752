"""Runs the module's own planner on a copy of a host's tables, rebuilt from what it said of their lines."""

from __future__ import annotations

import enum
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ...module_utils._core.secrets import HIDDEN, redacted
from ...module_utils._crontab.adopted import is_generated_name
from ...module_utils._crontab.dialect import BUSYBOX, CRONIE, DEBIAN, Dialect
from ...module_utils._crontab.table import MARKER, Table
from ...module_utils._plan.changes import Plan, plan_changes
from ...module_utils._plan.listing import Validator, listed_jobs
from ...module_utils._plan.ports import IDLE_NETWORK
from ...module_utils._plan.request import DEFAULT_SET, read_request
from ...module_utils._plan.request import Host as PlannedHost
from .hosts import Kind
from .job_lists import Listed
from .lines import HostLines, Line

_DIALECTS = {dialect.name: dialect for dialect in (DEBIAN, CRONIE, BUSYBOX)}
_SPOOLS = "/var/spool/"


@dataclass(frozen=True)
class Wanted:
    """What the role will be asked to do on one host."""

    jobs: Sequence[Listed]
    job_set: str = DEFAULT_SET
    exclusive: bool = False
    user: str = "root"  # Whom its tasks run as.
    defaults: Listed = field(default_factory=dict)  # For the options that a job leaves out.


class Fate(enum.Enum):
    """What the rollout will do to a line."""

    REPLACED = enum.auto()
    KEPT = enum.auto()
    UNSURE = enum.auto()


class Rehearsal:
    """Raises Refusal if the module would."""

    def __init__(self, wanted: Wanted, host: HostLines, validator: Validator) -> None:
        self._lines = sorted(host.lines, key=lambda job: job.number)
        self._dialect = _DIALECTS.get(host.cron, DEBIAN)
        planned_host = PlannedHost(host.own_name, self._dialect, wanted.user, True, "/usr/local/bin")
        jobs = [_with_passwords_hidden(job) for job in wanted.jobs]
        options = {
            "jobs": jobs,
            "job_defaults": wanted.defaults,
            "job_set": wanted.job_set,
            "exclusive": wanted.exclusive,
        }
        self._request = read_request(options, listed_jobs(options, validator), planned_host)
        # The host did not say what stands between two jobs. It matters if it is a variable, so try both.
        with_comments = self._plan(filler="#")
        with_variables = self._plan(filler="MAILTO=line{number}")
        self._replaced_in_each_plan = [_replaced_lines(with_comments), _replaced_lines(with_variables)]
        self.solo_rows = [row for row in with_comments.rows if row.entry and row.entry.port and row.is_enabled]

    def fate_of(self, job: Line) -> Fate:
        position = (self._path_of(job), job.number)
        is_replaced = [position in replaced for replaced in self._replaced_in_each_plan]
        if not any(is_replaced):
            return Fate.KEPT
        # A line with no name is matched by its command, and the hidden parts of the two may differ.
        is_matched_in_part = not job.name and HIDDEN in job.command
        if all(is_replaced) and not is_matched_in_part:
            return Fate.REPLACED
        return Fate.UNSURE

    def _plan(self, filler: str) -> Plan:
        """`filler` stands in for each line that the host did not describe."""
        owners = {wanted.place.path: wanted.place.owner for wanted in self._request.wanted}
        known_lines: dict[str, dict[int, str]] = defaultdict(dict)
        for job in self._lines:
            path = self._path_of(job)
            owners[path] = job.user if _is_in_user_table(job) else ""
            known_lines[path][job.number] = _text_of(job, self._dialect)
            if _has_marker(job):
                known_lines[path].setdefault(job.number - 1, MARKER + job.name)
        tables = []
        for path, owner in owners.items():
            tables.append(Table(path, owner, _filled_in(known_lines[path], filler), self._dialect))
        return plan_changes(self._request, tables, IDLE_NETWORK)

    def _path_of(self, job: Line) -> str:
        return f"{self._dialect.spool}/{job.user}" if _is_in_user_table(job) else job.file


def _replaced_lines(plan: Plan) -> set[tuple[str, int]]:
    return {(row.table.path, row.index + 1) for row in plan.replaced}


def _filled_in(known_lines: Mapping[int, str], filler: str) -> str:
    numbers = range(1, max(known_lines, default=0) + 1)
    lines = [known_lines.get(number, filler.format(number=number)) for number in numbers]
    return "".join(f"{line}\n" for line in lines)


def _with_passwords_hidden(job: Listed) -> Listed:
    """The host's commands came that way, and the two must be able to match."""
    commands = {option: redacted(job[option]) for option in ("job", "value") if isinstance(job.get(option), str)}
    return {**job, **commands}


def _is_in_user_table(job: Line) -> bool:
    return job.file.startswith(_SPOOLS)


def _has_marker(job: Line) -> bool:
    if job.kind is Kind.ADOPTED:
        return not is_generated_name(job.name)
    return bool(job.name)


def _text_of(job: Line, dialect: Dialect) -> str:
    if job.entry:
        return job.entry
    head = job.schedule if _is_in_user_table(job) else f"{job.schedule} {job.user}"
    written = "".join("\\" + letter if letter in dialect.escapable else letter for letter in job.command)
    return f"{head} {written}"
