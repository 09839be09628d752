"""What a launch tells the scripts, and what they answer. A reply that is not known is an error."""

from __future__ import annotations

import json
import os
import time

from ..._model.errors import GuardError, RedisTrouble
from ..._model.holders import TICKS_SHOWN, Holder, KeyStatus
from ..._model.journal import RUNNING
from ..._model.record import TYPE_CHECKING, Record
from ..._model.schedule import DAY
from ..._model.text import printable

if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Literal, TypeVar

    from ..._model.history import Outcome
    from ..._model.journal import Phase
    from ..._store.settings import Settings

    Kind = Literal["tick", "plain", "now", "group"]
    Expected = TypeVar("Expected", bound="Reply")

DAYS_KEPT = 400
DAYS_KEPT_WITHOUT_NAME = 7  # A hand-written line's key may be new each day.
LONGEST_COMMAND = 300

PRECISE_ENOUGH = 0.25


class Request(Record):
    token: str  # Tells this launch from every other.
    holder: str  # JSON, which Redis stores as it is.
    tick: str  # Empty if the launch has none.
    kind: Kind
    lease_ms: int
    release: int
    grace: int
    keep_ms: int
    is_probe: bool = False  # Its key is new, so there is no holder to wait for.
    seen_fence: int = 0  # Of the holder that this launch has been waiting for.
    # For the proof.
    host_time: int
    shares_clock: bool  # The hosts' clocks are held to Redis's.
    uses_sentinel: bool
    catches_up: bool = False
    is_late: bool = False
    is_asked_for: bool = False  # By a person, who needs no proof.
    waiting_tick: str = ""  # A run by hand is refused if this one is yet to be caught up.
    reruns: bool = False
    is_again: bool = False
    seen_start: float = 0
    pauses: str = ""  # This host's copy of the log of fleet pauses.
    is_before_host: bool = False  # The tick counts only if the fleet had the job then, with these `times`.
    times: str = ""
    spans: str = ""  # The job's schedules as this host knows them, a line each.
    rivals: tuple[str, ...] = ()  # Ticks of those in the same period.
    started_rival: int = 0  # One that this host has run.
    is_unstarted: bool = False  # The job will not start until Redis has answered a renewal without this.
    # From the grant, for taking back a lease that Redis has lost.
    fence: int = 0
    since: int = 0
    losses: int = 0
    # What the holder is doing.
    phase: Phase = RUNNING
    attempt: int = 1
    # For a release. With no outcome the job never started, and its tick is given back.
    outcome: Outcome | None = None
    exit_code: int = 0
    attempts: int = 1
    unstarted_as: Outcome | None = None  # If the launch that gives it back is to be recorded.
    note: str = ""
    cause: str = ""
    # For an operator's task.
    event: str = ""  # For the log of pauses.
    is_new_store: bool = False  # The job has used another Redis until now.
    # For a look at the ledgers.
    depth: int = 0
    closes: int = 0


def host_time() -> int:
    return int(time.time() * 1000)


def new_token() -> str:
    return os.urandom(12).hex()


def new_request(
    settings: Settings, tick: int | None = None, name: str = "", command: str = "", **of_ledger: object
) -> Request:
    """A launch that names no `ledger` is recorded only in its key's history."""
    holder = {
        "host": printable(os.uname().nodename),
        "pid": os.getpid(),
        "name": printable(name),
        "command": printable(command)[:LONGEST_COMMAND],
        **of_ledger,
    }
    days_kept = DAYS_KEPT if name or tick else DAYS_KEPT_WITHOUT_NAME
    return Request(
        token=new_token(),
        holder=json.dumps(holder),
        tick="" if tick is None else str(tick),
        kind=_kind(settings, tick),
        lease_ms=int(settings.lease * 1000),
        release=settings.release,
        grace=settings.grace,
        keep_ms=int(max(days_kept * DAY, 2 * settings.lease) * 1000),
        host_time=host_time(),
        shares_clock=bool(settings.max_skew),
        uses_sentinel=settings.use_sentinel,
    )


def _kind(settings: Settings, tick: int | None) -> Kind:
    if tick is not None:
        return "tick"
    return "now" if settings.now else "plain"


class Reply(Record):
    """Each field has the name that it has in the Lua."""


class Acquired(Reply):
    fence: int
    since: int
    attempt: int
    losses: int
    replicas: int
    is_cluster: bool
    group: str  # The job's, by the latest edit that any host has told of.
    pauses: str
    paused_at: str  # Of the latest open pause, under which only a person starts a run.


class Held(Reply):
    """Another run is still going."""

    holder: Holder | None  # None for the original cronlock.
    held_until: int
    skips: int
    is_counted: bool  # This launch was the first to skip its tick.
    is_first_behind_leftover: bool  # And the first to be skipped since the holder's command ended.
    is_behind_past_run: bool
    pauses: str


