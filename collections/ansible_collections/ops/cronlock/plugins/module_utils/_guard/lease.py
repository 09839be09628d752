"""One launch's dealings with its lock in Redis."""

from __future__ import annotations

import json
import os
import time

from . import scripts
from .base import NEVER, TYPE_CHECKING, GuardError, clock, pause, printable
from .keys import keys_of
from .redis_link import Link
from .redis_nodes import RedisTrouble, Unreachable

if TYPE_CHECKING:
    from typing import Any

    from .redis_nodes import Command
    from .settings import Settings

    Answer = dict[str, Any]

GRANTED, RENEWED, REVOKED = "granted", "renewed", "revoked"
# While a job runs, these hold whatever the TIMEOUT and RECONNECT settings say.
QUICK_ANSWER, QUICK_CALL = 1.5, 3.0
LONGEST_RELEASE = 30.0
LONGEST_SETTLING = 12.0
REPLICA_WAIT_MS = 500
DAYS_KEPT_WITH_NAME, DAYS_KEPT = 400, 7
LONGEST_COMMAND = 300


def script_call(script: str, keys: tuple[bytes, bytes], arguments: Answer) -> Command:
    return "EVAL", script, 2, *keys, json.dumps(arguments)


class Lease:
    def __init__(self, settings: Settings, key: str, tick: int | None, name: str, command: str) -> None:
        self.link = Link(settings)
        self.renew_every = min(2.0, settings.lease / 4)
        self.fence = 0
        self._settings, self._keys = settings, keys_of(settings.prefix, key)
        self._confirmed = -NEVER  # Just before the last request that Redis granted.
        holder = {"host": printable(os.uname().nodename), "pid": os.getpid(), "name": printable(name)}
        self._ask: Answer = {
            "token": os.urandom(12).hex(),
            "holder": json.dumps({**holder, "command": printable(command)[:LONGEST_COMMAND]}),
            "tick": "" if tick is None else str(tick),
            "kind": "now" if settings.now else "plain" if tick is None else "tick",
            "lease_ms": int(settings.lease * 1000),
            "release": settings.release,
            "grace": settings.grace,
            "max_skew": settings.max_skew,
            "keep_ms": int(
                max((DAYS_KEPT_WITH_NAME if name or tick else DAYS_KEPT) * 86400, 2 * settings.lease) * 1000
            ),
        }

    def deadlines(self) -> tuple[float, float]:
        """When the job gets TERM and KILL, unless a renewal succeeds first."""
        if not self._settings.stops_on_loss:
            return NEVER, NEVER
        lease = self._settings.lease
        return self._confirmed + lease - min(6, lease / 4), self._confirmed + lease - self.kill_margin

    @property
    def kill_margin(self) -> float:
        return min(1, self._settings.lease / 8)

    def acquire(self, deadline: float, is_probe: bool = False) -> Answer:
        """Returns Redis's verdict. If that is GRANTED, at least half of the lease is left."""
        settling_ends = NEVER
        while True:
            answer = self.link.insist(lambda: self._try_to_acquire(deadline, is_probe), deadline)
            if answer["verdict"] != "settling":
                return answer
            settling_ends = min(settling_ends, clock() + LONGEST_SETTLING)
            if clock() >= settling_ends or clock() >= deadline:
                raise Unreachable("Redis has only just restarted or failed over, and there is no time to wait for it")
            pause(min(answer["wait"], 0.5))

    def renew(self) -> Answer:
        sent = clock()
        # If the watchdog has died, the guard must be free in time to kill the job.
        deadline = min(sent + QUICK_CALL, self.deadlines()[1])
        answer = self._call_quickly(scripts.RENEW, deadline)
        if answer["verdict"] == RENEWED:
            self._require_replicas(0, deadline)
            self._confirmed = sent
        return answer

    def release(self, outcome: str, exit_code: int) -> None:
        """Outlasts a failover: a lock that stays would cost the next tick, and an unrecorded tick could run again."""
        deadline = clock() + min(self._settings.lease, LONGEST_RELEASE)
        wait = 0.05
        while True:
            try:
                self._call_quickly(scripts.RELEASE, clock() + QUICK_CALL, outcome=outcome, exit_code=exit_code)
                return
            except Unreachable:
                if clock() + wait >= deadline:
                    raise
            pause(wait)
            wait = min(2 * wait, 1.0)

    def run_script(self, script: str, deadline: float = NEVER) -> Answer:
        return self.link.insist(lambda: self._call(script, self._settings.redis_timeout, deadline), deadline)

    def _try_to_acquire(self, deadline: float, is_probe: bool) -> Answer:
        sent = clock()
        answer = self._call(scripts.ACQUIRE, self._settings.redis_timeout, deadline, is_probe=is_probe)
        if answer["verdict"] == "skewed":
            raise GuardError(
                f"this host's clock is {answer['offset']:+.0f} s from Redis's, which is more than CRONLOCK_MAX_SKEW "
                f"({self._settings.max_skew:g} s): set the clock"
            )
        if answer["verdict"] != GRANTED:
            return answer
        self.fence, self._confirmed = answer["fence"], sent
        self._ask.update(fence=answer["fence"], since=answer["since"])
        try:
            self._require_replicas(answer["replicas"], NEVER)
        except Unreachable:
            self.release("", 0)  # Another host may do better with this tick.
            self._ask["token"] = os.urandom(12).hex()
            raise
        try:
            self.link.primaries(answer["is_cluster"], QUICK_ANSWER)
        except RedisTrouble:
            pass  # The other nodes' addresses are a help, not a need.
        if clock() - sent > self._settings.lease / 2:
            raise Unreachable(f"Redis took {clock() - sent:.1f} s to answer, which is too long for the lease")
        return answer

    def _require_replicas(self, connected: int, deadline: float) -> None:
        needed, reached = self._settings.min_replicas, 0
        wait_ms = int(min(REPLICA_WAIT_MS, self._settings.lease * 250))
        try:
            if needed or connected:
                seconds = min(wait_ms / 1000 + QUICK_ANSWER, deadline - clock())
                reached = self.link.ask_same_server(("WAIT", max(needed, 1), wait_ms), seconds)
        except RedisTrouble as error:
            if needed:
                raise Unreachable(str(error)) from error
        if reached < needed:
            raise Unreachable(f"{reached} replicas confirmed the lock, and CRONLOCK_MIN_REPLICAS asks for {needed}")

    def _call_quickly(self, script: str, deadline: float, **more: object) -> Answer:
        return self._call(script, min(QUICK_ANSWER, self._settings.lease / 4), deadline, **more)

    def _call(self, script: str, seconds: float, deadline: float, **more: object) -> Answer:
        call = script_call(script, self._keys, {**self._ask, "clock": time.time(), **more})
        return dict(json.loads(self.link.call(call, seconds, deadline)))
