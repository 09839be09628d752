"""Judges a campaign by its records alone.

Nothing excuses an overlap, of a job or in a group, or a fence that falls. A tick may run again only as an attempt that
its job asked for. It may be missed, or lost if its job catches up, for these causes only:

1. A launch of it may have claimed it and got no further: its own processes were killed or frozen, or Redis failed,
   or its host's link to Redis went down or came back, between its start and its exit.
2. Each launch in its window was cut off from Redis, met the lock in use by another launch (see `_lock_use`), or was
   late and could have no proof (see `_has_proof`).

A launch that the machine starved counts as frozen, and `judge` lists all that was excused for that alone.
"""

import math
from collections import Counter, defaultdict, namedtuple
from dataclasses import replace
from itertools import pairwise

from chaos.records import leave_no_guard

KINDS = (
    *("overlap", "group_overlap", "doubled_tick", "wrong_tick", "fence_fell"),
    *("missed_tick", "lost_tick", "missed_retry", "slow_recovery", "stuck", "guard_error"),
)
CRASHES = ("kill_guard", "kill_watchdog", "kill_guard_and_watchdog", "kill_job", "kill_by_name", "lose_host")
MOST_TICKS_TO_RECOVER = 2
SECONDS_TO_RELEASE = 2
STATUSES_WITHOUT_A_RUN = {"solo": (0,), "cronlock": (200, 201)}
CANNOT_EXECUTE = (126, 127)
# Why a tick did not run. One that had several causes counts under the first.
EXCUSES = ("claimed in vain", "no proof", "Redis out of reach", "lock in use")

Violation = namedtuple("Violation", "kind text")
# `excuses` counts ticks by the kind of violation that they would have been, and their cause.
Verdict = namedtuple("Verdict", "violations excused_by_starvation excuses recoveries")


def judge(launches, outages, setbacks, tick_seconds):
    strict = Checker(launches, outages, tick_seconds, setbacks)
    suspected = strict.violations()
    lenient = Checker([_frozen_if_starved(launch) for launch in launches], outages, tick_seconds, setbacks)
    confirmed = lenient.violations()
    excused = [violation for violation in suspected if violation not in confirmed]
    return Verdict(confirmed, excused, strict.excuses, [ticks for _, ticks in lenient.recoveries()])


def _frozen_if_starved(launch):
    return replace(launch, struck={**launch.struck, "starvation": launch.began}) if launch.starved_for else launch


def grouped(launches, key):
    groups = defaultdict(list)
    for launch in launches:
        groups[key(launch)].append(launch)
    return list(groups.values())


def in_order_of_running(launches):
    return sorted((launch for launch in launches if launch.run), key=lambda launch: launch.run.start)