class Claimed(Reply):
    """The tick has run, or is running."""

    skips: int
    is_settled: bool  # It can no longer be given back, or run again.
    pauses: str = ""


class Unproven(Reply):
    """The tick may have run: Redis cannot vouch for all the time since."""

    has_info: bool


class Superseded(Reply):
    """The tick's period has had its run, under another schedule."""

    rival: int
    is_sure: bool


class NoTick(Reply):
    """The job did not have that tick, or not with time to catch it up."""


class GivenUp(Reply):
    """The tick was lost too often, and now counts as failed."""

    losses: int


class TickWaits(Reply):
    """A run by hand would double a tick that is yet to be caught up."""


class Paused(Reply):
    pauses: str
    is_restored: bool  # Redis had forgotten it, and may have forgotten its end too.


class Prepared(Reply):
    pauses: str
    is_changed: bool  # By the event.


class InGrace(Reply):
    """A run that may have been for this tick has begun a short while ago."""

    held_until: int
    skips: int


class Settling(Reply):
    """Redis may have forgotten a holder. Ask again."""

    wait: float


class Renewed(Reply):
    replicas: int
    paused_at: str


class Revoked(Reply):
    """An operator has reset the lock."""

    left: float


class Lost(Reply):
    pass


class Released(Reply):
    pass


class WasReset(Reply):
    holder: Holder | None


class Time(Reply):
    seconds: float


class Status(Reply):
    key: KeyStatus


class ServerFacts(Reply):
    version: str
    eviction: str  # As INFO gives them, and empty if it does not.
    append_only: str
    is_cluster: bool
    info_error: str | None
    can_prove: bool


_KINDS: dict[str, type[Reply]] = {
    "granted": Acquired,
    "held": Held,
    "claimed": Claimed,
    "unproven": Unproven,
    "superseded": Superseded,
    "no_tick": NoTick,
    "given_up": GivenUp,
    "tick_waits": TickWaits,
    "paused": Paused,
    "prepared": Prepared,
    "grace": InGrace,
    "settling": Settling,
    "renewed": Renewed,
    "revoked": Revoked,
    "lost": Lost,
    "released": Released,
    "reset": WasReset,
    "time": Time,
    "status": Status,
    "survey": ServerFacts,
}


def parse_reply(data: bytes) -> Reply:
    fields = json.loads(data.decode(errors="replace"))
    verdict = fields.pop("verdict", None)
    if verdict == "newer_format":
        raise RedisTrouble(
            f"the state of {printable(fields['key'])} has format version {printable(fields['version'])}, and this "
            f"cronlock knows only version {fields['known']}: upgrade the guards on this host"
        )
    if verdict not in _KINDS:
        raise RedisTrouble(f"Redis gave the verdict {verdict!r}, which this cronlock does not know")
    if verdict == "status":
        fields["ticks"] = [int(tick) for tick in fields["ticks"].split()[-max(TICKS_SHOWN, fields["depth"]) :]]
        fields["unused"] = [int(tick) for tick in fields["unused"].split()]
        return Status(key=KeyStatus.from_dict(fields))
    if fields.get("holder"):
        fields["holder"] = Holder.from_dict(fields["holder"])
    return _KINDS[verdict](**fields)


def expect(kind: type[Expected], reply: Reply) -> Expected:
    if not isinstance(reply, kind):
        raise unexpected(reply)
    return reply


def unexpected(reply: Reply) -> RedisTrouble:
    return RedisTrouble(f"Redis answered {printable(repr(reply))}, which does not fit the request")


class ClockOffset(Record):
    seconds: float  # How far this host is ahead.
    uncertainty: float

    def refuse_beyond(self, max_skew: float) -> None:
        if abs(self.seconds) - self.uncertainty > max_skew:
            raise GuardError(
                f"this host's clock is {self.seconds:+.0f} s from Redis's, which is more than CRONLOCK_MAX_SKEW "
                f"({max_skew:g} s): set the clock"
            )


def measure_offset(ask_time: Callable[[], Reply]) -> ClockOffset:
    """Asks a second time if Redis kept the first question waiting."""
    first = _one_reading(ask_time)
    if first.uncertainty <= PRECISE_ENOUGH:
        return first
    return min(first, _one_reading(ask_time), key=lambda reading: reading.uncertainty)


def _one_reading(ask_time: Callable[[], Reply]) -> ClockOffset:
    """Redis reads its clock at some moment between the question and the answer."""
    asked = time.time()
    redis_time = expect(Time, ask_time()).seconds
    answered = time.time()
    return ClockOffset(seconds=(asked + answered) / 2 - redis_time, uncertainty=abs(answered - asked) / 2)
