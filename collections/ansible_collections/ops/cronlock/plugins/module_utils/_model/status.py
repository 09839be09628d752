"""How a job is doing: what cron_guarded_info returns, cronctl prints and the audit compares."""

from __future__ import annotations

import calendar
import enum
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Dict, NamedTuple

from .history import Run
from .holders import Holder
from .job import CRONLOCK, SOLO, Job
from .ledger import Tick
from .pauses import Pause

Json = Dict[str, Any]
_ISO = "%Y-%m-%dT%H:%M:%SZ"
# Each is returned under the name that it has in Job.
_OPTIONS = (
    *("job_set", "catch_up", "rerun_if_lost", "retries", "retry_delay", "lock_group", "release_on_exit"),
    *("output", "ping", "chdir"),
)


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
    NEVER_RUN = "never_run"
    LOCKED = "locked"  # By flock, which records nothing.

    @property
    def rank(self) -> int:
        return list(State).index(self)

    @property
    def is_trouble(self) -> bool:
        return self in (State.LOST, State.MISSED, State.STUCK, State.FAILING)

    @property
    def in_audit(self) -> str:
        return "not run yet" if self is State.NEVER_RUN else self.value


class Kind(enum.Enum):
    """Who wrote a line's guard."""

    MANAGED = "managed"
    ADOPTED = "adopted"
    HAND_WRITTEN = "hand_written"
    UNGUARDED = "unguarded"


class Forecast(NamedTuple):
    """What the playbook ops.cronlock.adopt would do with a line."""

    is_packaged: bool | None  # None if that cannot be told.
    is_taken: bool | None  # None if the line is ours already, or is commented out.
    reason: str = ""  # For leaving it.


@dataclass(frozen=True, eq=False)
class JobStatus:
    """One line of one host's crontabs, guarded or not. It holds no secret."""

    name: str
    user: str
    schedule: str
    command: str  # Without its guard.
    file: str
    line: int
    timezone: str  # The one in force.
    utc_offsets: tuple[int, ...]  # Now and in half a year, which shows daylight saving.
    next_run: float | None
    is_enabled: bool  # It is not commented out, and cron loads its table.
    is_paused: bool
    pauses: tuple[Pause, ...]
    state: State
    kind: Kind = Kind.UNGUARDED
    uses_flock: bool = False
    forecast: Forecast | None = None
    host: str = ""  # As the inventory names it. Only the audit knows.

    # Only a guarded line has the rest.
    job: Job | None = None
    entry: str = ""  # The whole line.
    variables: Mapping[str, str] = field(default_factory=dict)
    reason: str = ""  # For its state.
    holder: Holder | None = None  # Never the run of another job that has its port or key.
    skips: int = 0
    is_stuck: bool = False
    runs: tuple[Run, ...] = ()  # Oldest first.
    ticks: tuple[Tick, ...] | None = None  # Oldest first, if they were asked for.
    last_run: Run | None = None
    last_success: float | None = None
    has_outputs: bool = False  # The next two were looked for.
    last_output: Run | None = None
    last_failure_output: Run | None = None

    # And only a fleet job has these.
    redis: str = ""  # As in "db:6379, db 0, prefix cronlock."
    redis_server: str = ""  # Its replication id, if it answered.
    redis_error: str = ""
    last_tick: float | None = None

    @property
    def label(self) -> str:
        return self.name or self.command

    @property
    def is_fleet_job(self) -> bool:
        return self.job is not None and self.job.guard == CRONLOCK

    @property
    def key(self) -> str:
        return self.job.key if self.job else ""

    @property
    def lock_kind(self) -> str:
        if self.job:
            return self.job.guard
        return "flock" if self.uses_flock else "no lock"

    @property
    def lock_name(self) -> str:
        return str(self.job.lock) if self.job else self.lock_kind

    def to_dict(self) -> Json:
        fields = {
            "name": self.name,
            "user": self.user,
            "schedule": self.schedule,
            "file": self.file,
            "line": self.line,
            "command": self.command,
            "enabled": self.is_enabled,
            "paused": self.is_paused,
            "pauses": [_pause_to_dict(pause) for pause in self.pauses],
            "next_run": iso(self.next_run),
            "timezone": self.timezone,
            "utc_offsets": list(self.utc_offsets),
        }
        fields.update(self._guards_fields(self.job) if self.job else {"uses_flock": self.uses_flock})
        if self.forecast:
            fate = {"taken": self.forecast.is_taken, "reason": self.forecast.reason}
            fields.update(packaged=self.forecast.is_packaged, adoption=None if fate["taken"] is None else fate)
        return fields

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any], host: str = "") -> JobStatus:
        status = cls(
            host=host,
            name=fields["name"],
            user=fields["user"],
            schedule=fields["schedule"],
            file=fields["file"],
            line=fields["line"],
            command=fields["command"],
            is_enabled=fields["enabled"],
            is_paused=fields["paused"],
            pauses=tuple(map(_pause_from_dict, fields["pauses"])),
            next_run=epoch_of(fields["next_run"]),
            timezone=fields["timezone"],
            utc_offsets=tuple(fields["utc_offsets"]),
            uses_flock=fields.get("uses_flock", False),
            state=state_without_guard(fields["enabled"], fields["paused"], fields.get("uses_flock", False)),
        )
        if "packaged" in fields:
            fate = fields["adoption"] or {"taken": None, "reason": ""}
            status = replace(status, forecast=Forecast(fields["packaged"], fate["taken"], fate["reason"]))
        return status._with_guards_fields(fields) if "guard" in fields else status

    def _guards_fields(self, job: Job) -> Json:
        holder = self.holder
        fields = {
            "guard": job.guard,
            **({"port": job.port} if job.guard == SOLO else {"key": job.key}),
            **{name: getattr(job, name) for name in _OPTIONS},
            "own_timezone": job.timezone,
            "after": list(job.after),
            "entry": self.entry,
            "kind": self.kind.value,
            "variables": dict(self.variables),
            "state": self.state.value,
            "state_reason": self.reason,
            "running": holder is not None,
            "holder": holder and {"pid": holder.pid, "host": holder.host, "command": holder.command, "age": holder.age},
            "skips": self.skips,
            "stuck": self.is_stuck,
            "last_run": _run_to_dict(self.last_run),
            "last_success": iso(self.last_success),
            "history": [_run_to_dict(run) for run in reversed(self.runs)],
        }
        if self.ticks is not None:
            fields["ticks"] = [tick_to_dict(tick) for tick in self.ticks]
        if self.has_outputs:
            fields["last_output"] = _run_to_dict(self.last_output)
            fields["last_failure_output"] = _run_to_dict(self.last_failure_output)
        if self.is_fleet_job:
            fields.update(redis=self.redis, redis_server=self.redis_server, redis_error=self.redis_error)
            fields["last_tick"] = iso(self.last_tick)
        return fields

    def _with_guards_fields(self, fields: Mapping[str, Any]) -> JobStatus:
        lock = {name: fields[name] for name in ("guard", "port", "key") if name in fields}
        options = {name: fields[name] for name in _OPTIONS}
        return replace(
            self,
            job=Job(name=self.name, timezone=fields["own_timezone"], after=tuple(fields["after"]), **lock, **options),
            entry=fields["entry"],
            kind=Kind(fields["kind"]),
            variables=fields["variables"],
            state=State(fields["state"]),
            reason=fields["state_reason"],
            holder=fields["holder"] and Holder.from_dict(fields["holder"]),
            skips=fields["skips"],
            is_stuck=fields["stuck"],
            last_run=fields["last_run"] and _run_from_dict(fields["last_run"]),
            last_success=epoch_of(fields["last_success"]),
            runs=tuple(map(_run_from_dict, reversed(fields["history"]))),
            ticks=tuple(map(_tick_from_dict, fields["ticks"])) if "ticks" in fields else None,
            has_outputs="last_output" in fields,
            last_output=fields.get("last_output") and _run_from_dict(fields["last_output"]),
            last_failure_output=fields.get("last_failure_output") and _run_from_dict(fields["last_failure_output"]),
            redis=fields.get("redis", ""),
            redis_server=fields.get("redis_server", ""),
            redis_error=fields.get("redis_error", ""),
            last_tick=epoch_of(fields.get("last_tick")),
        )


