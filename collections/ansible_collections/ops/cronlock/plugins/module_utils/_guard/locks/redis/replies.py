"""What the scripts answer. A reply that this guard does not know is an error, and never taken for another."""

from __future__ import annotations

import json

from ...._core.errors import RedisTrouble
from ...._core.holders import TICKS_SHOWN, Holder, KeyStatus
from ...._core.record import TYPE_CHECKING, Record
from ...._core.text import printable

if TYPE_CHECKING:
    from typing import TypeVar

    Expected = TypeVar("Expected", bound="Reply")


class Reply(Record):
    """Each field has the name that it has in the Lua."""


class Acquired(Reply):
    fence: int
    since: int
    attempt: int
    losses: int
    replicas: int
    is_cluster: bool


class Held(Reply):
    """Another run is still going."""

    holder: Holder | None  # None for the original cronlock.
    held_until: int
    skips: int
    is_counted: bool  # This launch was the first to skip its tick.
    is_first_behind_leftover: bool  # And the first to be skipped since the holder's command ended.


class Claimed(Reply):
    """The tick has run, or is running."""

    skips: int
    is_settled: bool  # It can no longer be given back, or run again.


class Unproven(Reply):
    """The tick may have run: Redis cannot vouch for all the time since."""

    has_info: bool


class GivenUp(Reply):
    """The tick was lost too often, and now counts as failed."""

    losses: int


class TickWaits(Reply):
    """A run by hand would double a tick that is yet to be caught up."""


class Prepared(Reply):
    pass


class InGrace(Reply):
    """A run that may have been for this tick has begun a short while ago."""

    held_until: int
    skips: int


class Settling(Reply):
    """Redis may have forgotten a holder. Ask again."""

    wait: float


class Renewed(Reply):
    replicas: int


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


class Survey(Reply):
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
    "given_up": GivenUp,
    "tick_waits": TickWaits,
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
    "survey": Survey,
}


def parse(data: bytes) -> Reply:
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
        fields["ticks"] = [int(tick) for tick in fields["ticks"].split()[-TICKS_SHOWN:]]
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
