"""Holds launches back while the machine is behind, as guards that are starved of processor time lose their leases."""

import math
import threading
import time
from collections import deque
from contextlib import contextmanager
from pathlib import Path

from chaos.records import now

MOST_STARTING = 3  # Enough for hosts to race for a job.
LOOK_EVERY = 0.03
MEASURE_EVERY = 0.25
# A holder that renews on time has half of its lease to spare, and the measuring misses a little.
STARVING_SHARE_OF_LEASE = 1 / 3
LEASES_OF_CAUTION = 2


class Pace:
    def __init__(self, lease_seconds):
        self._lease_seconds = lease_seconds
        self._door = threading.Lock()
        self._processes = {}  # Of each launch that is alive.
        self._cautious_until = -math.inf

    @contextmanager
    def admitting(self):
        """Waits until few launches want a processor. Yields a function to be given the new one and its process."""
        with self._door:
            while self._count_busy() >= (1 if now() < self._cautious_until else MOST_STARTING):
                time.sleep(LOOK_EVERY)
            yield self._processes.__setitem__

    def wait_until_caught_up(self):
        """The campaign's clock stands still meanwhile."""
        while self._door.locked():
            time.sleep(LOOK_EVERY)

    def watch_for_starvation(self, redis_pids, is_over):
        """Marks each launch that the machine has starved, and lets only one start at a time after that."""
        redis, launches = Waits(self._lease_seconds), {}
        while not is_over.wait(MEASURE_EVERY):
            waited_by_redis = redis.measure(redis_pids())
            alive = self._alive()
            launches = {launch: launches.get(launch) or Waits(self._lease_seconds) for launch in alive}
            for launch, waits in launches.items():
                waited = max(waits.measure(family_of(alive[launch].pid)), waited_by_redis if launch.is_fleet else 0)
                if waited >= STARVING_SHARE_OF_LEASE * self._lease_seconds:
                    launch.starved_for = max(launch.starved_for, waited)
                    self._cautious_until = now() + LEASES_OF_CAUTION * self._lease_seconds

    def _alive(self):
        return {launch: process for launch, process in self._processes.copy().items() if launch.gone == math.inf}

    def _count_busy(self):
        self._processes = self._alive()
        families = [family_of(process.pid) for process in self._processes.values()]
        return sum(any(map(_is_busy, family)) for family in families)


class Waits:
    """How long some processes have lately waited for a processor, by the kernel's count."""

    def __init__(self, window_seconds):
        self._window_seconds = window_seconds
        self._totals, self._recent = {}, deque()

    def measure(self, pids):
        """The longest that any one of them has waited within the window."""
        for pid in pids:
            if schedstat := _read(pid, "schedstat"):
                total = int(schedstat.split()[1]) / 1e9
                self._recent.append((now(), pid, total - self._totals.get(pid, 0)))
                self._totals[pid] = total
        while self._recent and self._recent[0][0] < now() - self._window_seconds:
            self._recent.popleft()
        waited = dict.fromkeys(self._totals, 0)
        for _, pid, seconds in self._recent:
            waited[pid] += seconds
        return max(waited.values(), default=0)


def family_of(pid):
    yield pid
    for child in _read(pid, f"task/{pid}/children").split():
        yield from family_of(int(child))


def _is_busy(pid):
    """Whether it is running or waits for a processor."""
    return _read(pid, "stat").rpartition(") ")[2].startswith(("R", "D"))


def _read(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes().decode(errors="replace")
    except OSError:  # It has just ended.
        return ""
