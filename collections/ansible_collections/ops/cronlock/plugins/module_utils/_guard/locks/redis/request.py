"""What a launch tells the scripts about itself."""

from __future__ import annotations

import json
import os
import time

from ...._core.journal import RUNNING
from ...._core.record import TYPE_CHECKING, Record
from ...._core.text import printable

if TYPE_CHECKING:
    from typing import Literal

    from ...._core.history import Outcome
    from ...._core.journal import Phase
    from .settings import Settings

    Kind = Literal["tick", "plain", "now", "group"]

DAY = 86400
DAYS_KEPT = 400
DAYS_KEPT_WITHOUT_NAME = 7  # A hand-written line's key may be new each day.
LONGEST_COMMAND = 300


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
    note: str = ""  # Why the tick is given back, if that is to be recorded.


def host_time() -> int:
    return int(time.time() * 1000)


def new_token() -> str:
    return os.urandom(12).hex()


def new_request(settings: Settings, tick: int | None = None, name: str = "", command: str = "") -> Request:
    holder = {
        "host": printable(os.uname().nodename),
        "pid": os.getpid(),
        "name": printable(name),
        "command": printable(command)[:LONGEST_COMMAND],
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
