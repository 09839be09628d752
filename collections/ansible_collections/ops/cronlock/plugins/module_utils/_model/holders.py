"""Who has a lock, and what Redis knows of a fleet job's."""

from __future__ import annotations

from .history import Run, parse
from .journal import RUNNING
from .record import TYPE_CHECKING, Record
from .text import duration, printable

if TYPE_CHECKING:
    from typing import Any, Literal

    from .journal import Phase

    KeyState = Literal["running", "stopping", "original", "grace", "free"]

TICKS_SHOWN = 10
# With this variable, `cronlock --status --json` adds the ledgers, each back to so many launches.
LEDGER_DEPTH = "CRONLOCK_LEDGER_DEPTH"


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
    tick: int | None = None
    is_past: bool = False  # A later tick had come when it began.
    # Only a lease has these.
    period: str = ""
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


class StoredLedger(Record):
    """What Redis keeps for one of a key's jobs."""

    names: str = ""  # A line for each that it has had.
    runs: str = ""
    spans: str = ""
    pauses: str = ""
    closed: int = 0  # The missed ticks up to this one have been told of.


class KeyStatus(Record):
    """A key, as `cronlock --status --json` shows it."""

    state: KeyState
    used: bool
    holder: Holder | None  # None for the original cronlock, too.
    held_until: int | None
    skips: int
    last_tick: int | None
    history: str  # The last runs of all the jobs that have the key.
    success: str  # The last one, which outlives the history.
    successes: str  # The last of each job.
    server: str  # Redis's replication id, which tells two servers of one name apart.
    vanished: Run | None  # Its lease ran out, and nobody has come since.
    ticks: list[int]  # The newest that are claimed.
    proof_since: float | None  # A later tick that is not claimed may start late.
    # Guards of format 2 do not tell the rest.
    whole_since: float | None = None  # From then on, Redis is not known to have lost a record.
    unused: tuple[int, ...] = ()  # Ticks that are claimed, though their job did not start.
    ledgers: tuple[StoredLedger, ...] = ()

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> KeyStatus:
        """Raises KeyError, TypeError or ValueError for what it cannot read."""
        later = {"whole_since": fields["proof_since"] or 0, "unused": (), "ledgers": ()}
        known = {name: {**later, **fields}[name] for name in cls.__annotations__}
        if not known["holder"] and known["state"] not in ("free", "grace", "original"):
            raise ValueError(known["state"])
        known["holder"] = Holder.from_dict(known["holder"]) if known["holder"] else None
        known["vanished"] = _vanished_run(known["vanished"]) if known["vanished"] else None
        known["skips"] = int(known["skips"])
        known["held_until"] = known["held_until"] or None
        known["last_tick"] = known["last_tick"] or None
        known["unused"] = tuple(known["unused"])
        known["ledgers"] = tuple(StoredLedger(**ledger) for ledger in known["ledgers"])
        return cls(**known)

    def to_dict(self) -> dict[str, Any]:
        lost = self.vanished
        return {
            **self.as_dict(),
            "holder": self.holder.as_dict() if self.holder else False,
            "held_until": self.held_until or False,
            "last_tick": self.last_tick or False,
            "vanished": lost and {"host": lost.host, "name": lost.job, "started": lost.started, "line": lost.line()},
            "ledgers": [ledger.as_dict() for ledger in self.ledgers],
        }

    def ledger_of(self, *names: str) -> StoredLedger:
        """Return that of the first name which has one."""
        ledgers = (ledger for name in names for ledger in self.ledgers if name in ledger.names.split("\n")[:-1])
        return next(ledgers, StoredLedger())


def _vanished_run(fields: dict[str, Any]) -> Run:
    started = fields["started"]
    bare = Run(outcome="lock_lost", exit_code=0, started=started, ended=started, host=fields["host"])
    return next(iter(parse(fields.get("line", ""))), bare).replace(job=fields["name"], ended=started)