class Checker:
    def __init__(self, launches, outages, tick_seconds, setbacks=()):
        self.excuses = Counter()
        self._outages, self._tick_seconds, self._setbacks = outages, tick_seconds, setbacks
        self._locks = grouped(launches, lambda launch: launch.lock)
        self._groups = grouped([launch for launch in launches if launch.group], lambda launch: launch.group)

    def violations(self):
        self.excuses.clear()
        checks = (self._overlaps, self._fences, self._doubled_ticks, self._missed_ticks, self._retries, self._failures)
        found = [violation for launches in self._locks for check in checks for violation in check(launches)]
        found += [violation for launches in self._groups for violation in self._group_overlaps(launches)]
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
        for launch in _intruders(launches, lambda run: run.found_lock_taken):
            yield Violation("overlap", f"{launch} started while an earlier run was alive")

    def _group_overlaps(self, launches):
        for launch in _intruders(launches, lambda run: run.found_group_taken):
            yield Violation("group_overlap", f"{launch} started while a member of {launch.group} was running")

    def _fences(self, launches):
        for earlier, later in pairwise(in_order_of_running(launches)):
            if later.is_fleet and later.run.fence <= earlier.run.fence:
                yield Violation("fence_fell", f"{later} got fence {later.run.fence} after {earlier.run.fence}")

    def _doubled_ticks(self, launches):
        for rivals in _by_tick(launches):
            ran = in_order_of_running(rivals)
            for earlier, later in pairwise(ran):
                if not self._is_rerun_asked_for(earlier, later):
                    yield Violation("doubled_tick", f"{later} ran tick {later.tick}, as {earlier} had")
            for launch in ran:
                if _claims_ticks(launch) and launch.run.told_tick != launch.tick:
                    yield Violation("wrong_tick", f"{launch} was told {launch.run.told_tick}, not {launch.tick}")
                elif not launch.is_in_window:
                    yield Violation("wrong_tick", f"{launch} ran {launch.after_tick} s after its tick")

    def _is_rerun_asked_for(self, earlier, later):
        """A run that ended counts as lost too, if a fault may have kept its guard from saying so."""
        may_be_lost = earlier.run.end is None or earlier.struck or self._outages_of(earlier)
        return later.job.rerun_if_lost and may_be_lost and later.runs[0].attempt > earlier.run.attempt

    def _retries(self, launches):
        for launch in in_order_of_running(launches):
            retries = len(launch.earlier_runs)
            are_in_order = all(
                (earlier.has_failed or earlier.end is None or launch.struck) and later.attempt == earlier.attempt + 1
                for earlier, later in pairwise(launch.runs)
            )
            is_undisturbed = not launch.struck and not self._outages_of(launch)
            if retries > launch.job.retries or not are_in_order:
                yield Violation("doubled_tick", f"{launch} made an attempt that its job did not ask for")
            elif launch.run.has_failed and retries < launch.job.retries and is_undisturbed:
                yield Violation("missed_retry", f"{launch} failed, and gave up after {retries} retries")

    def _missed_ticks(self, launches):
        uses = [(launch, *use) for launch in launches if (use := self._lock_use(launch))]
        for rivals in _by_tick(launches):
            ran = in_order_of_running(rivals)
            if ran and not _is_owed_a_rerun(ran):
                continue
            chances = [launch for launch in rivals if launch.is_in_window and not launch.run]
            if ran:
                chances = [launch for launch in chances if launch.began > ran[0].gone]
            kind = "lost_tick" if rivals[0].job.catch_up else "missed_tick"
            excuses = [self._excuse_of(launch, launches, uses) for launch in chances]
            if None in excuses and "claimed in vain" not in excuses:
                free = chances[excuses.index(None)]
                yield Violation(kind, f"nothing kept {free} from running tick {free.tick}")
            elif excuses:
                self.excuses[kind, next(cause for cause in EXCUSES if cause in excuses)] += 1

    def _excuse_of(self, launch, launches, uses):
        if self._may_have_claimed_in_vain(launch):
            return "claimed in vain"
        if self._outages_of(launch):
            return "Redis out of reach"
        if _met_lock_in_use(launch, uses):
            return "lock in use"
        return None if self._has_proof(launch, launches) else "no proof"

    def _failures(self, launches):
        for launch in launches:
            is_explained = launch.run or launch.struck or self._had_cause_not_to_run(launch)
            if launch.gone == math.inf:
                yield Violation("stuck", f"{launch} never ended")
            elif "Traceback" in launch.output or launch.status in CANNOT_EXECUTE or not is_explained:
                yield Violation("guard_error", f"{launch} exited {launch.status}: {launch.output.strip()}")

    def _had_cause_not_to_run(self, launch):
        if launch.status in STATUSES_WITHOUT_A_RUN[launch.job.guard]:
            return True
        if launch.job.is_gated and launch.status == 0:  # Nothing was due.
            return True
        # It may have lost its lease while it waited for its group.
        return bool(launch.group and self._outages_of(launch))

    def _outages_of(self, launch):
        met = (each for each in self._outages if each.start <= launch.gone and launch.began <= each.end)
        return [each for each in met if launch.is_fleet and each.host in (None, launch.host)]

    def _may_have_claimed_in_vain(self, launch):
        outages = self._outages_of(launch)
        if launch.struck:
            return True
        if any(outage.is_total and _spans(outage, launch) for outage in outages):
            return False
        return any(outage.host is None or not _spans(outage, launch) for outage in outages)

    def _has_proof(self, launch, launches):
        """After Redis has lost its proof, that surely begins again with the job's next run, on some launch's clock."""
        if not launch.after_tick:
            return True
        if launch.has_wrong_clock:  # Its tick may be older than what is remembered.
            return False
        for loss in self._outages:
            if not (launch.is_fleet and loss.ends_proof and loss.start <= launch.gone):
                continue
            begun = min((each.run.start for each in launches if each.run and each.began > loss.end), default=math.inf)
            meanwhile = [each for each in launches if each.gone >= loss.start and each.began <= begun]
            if any(each.tick >= launch.tick for each in meanwhile):
                return False
        return True

    def _lock_use(self, launch):
        """From when until when a launch can rightly have kept others out, or None."""
        if not self._may_have_claimed_in_vain(launch):
            if not launch.run:
                return None
            return launch.began, min(launch.gone, (launch.run.end or math.inf) + SECONDS_TO_RELEASE)
        lease = launch.job.lease_ticks * self._tick_seconds if launch.is_fleet else 0
        # A request that its sender gave up on can still arrive when the outage ends.
        unheard_until = [outage.end for outage in self._outages_of(launch)]
        cannot_release = "lose_host" in launch.struck or leave_no_guard(launch.struck)
        if unheard_until or not launch.run or cannot_release:
            lease_end = max([launch.gone, *unheard_until]) + lease
            for setback in self._setbacks:
                if launch.is_fleet and launch.began <= setback.at <= lease_end:
                    lease_end += setback.seconds
            return launch.began, lease_end
        return launch.began, launch.gone

    def _is_like_a_per_minute_job(self, launch):
        if launch.job.is_gated:
            return False
        if launch.is_fleet:
            return launch.job.lease_ticks == 1
        # solo's 5 s from TERM to KILL do not shrink with the tick, and a frozen guard keeps its port.
        return "ignores_term" not in launch.job.traits and "freeze_guard" not in launch.struck

    def _ticks_to_recover(self, crashed, at, launches):
        """None if Redis failed or its clock went back meanwhile, or if the campaign ended too soon to tell."""
        later = [launch for launch in in_order_of_running(launches) if launch.run.start > crashed.run.start]
        until, due = (later[0].run.start, later[0].due) if later else (math.inf, math.inf)
        if crashed.is_fleet and any(not each.host and each.start < until and at < each.end for each in self._outages):
            return None
        if crashed.is_fleet and any(crashed.began <= setback.at <= until for setback in self._setbacks):
            return None
        done = {launch.tick for launch in launches if launch.is_fleet and launch.run and launch.run.start < until}
        passed = {
            launch.due
            for launch in launches
            if at < launch.due < due and launch.began < until
            if launch.tick not in done and not launch.struck and not self._outages_of(launch)
        }
        return len(passed) + 1 if later or len(passed) >= MOST_TICKS_TO_RECOVER else None


def _by_tick(launches):
    # Unless it is gated, solo knows no ticks, so each of its launches is to run.
    return grouped(launches, lambda launch: launch.tick if _claims_ticks(launch) else launch.number)


def _claims_ticks(launch):
    return launch.is_fleet or launch.job.is_gated


def _intruders(launches, found_taken):
    """The launches with an attempt that started while an earlier one was alive, by the log or by the flock."""
    busy_until = -math.inf
    attempts = [(run, launch) for launch in launches for run in launch.runs]
    for run, launch in sorted(attempts, key=lambda attempt: attempt[0].start):
        if found_taken(run) or run.start < busy_until:
            yield launch
        busy_until = max(busy_until, run.end or -math.inf)


def _is_owed_a_rerun(ran):
    """Other faults may leave the guard time to report, and a tick that is lost too often has failed."""
    if len(ran) != 1 or not ran[0].job.rerun_if_lost:
        return False
    return ran[0].run.end is None and ran[0].run.attempt == 1 and list(ran[0].struck) == ["lose_host"]


def _spans(outage, launch):
    return outage.start <= launch.began and launch.gone <= outage.end


def _met_lock_in_use(launch, uses):
    return any(user is not launch and start <= launch.gone and launch.began <= end for user, start, end in uses)
