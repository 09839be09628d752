"""Until when a holder can be sure of its lease. Times are on the host's boot clock."""

from __future__ import annotations

from ...base import NEVER

TERM_MARGIN = 6.0
KILL_MARGIN = 1.0


class Term:
    """A stretch of time in which no other host can be given the lock."""

    def __init__(self, start: float, length: float) -> None:
        self.kill_margin = min(KILL_MARGIN, length / 8)
        self.term_at = start + length - min(TERM_MARGIN, length / 4)
        self.kill_at = start + length - self.kill_margin


class Terms:
    def __init__(self, lease: float) -> None:
        long_over = Term(-NEVER, lease)
        self.on_master = long_over  # From just before the last request that Redis granted.
        self.on_replicas = long_over  # The last one that reached every replica that could be promoted.
        self.before_failover = long_over  # Until a replica without the lease could let a newcomer in.

    def have_begun(self) -> bool:
        return self.on_master.kill_at != -NEVER

    def deadlines(self) -> tuple[float, float]:
        """The times for TERM and KILL that are safe whether or not the master is replaced."""
        if_replaced = max(self.on_replicas, self.before_failover, key=lambda term: term.kill_at)
        term_at = min(self.on_master.term_at, if_replaced.term_at)
        kill_at = min(self.on_master.kill_at, if_replaced.kill_at)
        return term_at, kill_at
