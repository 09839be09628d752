"""Judges a campaign by its records alone.

Nothing excuses an overlap, of a job or in a group, or a fence that falls. A tick may run again only if its job or a
person asked for that. A day may have a second run only if Redis lost the first, and the second's host did not have the
first's tick. A tick may be missed, or lost if its job catches up, for these causes only:

1. A launch of it may have claimed it and got no further: its own processes were killed or frozen, or Redis failed,
   or its host's link to Redis went down or came back, between its start and its exit. The ledger must then show the
   tick as one that started or may have. An orderly reboot is no such cause.
2. Each launch in its window was struck or cut off from Redis, met the lock in use by another launch (see `_lock_use`),
   was superseded or paused, came before its leader's success, was on a host that is newer than the tick, or could
   have no proof (see `_has_proof`).

Nothing starts by itself while its fleet is paused, or before its leader has succeeded. A backfill leaves no gap.

Each ledger that a host showed must agree with the jobs' own logs (see `_fitting_outcomes`).

A launch that the machine starved counts as frozen, and `judge` lists all that was excused for that alone.
"""

import math
from collections import Counter, defaultdict, namedtuple
from dataclasses import replace
from itertools import pairwise

from chaos.records import LATEST_IN_MINUTE, leave_no_guard

KINDS = (
    *("overlap", "group_overlap", "doubled_tick", "doubled_period", "wrong_tick", "fence_fell", "wrong_ledger"),
    *("ran_while_paused", "ran_too_soon", "unfilled_tick"),
    *("missed_tick", "lost_tick", "missed_retry", "slow_recovery", "stuck", "guard_error"),
)
CRASHES = ("kill_guard", "kill_watchdog", "kill_guard_and_watchdog", "kill_job", "kill_by_name", "lose_host")
MOST_TICKS_TO_RECOVER = 2
SECONDS_TO_RELEASE = 2
STATUSES_WITHOUT_A_RUN = {"solo": (0,), "cronlock": (200, 201)}
CANNOT_EXECUTE = (126, 127)
# Why a tick did not run. One that had several causes counts under the first.
EXCUSES = (
    *("superseded", "claimed in vain", "paused", "its leader", "no proof"),
    *("Redis out of reach", "struck", "lock in use", "new host"),
)
SECONDS_TO_START = 1.5  # Until then, a guard may be between its claim and its first look at signals.
SECONDS_TO_BE_MISSED = 300
WIDEST_DAY = 36 * 3600  # Ticks of one date, in two zones, are less far apart.
CUT_SHORT = {"lost", "stopped", "failed"}
ABSENT = "absent"  # The ledger lacks the tick.

Violation = namedtuple("Violation", "kind text")
# `excuses` counts ticks by the kind of violation that they would have been, and their cause.
# `compared` counts the entries of ledgers that were held to the logs, by their outcome.
Verdict = namedtuple("Verdict", "violations excused_by_starvation excuses recoveries compared")


