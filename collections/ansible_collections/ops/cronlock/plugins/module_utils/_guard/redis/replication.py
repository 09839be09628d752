"""Until when a holder can be sure of its lease, even after a failover. Times are on the host's boot clock."""

from __future__ import annotations

from ..._model.errors import RedisTrouble
from ..._model.keys import slot_of
from ..._model.record import TYPE_CHECKING
from ..._store.system import NEVER, clock
from .trouble import Unreachable

if TYPE_CHECKING:
    from ..._store.settings import Settings
    from .link import Link


TERM_MARGIN = 6.0
KILL_MARGIN = 1.0

SETTLING = 5.0  # How long a replica that has been promoted holds a newcomer back: SETTLE_MS in the Lua.
REPLICA_WAIT = 0.5
QUICK_ANSWER = 1.5  # While a job runs, a server gets no longer, whatever REDIS_TIMEOUT says.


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


class Replication:
    def __init__(self, link: Link, settings: Settings, lock_key: bytes) -> None:
        self.terms = Terms(settings.lease)
        self.is_cluster = False
        self.replica_wait = min(REPLICA_WAIT, settings.lease / 8)
        self.quick_answer = min(QUICK_ANSWER, settings.lease / 4)
        self._link = link
        self._settings = settings
        self._lock_key = lock_key

    def count_grant(self, sent: float, connected_replicas: int, deadline: float) -> None:
        """Extend the terms by a request that was sent at that time, and that the master has just granted."""
        granted = Term(sent, self._settings.lease)
        if self._link.quorum:
            self._count_under_sentinel(granted, max(connected_replicas, self._link.quorum.replicas), deadline)
        elif self.is_cluster:
            self._count_in_cluster(granted, connected_replicas, deadline)
            # A primary that is cut off stops taking writes at about the time that it is replaced.
            self.terms.before_failover = Term(sent, SETTLING)
        else:
            self._count_on_single_server(granted, connected_replicas, deadline)
        self.terms.on_master = granted

    def extend_while_master_is_silent(self, deadline: float) -> None:
        """A lease that the replicas lack outlasts a silent master while the sentinels have named no other."""
        kill_at = self.terms.deadlines()[1]
        is_cut_short_by_failover = kill_at < self.terms.on_master.kill_at
        if self._settings.use_sentinel and is_cut_short_by_failover:
            try:
                self._rule_out_failover(deadline)
            except RedisTrouble:
                return  # The terms stay as they are.

    def _count_under_sentinel(self, granted: Term, replicas: int, deadline: float) -> None:
        if self._wait_for_replicas(replicas, deadline) >= replicas:
            self.terms.on_replicas = granted
        else:
            self._rule_out_failover(deadline)

    def _count_in_cluster(self, granted: Term, connected: int, deadline: float) -> None:
        reached = self._wait_for_replicas(connected, deadline)
        if reached >= max(connected, self._replicas_in_cluster(deadline)):
            self.terms.on_replicas = granted

    def _count_on_single_server(self, granted: Term, connected: int, deadline: float) -> None:
        """We cannot see a failover here. We only give the claim of a new lock time to reach one replica."""
        wanted = 0 if self.terms.have_begun() else min(connected, 1)
        self._wait_for_replicas(wanted, deadline)
        self.terms.on_replicas = granted

    def _rule_out_failover(self, deadline: float) -> None:
        quorum = self._link.confirm_master(self.quick_answer, deadline)
        self.terms.before_failover = Term(quorum.asked, quorum.seconds_before_failover + SETTLING)

    def _replicas_in_cluster(self, deadline: float) -> int:
        """These include one that has lost its link to the primary, and could still be promoted."""
        slot = slot_of(self._lock_key)
        try:
            shards = self._link.shards(min(self.quick_answer, deadline - clock()))
        except RedisTrouble:
            return 0  # The ACL may forbid the question.
        return sum(len(shard.replicas) for shard in shards if slot in shard.slots)

    def _wait_for_replicas(self, wanted: int, deadline: float) -> int:
        """How many have the last write."""
        needed = self._settings.min_replicas
        if not needed and not wanted:
            return 0
        seconds = min(self.replica_wait + QUICK_ANSWER, deadline - clock())
        try:
            reached = self._link.wait_for_replicas(max(needed, wanted), self.replica_wait, seconds)
        except RedisTrouble as error:
            if needed:
                raise Unreachable(str(error)) from None
            return 0
        if reached < needed:
            raise Unreachable(f"{reached} replicas confirmed the lock, and CRONLOCK_MIN_REPLICAS asks for {needed}")
        return reached
