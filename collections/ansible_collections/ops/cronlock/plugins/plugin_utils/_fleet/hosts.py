"""A host and its jobs, as cron_guarded_info describes them.

This package, private to the collection, compares hosts on the controller.
"""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...module_utils._core.history import STARTED_THE_JOB
from ...module_utils._core.job import CRONLOCK, LockId
from ...module_utils._crontab.pauses import Pause
from ...module_utils._plan.problems import Problem
from ...module_utils._refusal import Failure

Json = Mapping[str, Any]


class State(enum.Enum):
    """From worst to best."""

    LOST = "lost"
    MISSED = "missed"
    STUCK = "stuck"
    FAILING = "failing"
    UNKNOWN = "unknown"
    PAUSED = "paused"
    UNGUARDED = "unguarded"
    DISABLED = "disabled"
    WAITING = "waiting"
    RUNNING = "running"
    OK = "ok"
    NOT_RUN_YET = "not run yet"
    LOCKED = "locked"  # By flock, which records nothing.

    @property
    def rank(self) -> int:
        return list(State).index(self)

    @property
    def is_trouble(self) -> bool:
        return self in (State.LOST, State.MISSED, State.STUCK, State.FAILING)


class Kind(enum.Enum):
    """Who wrote a job's guard into its line."""

    MANAGED = "managed"
    ADOPTED = "adopted"
    HAND_WRITTEN = "hand_written"


@dataclass(frozen=True)
class Run:
    outcome: str
    exit_code: int
    started: str
    duration: float
    host: str
    count: int  # Of launches in a row that did not start the job.
    note: str

    @property
    def has_started(self) -> bool:
        return self.outcome in STARTED_THE_JOB


@dataclass(frozen=True)
class Output:
    """The end of what a run printed."""

    outcome: str
    exit_code: int
    ended: str
    host: str
    text: str
    is_cut: bool


@dataclass(frozen=True)
class Redis:
    """Where a fleet job's lock is kept."""

    description: str  # As in "db:6379, db 0, prefix cronlock."
    server: str | None  # Its replication id, if it answered.

    @property
    def database_and_prefix(self) -> str:
        return self.description.partition(", db")[2]


@dataclass(frozen=True)
class Adoption:
    """What the playbook ops.cronlock.adopt would do with a line."""

    is_taken: bool
    reason: str  # For leaving it.


@dataclass(frozen=True, eq=False)
class Job:
    """One line of one host's crontabs."""

    host: str  # As the inventory names it.
    name: str
    user: str
    command: str
    file: str
    line: int
    schedule: str
    timezone: str
    utc_offsets: tuple[int, ...]  # Now, and in half a year.
    next_run: str | None
    is_enabled: bool
    is_paused: bool
    pauses: Sequence[Pause]
    is_packaged: bool | None  # None if the host was not asked, or could not tell.
    adoption: Adoption | None  # None if the line is ours already, or the host was not asked.
    as_returned: Json  # For the JSON report, which also has the fields that nothing here reads.

    @property
    def label(self) -> str:
        return self.name or self.command

    @property
    def is_managed(self) -> bool:
        return False

    @property
    def is_under_cronlock(self) -> bool:
        return False

    @property
    def lock_kind(self) -> str:
        return "no lock"

    @property
    def lock_name(self) -> str:
        return self.lock_kind

    @property
    def state(self) -> State:
        if self.is_enabled:
            return State.UNGUARDED
        return State.PAUSED if self.is_paused else State.DISABLED


@dataclass(frozen=True, eq=False)
class UnguardedJob(Job):
    uses_flock: bool

    @property
    def lock_kind(self) -> str:
        return "flock" if self.uses_flock else super().lock_kind

    @property
    def state(self) -> State:
        return State.LOCKED if self.is_enabled and self.uses_flock else super().state


@dataclass(frozen=True, eq=False)
class GuardedJob(Job):
    kind: Kind
    entry: str  # The whole line.
    lock: LockId
    redis: Redis | None  # None under solo, and where the host could not work out its settings.
    redis_failure: Failure | None
    reported_state: State
    state_reason: str
    options: Json  # Those that decide when and how often it runs, beside its schedule.
    variables: Mapping[str, str]
    holder_host: str | None  # The original cronlock leaves no details.
    skips: int
    last_run: Run | None
    history: Sequence[Run]  # Newest first.
    was_asked_for_output: bool
    failure_output: Output | None

    @property
    def is_managed(self) -> bool:
        return self.kind is Kind.MANAGED

    @property
    def is_under_cronlock(self) -> bool:
        return self.lock.guard == CRONLOCK

    @property
    def lock_kind(self) -> str:
        return self.lock.guard

    @property
    def lock_name(self) -> str:
        return str(self.lock)

    @property
    def state(self) -> State:
        return self.reported_state


@dataclass(frozen=True)
class ClockOffset:
    """How many seconds a host's clock is ahead of the controller's. A slow connection widens the range."""

    least: float
    most: float


@dataclass(frozen=True, eq=False)
class Host:
    name: str  # As the inventory names it.
    cron: str
    clock_offset: ClockOffset | None
    guarded: Sequence[GuardedJob]
    unguarded: Sequence[UnguardedJob]
    problems: Sequence[Problem] | None  # None if it was not asked to verify its crontabs.
    as_returned: Json

    @property
    def jobs(self) -> list[Job]:
        return [*self.guarded, *self.unguarded]

    @property
    def jobs_worst_first(self) -> list[Job]:
        return sorted(self.jobs, key=lambda job: job.state.rank)