def state_without_guard(is_enabled: bool, is_paused: bool, uses_flock: bool) -> State:
    if is_enabled:
        return State.LOCKED if uses_flock else State.UNGUARDED
    return State.PAUSED if is_paused else State.DISABLED


def iso(epoch: float | None) -> str | None:
    return time.strftime(_ISO, time.gmtime(epoch)) if epoch else None


def epoch_of(text: str | None) -> float | None:
    return calendar.timegm(time.strptime(text, _ISO)) if text else None


def _pause_to_dict(pause: Pause) -> Json:
    of_fleet = {"scope": "fleet", "by": pause.by} if pause.by else {}
    return {"reason": pause.shown_reason, "since": iso(pause.since), **of_fleet}


def _pause_from_dict(fields: Mapping[str, Any]) -> Pause:
    return Pause(fields["reason"], epoch_of(fields["since"]), by=fields.get("by", ""))


def _run_to_dict(run: Run | None) -> Json | None:
    if run is None:
        return None
    fields = {
        "outcome": run.outcome,
        "exit_code": run.exit_code,
        "started": iso(run.started),
        "ended": iso(run.ended),
        "duration": round(run.duration, 3),
        "host": run.host,
        "count": run.count,
        "attempts": run.attempts,
        "note": run.note,
    }
    if run.output is not None:
        fields.update(text=run.output, cut=run.is_output_cut)
    return fields


def _run_from_dict(fields: Mapping[str, Any]) -> Run:
    started = epoch_of(fields["started"]) or 0
    return Run(
        started=started,
        ended=started + fields["duration"],
        output=fields.get("text"),
        is_output_cut=fields.get("cut", False),
        **{name: fields[name] for name in ("outcome", "exit_code", "host", "count", "attempts", "note")},
    )


def tick_to_dict(tick: Tick) -> Json:
    shown = tick.last_start or (tick.runs[-1] if tick.runs else None)
    return {
        "tick": tick.tick,
        "time": iso(tick.tick),
        "outcome": tick.outcome,
        "reason": tick.reason,
        "host": shown and shown.host,
        "runs": [_run_to_dict(run) for run in tick.runs if run.has_started],
    }


def _tick_from_dict(fields: Mapping[str, Any]) -> Tick:
    runs = tuple(map(_run_from_dict, fields["runs"]))
    return Tick(tick=fields["tick"], outcome=fields["outcome"], reason=fields["reason"], runs=runs)
