"""Judges a campaign by its records alone.

Nothing excuses an overlap, a doubled tick or a fence that falls. A tick may be missed for these causes only:

1. A launch of it may have claimed it and got no further: its own processes were killed or frozen, or Redis failed,
   or its host's link to Redis went down or came back, between its start and its exit.
2. Each launch of it was cut off from Redis, or met the lock in use by another launch (see `_lock_use`).
"""

import math
from collections import defaultdict, namedtuple
from itertools import pairwise

KINDS = ("overlap", "doubled_tick", "wrong_tick", "fence_fell", "missed_tick", "slow_recovery", "stuck", "guard_error")
CRASHES = ("kill_guard", "kill_watchdog", "kill_guard_and_watchdog", "kill_job", "kill_by_name", "lose_host")
# After these, no process is left to release the lease.
CRASHES_WITHOUT_RELEASE = ("kill_guard_and_watchdog", "lose_host")
MOST_TICKS_TO_RECOVER = 2
SECONDS_TO_RELEASE = 2
STATUSES_WITHOUT_A_RUN = {"solo": (0,), "cronlock": (200, 201)}

Violation = namedtuple("Violation", "kind text")


def grouped(launches, key):
    groups = defaultdict(list)
    for launch in launches:
        groups[key(launch)].append(launch)
    return list(groups.values())


def in_order_of_running(launches):
    return sorted((launch for launch in launches if launch.run), key=lambda launch: launch.run.start)


class Checker:
    def __init__(self, launches, outages, tick_seconds):
        self._outages, self._tick_seconds = outages, tick_seconds
        self._locks = grouped(launches, lambda launch: launch.lock)

    def violations(self):
        checks = (self._overlaps, self._fences, self._ticks, self._failures)
        found = [violation for launches in self._locks for check in checks for violation in check(launches)]
        for launch, ticks in self.recoveries():
            if ticks > MOST_TICKS_TO_RECOVER:
                found.append(Violation("slow_recovery", f"{launch} crashed, and {ticks - 1} ticks passed with no run"))
        return found

    def recoveries(self):
        """Each crashed run of a job whose lease is one tick, and on which tick after the crash the job ran again."""
        for launches in self._locks:
            for launch in in_order_of_running(launches):
                crashes = [at for kind, at in launch.struck.items() if kind in CRASHES]
                is_measured = crashes and launch.run.end is None and self._is_like_a_per_minute_job(launch)
                if is_measured and (ticks := self._ticks_to_recover(launch, min(crashes), launches)):
                    yield launch, ticks

    def _overlaps(self, launches):
        busy_until = -math.inf
        for launch in in_order_of_running(launches):
            if launch.run.found_lock_taken or launch.run.start < busy_until:
                yield Violation("overlap", f"{launch} started while an earlier run was alive")
            busy_until = max(busy_until, launch.run.end or -math.inf)

    def _fences(self, launches):
        for earlier, later in pairwise(in_order_of_running(launches)):
            if later.is_fleet and later.run.fence <= earlier.run.fence:
                yield Violation("fence_fell", f"{later} got fence {later.run.fence} after {earlier.run.fence}")

    def _ticks(self, launches):
        uses = [(launch, *use) for launch in launches if (use := self._lock_use(launch))]
        # solo knows no ticks, so each of its launches is to run.
        for rivals in grouped(launches, lambda launch: launch.tick if launch.is_fleet else launch.number):
            ran = in_order_of_running(rivals)
            for launch in ran[1:]:
                yield Violation("doubled_tick", f"{launch} ran tick {launch.tick}, as {ran[0]} had")
            for launch in ran:
                if launch.is_fleet and launch.run.told_tick != launch.tick:
                    yield Violation("wrong_tick", f"{launch} was told {launch.run.told_tick}, not {launch.tick}")
            if not ran and not any(map(self._may_have_claimed_in_vain, rivals)):
                free = [each for each in rivals if not self._outages_of(each) and not _met_lock_in_use(each, uses)]
                if free:
                    yield Violation("missed_tick", f"nothing kept {free[0]} from running tick {free[0].tick}")

    def _failures(self, launches):
        for launch in launches:
            is_explained = launch.run or launch.struck or launch.status in STATUSES_WITHOUT_A_RUN[launch.job.guard]
            if launch.gone == math.inf:
                yield Violation("stuck", f"{launch} never ended")
            elif "Traceback" in launch.output or not is_explained:
                yield Violation("guard_error", f"{launch} exited {launch.status}: {launch.output.strip()}")

    def _outages_of(self, launch):
        met = (each for each in self._outages if each.start <= launch.gone and launch.began <= each.end)
        return [each for each in met if launch.is_fleet and each.host in (None, launch.host)]

    def _may_have_claimed_in_vain(self, launch):
        return bool(launch.struck) or any(
            outage.host is None or launch.began < outage.start or outage.end < launch.gone
            for outage in self._outages_of(launch)
        )

    def _lock_use(self, launch):
        """From when until when a launch can rightly have kept others out, or None."""
        if not self._may_have_claimed_in_vain(launch):
            if not launch.run:
                return None
            return launch.began, min(launch.gone, (launch.run.end or math.inf) + SECONDS_TO_RELEASE)
        lease = launch.job.lease_ticks * self._tick_seconds if launch.is_fleet else 0
        # A request that its sender gave up on can still arrive when the outage ends.
        unheard_until = [outage.end for outage in self._outages_of(launch)]
        if unheard_until or not launch.run or any(kind in launch.struck for kind in CRASHES_WITHOUT_RELEASE):
            return launch.began, max([launch.gone, *unheard_until]) + lease
        return launch.began, launch.gone

    def _is_like_a_per_minute_job(self, launch):
        if launch.is_fleet:
            return launch.job.lease_ticks == 1
        # solo's 5 s from TERM to KILL do not shrink with the tick, and a frozen guard keeps its port.
        return "ignores_term" not in launch.job.traits and "freeze_guard" not in launch.struck

    def _ticks_to_recover(self, crashed, at, launches):
        """None if Redis failed meanwhile, or if the campaign ended before there was an answer."""
        later = [launch for launch in in_order_of_running(launches) if launch.run.start > crashed.run.start]
        until, due = (later[0].run.start, later[0].due) if later else (math.inf, math.inf)
        if crashed.is_fleet and any(not each.host and each.start < until and at < each.end for each in self._outages):
            return None
        done = {launch.tick for launch in launches if launch.is_fleet and launch.run and launch.run.start < until}
        passed = {
            launch.due
            for launch in launches
            if at < launch.due < due and launch.began < until
            if launch.tick not in done and not launch.struck and not self._outages_of(launch)
        }
        return len(passed) + 1 if later or len(passed) >= MOST_TICKS_TO_RECOVER else None


def _met_lock_in_use(launch, uses):
    return any(user is not launch and start <= launch.gone and launch.began <= end for user, start, end in uses)