def judge(launches, outages, setbacks, tick_seconds, readings=(), wipes=(), pauses=()):
    strict = Checker(launches, outages, tick_seconds, setbacks, readings, wipes, pauses)
    suspected = strict.violations()
    lenient = Checker(list(map(_frozen_if_starved, launches)), outages, tick_seconds, setbacks, readings, wipes, pauses)
    confirmed = lenient.violations()
    excused = [violation for violation in suspected if violation not in confirmed]
    return Verdict(confirmed, excused, strict.excuses, [ticks for _, ticks in lenient.recoveries()], strict.compared)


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
    def __init__(self, launches, outages, tick_seconds, setbacks=(), readings=(), wipes=(), pauses=()):
        self.excuses, self.compared = Counter(), Counter()
        self._wipes, self._pauses = wipes, pauses
        self._readings = {each[0].lock: each for each in grouped(readings, lambda reading: reading.lock)}
        self._met_outages, self._doubts = {}, {}
        self._outages, self._tick_seconds, self._setbacks = outages, tick_seconds, setbacks
        self._locks = grouped(launches, lambda launch: launch.lock)
        self._launches_of = {launches[0].lock: launches for launches in self._locks}
        self._groups = grouped([launch for launch in launches if launch.group], lambda launch: launch.group)

    def violations(self):
        self.excuses.clear()
        self.compared.clear()
        checks = (self._overlaps, self._fences, self._doubled_ticks, self._doubled_periods, self._missed_ticks)
        checks += (self._retries, self._failures, self._ledgers, self._forbidden_runs)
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
                if not self._is_rerun_asked_for(earlier, later) and not self._may_be_named(earlier, later, launches):
                    yield Violation("doubled_tick", f"{later} ran tick {later.tick}, as {earlier} had")
            for launch in ran:
                if _claims_ticks(launch) and launch.run.told_tick != launch.tick:
                    yield Violation("wrong_tick", f"{launch} was told {launch.run.told_tick}, not {launch.tick}")
                elif not launch.is_in_window:
                    yield Violation("wrong_tick", f"{launch} ran {launch.after_tick} s after its tick")

    def _may_be_named(self, earlier, later, launches):
        """Whether cronctl may start a tick that has started before."""
        if not later.is_named:
            # Cron's launch of a plain solo job looks for no claim.
            return not _claims_ticks(later)
        is_again_asked = "--again" in later.command
        has_failed = earlier.run.end is None or earlier.run.has_failed or self._is_disturbed(earlier)
        is_seen_as_failed = "--failed" in later.command and (has_failed or self._is_forgotten(earlier, later.gone))
        return (
            is_again_asked or is_seen_as_failed or self._is_wrongly_vouched_for(earlier, launches, self._losses(later))
        )

    def _forbidden_runs(self, launches):
        for launch in in_order_of_running(launches):
            if not launch.is_named and any(self._holds_back(pause, launch) for pause in self._pauses_of(launch.job)):
                yield Violation("ran_while_paused", f"{launch} started while its fleet was paused")
            is_led = launch.job.after and "--again" not in launch.command
            if is_led and not any(_has_succeeded(each, launch.runs[0].start) for each in self._leaders_of(launch)):
                yield Violation("ran_too_soon", f"{launch} started before {launch.job.after} had succeeded")

    def _pauses_of(self, job):
        return [pause for pause in self._pauses if pause.name == job.name]

    def _holds_back(self, pause, launch):
        """A host that has yet to hear of a pause cannot know of it once Redis has forgotten it."""
        if any(loss.start <= launch.gone and pause.start <= loss.end for loss in self._proof_losses()):
            return False
        since = pause.sure_from
        if launch.began <= since:  # It may have had its answer, and be about to start the job.
            since = math.inf if self._is_disturbed(launch) else since + SECONDS_TO_START
        return any(since < run.start < pause.sure_until for run in launch.runs)

    def _may_be_paused(self, launch, launches):
        """After a loss, a host may remember a pause and not its end, until one that knows better has spoken."""
        for pause in self._pauses_of(launch.job):
            if pause.start > launch.gone:
                continue
            losses = [
                loss.end for loss in self._proof_losses() if pause.start <= loss.end and loss.start <= launch.gone
            ]
            has_run_since = (
                each.run and not each.is_named and max(losses) < each.began < launch.began for each in launches
            )
            if launch.began <= pause.end or (losses and not any(has_run_since)):
                return True
        return False

    def _leaders_of(self, launch):
        """The launches for its leader's tick. Both jobs have one schedule."""
        lock = replace(launch.job, name=launch.job.after).lock_on(launch.disk)
        return [each for each in self._launches_of.get(lock, ()) if each.tick == launch.tick]

    def _may_wait_for_leader(self, launch):
        leaders = [each for each in self._leaders_of(launch) if each.began <= launch.gone]
        ran = in_order_of_running(leaders)
        is_sure = ran and _has_succeeded(ran[-1], launch.began) and all(each.gone < launch.began for each in ran)
        if not is_sure or any(map(self._is_disturbed, leaders)):
            return True
        return any(loss.start <= launch.gone and ran[-1].began <= loss.end for loss in self._losses(launch))

    def _doubled_periods(self, launches):
        for ran in grouped([launch for launch in in_order_of_running(launches) if launch.day], lambda each: each.day):
            for earlier, later in pairwise(ran):
                if "--again" in later.command or any(each.tick == later.tick for each in ran[: ran.index(later)]):
                    continue
                if later.is_fleet and earlier.tick not in later.known_ticks and self._is_forgotten(earlier, later.gone):
                    self.excuses["doubled_period", "data lost"] += 1
                else:
                    yield Violation("doubled_period", f"{later} ran on {later.day}, as {earlier} had")

    def _is_forgotten(self, launch, until):
        return any(loss.ends_proof and launch.began <= loss.end and loss.start <= until for loss in self._outages)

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
            is_undisturbed = not (launch.struck or self._outages_of(launch) or self._may_be_paused(launch, launches))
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
            by_cron = [launch for launch in chances if not launch.is_named]
            excuses = [self._excuse_of(launch, launches, uses) for launch in by_cron]
            free = [launch for launch, excuse in zip(by_cron, excuses, strict=True) if excuse is None]
            if by_cron and self._was_claimed_in_vain(
                rivals, chances, min((launch.gone for launch in free), default=math.inf)
            ):
                self.excuses[kind, "claimed in vain"] += 1
            elif free:
                yield Violation(kind, f"nothing kept {free[0]} from running tick {free[0].tick}")
            elif excuses:
                self.excuses[kind, next(cause for cause in EXCUSES if cause in excuses)] += 1

    def _was_claimed_in_vain(self, rivals, chances, by):
        """Whether one may have claimed it by then, and the first ledger to show the tick afterwards did not hide it."""
        if not any(self._may_have_claimed_in_vain(launch) and launch.began <= by for launch in chances):
            return False
        tick, ended = rivals[0].tick, max(launch.gone for launch in rivals if launch.is_in_window)
        later = (each.outcomes.get(tick) for each in self._readings.get(rivals[0].lock, ()) if each.began > ended)
        return next(filter(None, later), "unknown") in (*CUT_SHORT, "unknown", "running", "waiting")

    def _excuse_of(self, launch, launches, uses):
        if self._is_superseded(launch, launches):
            return "superseded"
        if self._may_be_paused(launch, launches):
            return "paused"
        if launch.job.after and self._may_wait_for_leader(launch):
            return "its leader"
        if launch.struck:
            return "struck"
        if self._outages_of(launch):
            return "Redis out of reach"
        if _met_lock_in_use(launch, uses) or _is_overtaken(launch, launches):
            return "lock in use"
        if launch.is_before_host:
            return "new host"
        return None if self._has_proof(launch, launches) else "no proof"

    def _is_superseded(self, launch, launches):
        """Whether another tick of its day has started or may have. The same tick can be of two days, in two zones."""
        if not launch.day:
            return False
        # A backfill can run a tick that cron never came by on its host, and that has no day on record.
        undated = {each.tick for each in launches if each.run and not each.day}
        rivals = {each.tick for each in launches if each.day == launch.day}
        rivals |= {tick for tick in undated if abs(tick - launch.tick) < WIDEST_DAY}
        rivals.discard(launch.tick)
        if any(each.tick in rivals and each.began <= launch.gone and self._may_have_started(each) for each in launches):
            return True
        is_edited = launch.is_fleet and launch.is_edited
        return is_edited and self._is_in_doubt(launch.tick - WIDEST_DAY, launch.gone, launches, self._proof_losses())

    def _may_have_started(self, launch):
        return bool(launch.run) or self._may_have_claimed_in_vain(launch)

    def _ledgers(self, launches):
        by_tick = {rivals[0].tick: rivals for rivals in grouped(launches, lambda launch: launch.tick)}
        for reading in self._readings.get(launches[0].lock, ()):
            # Plain solo's present run is given its tick by its age, which is real while the ticks are not.
            if any(
                each.began <= reading.ended and reading.began <= each.gone and not _claims_ticks(each)
                for each in launches
            ):
                continue
            for tick in sorted({*reading.outcomes, *by_tick}):
                rivals = [launch for launch in by_tick.get(tick, ()) if launch.began <= reading.ended]
                is_changing = any(launch.gone >= reading.began for launch in rivals)
                if is_changing or not reading.oldest <= tick <= reading.clock:
                    continue
                shown = reading.outcomes.get(tick, ABSENT)
                self.compared[shown] += shown != ABSENT
                if shown not in self._fitting_outcomes(reading, tick, rivals, launches):
                    runs = " and ".join(map(str, in_order_of_running(rivals))) or "no launch"
                    text = f"to {reading.disk}, tick {tick} of {reading.job.name} is {shown}, and {runs} ran it"
                    yield Violation("wrong_ledger", text)
                if shown in ("missed", "paused", "blocked") and _was_to_be_filled(reading, tick):
                    yield Violation("unfilled_tick", f"a backfill on {reading.disk} left {tick} of {reading.job.name}")

    def _fitting_outcomes(self, reading, tick, rivals, launches):
        """Yield all that a ledger may say of a tick, given the launches for it."""
        ran = in_order_of_running(rivals)
        for launch in ran:
            # Which run was the last is known by the clocks, and those may be wrong.
            if launch is ran[-1] or any(each.has_wrong_clock or self._is_disturbed(each) for each in ran):
                yield from self._outcomes_of_run(launch)
        if not ran:
            yield from self._outcomes_without_run(reading, tick, rivals, launches)
        for launch in rivals:
            if not launch.run and self._may_have_claimed_in_vain(launch):
                yield from (*CUT_SHORT, "unknown")
            if self._is_disturbed(launch) and launch.is_fleet and self._lock_use(launch)[1] >= reading.began:
                yield from ("running", "waiting")
            if not ran and not self._has_proof(launch, launches):
                yield "unknown"
        yield from self._outcomes_after_a_loss(reading, tick, ran, launches)
        # On faked clocks, a host can believe in a restart after a later tick, and so in a loss.
        later = (each for each in launches if each.tick > tick and each.disk == reading.disk and each.is_fleet)
        if not ran and any(each.gone < reading.began and self._is_redis_newer_than_tick(each) for each in later):
            yield "unknown"

    def _outcomes_of_run(self, launch):
        if launch.run.end is not None:
            yield "failed" if launch.run.has_failed else "ran"
        if launch.struck or self._outages_of(launch):
            yield from CUT_SHORT
            if launch.job.rerun_if_lost:
                yield "waiting"

    def _outcomes_without_run(self, reading, tick, rivals, launches):
        job = reading.job
        yield from ("missed", "skipped")
        if job.after:
            yield "blocked"
        for pause in self._pauses_of(job):
            is_remembered = any(
                pause.start <= loss.end and loss.start <= reading.ended for loss in self._proof_losses()
            )
            if pause.clock - job.catch_up - SECONDS_TO_BE_MISSED <= tick and (
                tick <= pause.clock_at_end or is_remembered
            ):
                yield "paused"
        if any(self._may_be_paused(launch, launches) for launch in rivals):
            yield "paused"
        if reading.clock < tick + job.catch_up + SECONDS_TO_BE_MISSED:
            yield "waiting"
        # A fleet's ledger goes by the latest edit, and a host that has yet to get that has other ticks.
        if all(launch.is_before_host or launch.is_named or (launch.is_fleet and job.is_daily) for launch in rivals):
            yield ABSENT
        if not job.is_daily:
            return
        near = (each for each in launches if 0 < abs(each.tick - tick) < WIDEST_DAY and each.began <= reading.ended)
        own_times = {launch.times for launch in rivals}
        if any(own_times != {each.times} and self._may_have_started(each) for each in near):
            yield "superseded"
        if any(self._is_superseded(launch, launches) for launch in rivals):
            yield "superseded"

    def _outcomes_after_a_loss(self, reading, tick, ran, launches):
        wipes = [wipe for wipe in self._wipes if wipe.disk == reading.disk and wipe.start <= reading.ended]
        is_fleet = reading.job.guard == "cronlock"
        losses = self._proof_losses() if is_fleet else wipes
        if not self._is_in_doubt(tick, reading.ended, launches, losses):
            return
        # What a host knows first-hand outlasts a Redis that forgot.
        own = [launch for launch in ran[-1:] if launch.disk == reading.disk and not launch.struck]
        if is_fleet and own and not any(wipe.end >= own[0].began for wipe in wipes):
            return
        yield "unknown"
        if reading.job.is_daily or tick < reading.has_job_since:  # The schedule that had it may be forgotten too.
            yield ABSENT
        if ran and reading.job.is_daily:
            yield "superseded"
        for launch in ran:
            yield from self._outcomes_of_run(launch)
            if is_fleet:  # A snapshot may have its start, and not its end.
                yield "lost"
        if ran and self._is_wrongly_vouched_for(ran[-1], launches, losses):
            yield from self._outcomes_without_run(reading, tick, ran, launches)

    def _is_wrongly_vouched_for(self, launch, launches, losses):
        """Records begin again by the clock of whoever comes first, and here that is not held to Redis's."""
        lost_at = min((loss.start for loss in losses if loss.end >= launch.began), default=math.inf)
        return any(each.clock < launch.tick and each.gone >= lost_at for each in launches)

    def _losses(self, launch):
        """Those that can have taken the record of it."""
        return self._proof_losses() if launch.is_fleet else [wipe for wipe in self._wipes if wipe.disk == launch.disk]

    def _failures(self, launches):
        for launch in launches:
            is_explained = launch.run or launch.struck or self._had_cause_not_to_run(launch)
            if launch.gone == math.inf:
                yield Violation("stuck", f"{launch} never ended")
            elif "Traceback" in launch.output or launch.status in CANNOT_EXECUTE or not is_explained:
                yield Violation("guard_error", f"{launch} exited {launch.status}: {launch.output.strip()}")

    def _had_cause_not_to_run(self, launch):
        if launch.is_named or (launch.status == 0 and self._pauses_of(launch.job)):
            return True
        if launch.status in STATUSES_WITHOUT_A_RUN[launch.job.guard]:
            return True
        if launch.job.is_gated and launch.status == 0:  # Nothing was due.
            return True
        # It may have lost its lease while it waited for its group.
        return bool(launch.group and self._outages_of(launch))

    def _outages_of(self, launch):
        if launch not in self._met_outages:
            met = (each for each in self._outages if each.start <= launch.gone and launch.began <= each.end)
            self._met_outages[launch] = [each for each in met if launch.is_fleet and each.host in (None, launch.host)]
        return self._met_outages[launch]

    def _may_have_claimed_in_vain(self, launch):
        had_time_to_give_back = list(launch.struck) == ["reboot"] and not self._outages_of(launch)
        if had_time_to_give_back and launch.struck["reboot"] > launch.began + SECONDS_TO_START:
            return False
        return self._is_disturbed(launch)

    def _is_disturbed(self, launch):
        outages = self._outages_of(launch)
        if launch.struck:
            return True
        if any(outage.is_total and _spans(outage, launch) for outage in outages):
            return False
        return any(outage.host is None or not _spans(outage, launch) for outage in outages)

    def _has_proof(self, launch, launches):
        if launch.is_fleet and self._is_redis_newer_than_tick(launch):
            return False
        if launch.is_named:
            return True
        if not launch.after_tick and not _would_be_a_rerun(launch, launches):
            return not self._was_left_to_a_person(launch, launches)
        if launch.has_wrong_clock:  # Its tick may be older than what is remembered.
            return False
        return not (launch.is_fleet and self._is_in_doubt(launch.tick, launch.gone, launches, self._proof_losses()))

    def _was_left_to_a_person(self, launch, launches):
        """Whether its host had given the tick up, before its clock was set back to the tick's own minute."""
        if not (launch.has_wrong_clock and launch.job.catch_up):
            return False
        late = (each for each in launches if (each.disk, each.tick) == (launch.disk, launch.tick) and each.after_tick)
        return any(each.gone < launch.began and not self._has_proof(each, launches) for each in late)

    def _is_redis_newer_than_tick(self, launch):
        """For a server with no append-only file. Its uptime is real, and so seldom as long as a faked delay."""
        needed = launch.after_tick + LATEST_IN_MINUTE + 2 + sum(setback.seconds for setback in self._setbacks)
        return any(
            each.is_afresh and each.start <= launch.gone and launch.began < each.end + needed for each in self._outages
        )

    def _proof_losses(self):
        return [outage for outage in self._outages if outage.ends_proof]

    def _is_in_doubt(self, tick, at, launches, losses):
        """After a loss, records surely begin again with the job's next run, on the clock of some launch until then."""
        for loss in losses:
            key = launches[0].lock, loss.start
            if key not in self._doubts:
                runs = (each for each in launches if each.run and each.began > loss.end and not each.struck)
                # Redis hears of a run at its start, and a host's history at its end.
                begun = min((each.run.start if each.is_fleet else each.gone for each in runs), default=math.inf)
                clocks = (each.clock for each in launches if each.gone >= loss.start and each.began <= begun)
                self._doubts[key] = begun, max(clocks, default=0)
            begun, until = self._doubts[key]
            if loss.start <= at and (at < begun or tick <= until):
                return True
        return False

    def _lock_use(self, launch):
        """From when until when a launch can rightly have kept others out, or None."""
        if launch.is_named and not self._is_disturbed(launch):
            return launch.began, launch.gone
        if not self._is_disturbed(launch):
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
        if launch.job.family != "frequent":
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
        if any(pause.start < until and at < pause.end for pause in self._pauses_of(crashed.job)):
            return None
        done = {launch.tick for launch in launches if launch.is_fleet and launch.run and launch.run.start < until}
        passed = {
            launch.due
            for launch in launches
            if at < launch.due < due and launch.began < until
            if launch.tick not in done and not launch.struck and not launch.is_named and not self._outages_of(launch)
        }
        return len(passed) + 1 if later or len(passed) >= MOST_TICKS_TO_RECOVER else None


