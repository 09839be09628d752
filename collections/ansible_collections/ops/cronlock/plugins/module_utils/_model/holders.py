"""Who has a lock, and what Redis knows of a fleet job's."""

from __future__ import annotations

from .history import RAN, Run, latest, parse, vanished_run
from .journal import RUNNING
from .record import TYPE_CHECKING, Record
from .text import duration, printable

if TYPE_CHECKING:
    from typing import Any, Literal

    from .history import Parser
    from .journal import Phase

    KeyState = Literal["running", "stopping", "original", "grace", "free"]

TICKS_SHOWN = 10


class Holder(Record):
    """Whoever has a lock. What cannot be seen from here is None."""

    host: str | None = None
    pid: int | None = None
    age: float | None = None
    name: str = ""  # Of its job.
    command: str = ""  # Without secrets.
    unseen: str = ""  # What can be said of it, if its process cannot be seen.
    is_original: bool = False  # It is the original solo or cronlock, which tells nothing of itself.
    phase: Phase = RUNNING
    attempt: int = 1
    # Only a lease has these.
    tick: int | None = None
    fence: int = 0
    silent_for: float | None = None  # Since it was last renewed.
    expires_in: float = 0  # If it is not renewed again.

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Holder:
        """A later guard may store more about itself than this one knows, and 1.0.0 stored its command's secrets."""
        from .secrets import redacted  # It needs `re`, which solo does without.

        holder = cls(**{name: fields[name] for name in cls.__annotations__ if fields.get(name) is not None})
        return holder.replace(command=redacted(holder.command))

    def __str__(self) -> str:
        seen = f"pid {self.pid} on {self.host}, running for {duration(self.age or 0)}: {self.command}"
        return self.unseen or printable(seen)


class KeyStatus(Record):
    """A key, as `cronlock --status --json` shows it."""

    state: KeyState
    used: bool
    holder: Holder | None  # None for the original cronlock, too.
    held_until: int | None
    skips: int
    last_tick: int | None
    history: str  # Of the whole fleet.
    success: str  # The last one, which outlives the history.
    successes: str  # The last of each job.
    server: str  # Redis's replication id, which tells two servers of one name apart.
    vanished: Run | None  # Its lease ran out, and nobody has come since.
    ticks: list[int]  # The newest that are claimed.
    proof_since: float | None

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> KeyStatus:
        """Raises KeyError, TypeError or ValueError for what it cannot read."""
        known = {name: fields[name] for name in cls.__annotations__}
        if not known["holder"] and known["state"] not in ("free", "grace", "original"):
            raise ValueError(known["state"])
        known["holder"] = Holder.from_dict(known["holder"]) if known["holder"] else None
        known["vanished"] = vanished_run(**known["vanished"]) if known["vanished"] else None
        known["skips"] = int(known["skips"])
        known["held_until"] = known["held_until"] or None
        known["last_tick"] = known["last_tick"] or None
        return cls(**known)

    def to_dict(self) -> dict[str, Any]:
        lost = self.vanished
        return {
            **self.as_dict(),
            "holder": self.holder.as_dict() if self.holder else False,
            "held_until": self.held_until or False,
            "last_tick": self.last_tick or False,
            "vanished": {"host": lost.host, "name": lost.job, "started": lost.started} if lost else None,
        }

    def runs(self, parse: Parser = parse) -> list[Run]:
        """Return the fleet's runs, oldest first."""
        runs = parse(self.history)
        return runs if latest(runs, (RAN,)) else parse(self.success) + runs

    def names_no_job_but(self, name: str) -> bool:
        return self.history.count("\tjob=") == self.history.count(f"\tjob={name}\n")