def _has_succeeded(launch, by):
    return bool(launch.run) and not launch.run.has_failed and (launch.run.end or math.inf) <= by


def _was_to_be_filled(reading, tick):
    """An edit elsewhere may have added a daily tick since, and a follower's waits for its leader's."""
    since, until = reading.filled
    job = reading.job
    return not job.is_daily and not job.after and since <= tick < until - job.catch_up - SECONDS_TO_BE_MISSED


def _by_tick(launches):
    # Unless it is gated, solo knows no ticks, so each of its launches is to run. cronctl must go by those all the same.
    named = {launch.tick for launch in launches if launch.is_named and launch.run}
    return grouped(
        launches, lambda launch: launch.tick if _claims_ticks(launch) or launch.tick in named else launch.number
    )


def _claims_ticks(launch):
    return launch.is_fleet or launch.job.is_gated or launch.is_named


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
    is_first_loss = ran[0].run.end is None and ran[0].run.attempt == 1
    return is_first_loss and list(ran[0].struck) in (["lose_host"], ["vanish"], ["reboot"])


def _would_be_a_rerun(launch, launches):
    earlier = (each for each in launches if each.tick == launch.tick and each.gone < launch.began)
    return launch.job.rerun_if_lost and any(each.run for each in earlier)


def _spans(outage, launch):
    return outage.start <= launch.began and launch.gone <= outage.end


def _is_overtaken(launch, launches):
    """Whether a run by cronctl came first in fact, and later by the clocks."""
    return any(
        each.is_named and each.run and each.began < launch.gone and each.clock > launch.clock for each in launches
    )


def _met_lock_in_use(launch, uses):
    return any(user is not launch and start <= launch.gone and launch.began <= end for user, start, end in uses)
