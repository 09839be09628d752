"""A fleet with one daily job, which an operator edits, rolls out in part, pauses and runs by hand.

Its launches are cronlock's own code, so it holds that to the promises as well as the scripts. The model knows what
really ran, for which tick and which day, whatever Redis or a host forgets.
"""

import json
import tempfile
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from itertools import permutations
from pathlib import Path
from typing import ClassVar

from ansible_collections.ops.cronlock.plugins.module_utils._guard.process.command import SIGNALLED, Ending
from ansible_collections.ops.cronlock.plugins.module_utils._guard.redis import scripts
from ansible_collections.ops.cronlock.plugins.module_utils._plan.ticks import is_to_fill

from chaos.jobs import HALF_A_DAY, HOURS, ZONES, Era, has_had_tick, latest_tick
from chaos.records import ROUND_SECONDS, Job
from lease.guards import Host, PowerCut
from lease.model import LONGEST_SETTLING_MS, either, latest, picks, sometimes
from lease.timed_redis import KEYS, LEASE_MS, Snapshot, TimedRedis
from lease.walks import event

ROUND = ROUND_SECONDS["daily"]
WIDEST_DAY = 36 * 3600
MOST_LOSSES = 3
places = range(3)
some_places = [order for length in (1, 2, 3, 3) for order in permutations(places, length)]
fates = ["ran", "ran", "ran", "failed", "host crashes", "host reboots", "is cut off"]
meanwhiles = ["nothing"] * 4 + ["others launch", "a round passes", "an edit", "a flush", "a backfill", "a pause"]


@dataclass(eq=False)
class Run:
    tick: int
    era: Era
    host: Host
    began: int
    outcome: str = "running"  # As its host has recorded it, or else `lost`.
    is_heard: bool = False  # Redis was told of its end.
    is_forgotten: bool = False  # Redis has lost data since it began.

    @property
    def day(self):
        return self.era.local(self.tick).date()


class ChangingFleet:
    STEPS = 60
    REDIS_KEYS = KEYS
    CONFIGURATIONS: ClassVar = {"catches_up": [False, True, True], "reruns": either}

    def __init__(self, client, tally: Counter):
        self.redis = TimedRedis(client, self.REDIS_KEYS)
        self.tally = tally
        self.runs = []
        self.eras = {}  # Of each host.
        self.lost_at = None  # When Redis last lost data.
        self.whole_since = 0  # After a loss, its records surely begin again with the next run.
        self.snapshots = [Snapshot(self.redis.now, {})]
        self.backfills = []  # What operators are yet to run: a host, a tick, how it is asked for, and its runs.
        self.order = None  # The last that an operator gave the fleet: to pause, or to resume.
        self.knowing = set()  # The names of the hosts that have heard it, and "Redis" while that has it.
        self.redis.overhear = self.overhear
        self._folder = tempfile.TemporaryDirectory(dir="/dev/shm")

    def configure(self, catches_up, reruns):
        options = {"catch_up": HALF_A_DAY, "rerun_if_lost": reruns} if catches_up else {}
        self.job = Job("billing", "cronlock", "root", hour=6, timezone="UTC", **options)
        self.leave_the_tick()
        self.hosts = [self.build_host() for _ in places]
        self.whole_since = self.redis.seconds

    # Time

    @property
    def round(self):
        return self.redis.seconds // ROUND * ROUND

    def leave_the_tick(self):
        """An operator's work takes a minute, and begins an hour or more after a round."""
        self.redis.pass_time(max((self.round + 3600) * 1000 - self.redis.now, 60_000))

    def begin_round(self):
        self.redis.pass_time((self.round + ROUND + 1) * 1000 - self.redis.now)

    # Cron

    @event(order=some_places, fate=fates, meanwhile=meanwhiles, is_first_cut_off=sometimes)
    def round_comes(self, order, fate, meanwhile, is_first_cut_off):
        self.begin_round()
        for place in order:
            with self.cut_off(self.hosts[place], is_first_cut_off and place == order[0]):
                self.cron_launches(self.hosts[place], fate, meanwhile)

    @event(order=some_places, fate=fates, meanwhile=meanwhiles)
    def day_goes_by(self, order, fate, meanwhile):
        for _ in HOURS:
            self.round_comes(order, fate, meanwhile, is_first_cut_off=False)
            fate = "ran"

    @event(rounds=[1, 2, 4, 9])
    def cron_is_down(self, rounds):
        for _ in range(rounds):
            self.begin_round()

    @event(when=lambda self: self.job.catch_up, place=places, fate=fates, meanwhile=meanwhiles)
    def cron_comes_again(self, place, fate, meanwhile):
        self.leave_the_tick()
        self.cron_launches(self.hosts[place], fate, meanwhile)

    def cron_launches(self, host, fate="ran", meanwhile="nothing"):
        eras = self.eras[host]
        tick, era = latest_tick(eras, self.round)
        is_on_time = tick == self.round and self.redis.seconds < tick + 60
        if not is_on_time and not self.job.catch_up:
            return
        is_in_window = is_on_time or self.redis.seconds < tick + self.job.catch_up - 60
        must_run = is_in_window and tick >= era.since and self.is_owed(host, tick, era, is_on_time)
        is_paused = self.order == "pause" and self.has_heard(host)
        runs = self.launch(host, fate, meanwhile, is_on_time)
        assert not must_run or [run.tick for run in runs] == [tick], "a tick is lost"
        assert not (runs and is_paused), "a job runs while its fleet is paused"
        self.tally["launches while paused"] += is_paused
        self.tally["late starts"] += bool(runs) and not is_on_time

    def is_owed(self, host, tick, era, is_on_time):
        if host.is_cut_off or self.redis.client.exists(KEYS[0]):
            return False
        if self.order and not (self.order == "resume" and self.has_heard(host)):
            return False
        needs_proof = not is_on_time or self.is_edited(host)
        if needs_proof and tick - WIDEST_DAY * self.is_edited(host) <= self.whole_since:
            return False
        # The same tick can be of two days, in two zones.
        day = era.local(tick).date()
        days = ((run.day, *(each.local(run.tick).date() for each in self.eras[host])) for run in self.runs)
        if any(day in its_days for its_days, run in zip(days, self.runs, strict=True) if run.tick != tick):
            self.tally["ticks of a day that had its run"] += 1
            return False
        runs = self.runs_of(tick)
        is_lost = self.job.rerun_if_lost and runs and tick > self.whole_since and runs[-1].outcome == "lost"
        return not runs or (is_lost and len(runs) == 1 and runs[0] is self.runs[-1] and runs[0].began < tick + ROUND)

    def is_edited(self, host):
        return len({era.times for era in self.eras[host]}) > 1

    def runs_of(self, tick):
        return [run for run in self.runs if run.tick == tick]

    @contextmanager
    def cut_off(self, host, is_cut_off):
        host.is_cut_off = is_cut_off
        yield
        host.is_cut_off = False

    # A launch

    def launch(self, host, fate, meanwhile, needs_no_proof, is_again=False, **variables):
        """Returns its run, in a list, if it made one."""
        self.tally["launches"] += 1
        made = []

        def work(tick, lock):
            run = Run(tick, self.era_of(tick, host, variables.get("CRONLOCK_MISSED")), host, self.redis.seconds)
            assert all(each.outcome != "running" for each in self.runs), "two jobs overlap"
            if not is_again:
                self.check_tick(run, needs_no_proof)
                self.check_day(run)
            self.runs.append(run)
            made.append(run)
            self.go_on_with(run, lock, meanwhile)
            return self.end(run, fate)

        was_cut_off = host.is_cut_off
        host.launch(host.job, work, **variables)
        host.is_cut_off = was_cut_off
        return made

    def era_of(self, tick, host, asked):
        """A tick that a person names may be of another host's schedule, or of two that give it different days."""
        its_tick, era = latest_tick(self.eras[host], tick)
        if its_tick == tick and (tick >= era.since or not asked):
            return era
        known = [
            era
            for eras in (self.eras[host], *self.eras.values())
            for era in eras[::-1]
            if era.latest_tick(tick) == tick
        ]
        meant = (era for era in known if f",{(era.local(tick).date() - date(1970, 1, 1)).days}," in f"{asked},")
        return next(meant, known[0])

    def go_on_with(self, run, lock, meanwhile):
        others = [host for host in self.hosts if host is not run.host]
        if meanwhile == "a round passes":
            self.begin_round()
        elif meanwhile == "an edit":
            self.operator_edits("hour", len(self.runs), [self.hosts.index(host) for host in others], False)
        elif meanwhile == "a pause":
            self.give_order(others[0], "pause")
        elif meanwhile == "a flush":
            self.redis.client.delete(*self.redis.keys)
            self.note_loss()
        lock.renew()  # Assumed: a holder is the first to ask after a loss.
        if meanwhile == "a backfill" and self.backfills:
            self.backfill_goes_on(0, "ran", "nothing", waits=False)
        elif meanwhile != "nothing":
            for host in others:
                self.cron_launches(host)
                lock.renew()
        if meanwhile == "a pause":
            self.give_order(others[-1], "resume")

    def end(self, run, fate):
        run.is_heard = fate not in ("host crashes", "is cut off")
        run.outcome = {"host crashes": "lost", "host reboots": "stopped", "is cut off": "ran"}.get(fate, fate)
        if self.whole_since == float("inf") and not run.is_forgotten:
            self.whole_since = self.redis.seconds
        if fate == "host crashes":
            raise PowerCut
        run.host.is_cut_off = fate == "is cut off"
        if fate == "host reboots":
            return Ending(exit_code=143, reason=SIGNALLED)
        return Ending(exit_code=int(fate == "failed"))

    def check_tick(self, run, needs_no_proof):
        # Assumed: a launch that is on time trusts a Redis that has lost the claim, unless its own host knows better.
        earlier = [each for each in self.runs_of(run.tick) if not (needs_no_proof and self.is_unknown_to(run, each))]
        if earlier:
            self.tally["reruns"] += 1
            was_lost = not earlier[-1].is_heard or earlier[-1].outcome == "stopped"
            assert self.job.rerun_if_lost and was_lost, "a tick runs twice"

    def check_day(self, run):
        for earlier in self.runs if not self.runs_of(run.tick) else ():
            # Assumed: with its record lost, a run for a tick that this host did not have leaves no trace.
            is_traceless = self.is_unknown_to(run, earlier) and not has_had_tick(self.eras[run.host], earlier.tick)
            assert earlier.day != run.day or is_traceless, "a day has two runs"

    def is_unknown_to(self, run, earlier):
        return earlier.is_forgotten and (earlier.host is not run.host or earlier.outcome in ("lost", "stopped"))

    # The operator

    @event(what=["hour", "hour", "zone", "name"], pick=picks, reaches=some_places, is_cut_off=sometimes)
    def operator_edits(self, what, pick, reaches, is_cut_off):
        changes = {"hour": latest(HOURS, pick), "timezone": latest(ZONES, pick), "renames": self.job.renames + 1}
        option = {"zone": "timezone", "name": "renames"}.get(what, what)
        self.job = replace(self.job, **{option: changes[option]})
        self.tally[f"edits of the {what}"] += 1
        self.rollout_goes_on(reaches, is_cut_off)

    @event(reaches=some_places, is_cut_off=sometimes)
    def rollout_goes_on(self, reaches, is_cut_off):
        self.leave_the_tick()
        for place in reaches:
            with self.cut_off(self.hosts[place], is_cut_off):
                self.apply(self.hosts[place])

    @event(place=places, original=[None, *places])
    def host_is_replaced(self, place, original):
        self.leave_the_tick()
        self.tally["new hosts" if original is None else "cloned hosts"] += 1
        self.hosts[place] = self.build_host(None if original is None else self.hosts[original])
        self.backfills = [step for step in self.backfills if step[0] in self.hosts]

    def build_host(self, original=None):
        host = Host(self.redis, Path(self._folder.name) / f"web{len(self.eras) + 1}", original)
        self.eras[host] = self.eras.get(original, ())
        if original and original.name in self.knowing:
            self.knowing.add(host.name)
        if not original:
            self.apply(host)
        return host

    def apply(self, host):
        job = self.job
        options = {"catch_up": job.catch_up, "rerun_if_lost": job.rerun_if_lost, "pinned": bool(job.renames)}
        self.eras[host] += (Era(self.redis.now / 1000, job, "UTC"),)
        replaces = [replace(job, renames=earlier).title for earlier in reversed(range(job.renames))]
        host.apply(job.title, replaces, f"0 {job.hour} * * *", zone=job.timezone, **options)

    @event(place=places, order=["pause", "resume", "resume"])
    def operator_gives_an_order(self, place, order):
        self.leave_the_tick()
        self.give_order(self.hosts[place], order)

    def give_order(self, host, order):
        host.tell_redis(host.job, order)
        self.order, self.knowing = order, {"Redis", host.name}

    def has_heard(self, host):
        return not self.knowing.isdisjoint(("Redis", host.name))

    def overhear(self, script, request, reply):
        if script in (scripts.ACQUIRE, scripts.PREPARE):
            name = json.loads(request["holder"])["host"]
            if name in self.knowing:
                self.knowing.add("Redis")
            if "Redis" in self.knowing and "pauses" in reply:
                self.knowing.add(name)

    @event(chosen=some_places, with_failed=either, is_at_once=either)
    def operators_begin_backfills(self, chosen, with_failed, is_at_once):
        self.leave_the_tick()
        for host in (self.hosts[place] for place in chosen):
            ledger = host.ledger()
            for tick in list(ledger.ticks())[3::-1]:
                if is_to_fill(tick, with_failed):
                    again = f",again={tick.last_start.started:.3f}" if tick.last_start else ""
                    asked = f"{tick.tick}@{ledger.timeline.mark(tick.tick)}{again}"
                    self.backfills.append((host, tick.tick, asked, self.runs_of(tick.tick)))
        while is_at_once and self.backfills:
            self.backfill_goes_on(len(self.runs), "ran", "nothing")

    @event(when=lambda self: self.backfills, pick=picks, fate=fates, meanwhile=meanwhiles)
    def backfill_goes_on(self, pick, fate, meanwhile, waits=True):
        """Each tick was one to fill when its operator looked, which may be long ago."""
        if waits:
            self.leave_the_tick()
        host, tick, asked, runs_then = self.backfills.pop(pick % len(self.backfills))
        is_wanted_again = "again" in asked and runs_then == self.runs_of(tick)
        runs = self.launch(host, fate, meanwhile, False, is_wanted_again, CRONLOCK_MISSED=asked)
        self.tally["ticks run by name"] += len(runs)

    @event(when=lambda self: self.runs, place=places, pick=picks, is_again=either, fate=fates)
    def operator_names_a_tick_that_ran(self, place, pick, is_again, fate):
        self.leave_the_tick()
        run = latest(self.runs, pick)
        ledger = self.hosts[place].ledger()
        if run.tick not in ledger.moments():  # cronctl refuses it as no tick.
            return
        asked = f"{run.tick}@{ledger.timeline.mark(run.tick)}"
        if is_again:
            runs = self.launch(self.hosts[place], fate, "nothing", False, True, CRONLOCK_MISSED=f"{asked},again")
            assert runs, "a tick cannot be run again"
            self.tally["ticks run again"] += 1
        elif not run.is_forgotten:  # Or else it is cronctl that refuses, by the ledger.
            self.launch(self.hosts[place], fate, "nothing", False, CRONLOCK_MISSED=asked)

    # Redis

    @event()
    def redis_saves(self):
        self.snapshots.append(self.redis.snapshot())

    @event(pick=picks, how=["restart", "flush", "failover"])
    def redis_fails(self, pick, how):
        self.redis.pass_time(LEASE_MS)
        if how == "restart" and self.lost_at is None:
            self.redis.restart(self.redis.snapshot())
        elif how == "failover":
            self.redis.fail_over(latest(self.snapshots, pick))
            self.note_loss()
        else:
            self.redis.client.delete(*self.redis.keys)
            self.note_loss()
        self.redis.pass_time(LONGEST_SETTLING_MS)

    def note_loss(self):
        self.tally["losses of data"] += 1
        self.lost_at, self.whole_since = self.redis.seconds, float("inf")
        self.knowing.discard("Redis")
        self.backfills.clear()  # Assumed: Redis loses nothing between a look at the ledger and a run by name.
        for run in self.runs:
            run.is_forgotten = True

    # The ledger

    @event(place=places)
    def operator_reads_the_ledger(self, place):
        self.leave_the_tick()
        host = self.hosts[place]
        shown = {tick.tick: tick.outcome for tick in host.ledger().ticks()}
        self.tally["ledger entries compared"] += len(shown)
        for tick in {*shown, *(run.tick for run in self.runs)}:
            outcome = shown.get(tick, "absent")
            assert outcome in self.fitting_outcomes(host, tick), f"the ledger wrongly has a tick as {outcome}"

    def fitting_outcomes(self, host, tick):
        runs = self.runs_of(tick)
        is_in_doubt = tick <= self.whole_since or any(run.is_forgotten for run in runs)
        is_in_window = self.redis.seconds <= tick + self.job.catch_up
        if not runs:
            yield from ["paused"] * bool(self.order)
            yield from ("missed", "skipped", *["waiting"] * is_in_window, *["unknown"] * is_in_doubt)
            if (
                is_in_doubt
                or tick - WIDEST_DAY <= self.whole_since
                or any(abs(run.tick - tick) < WIDEST_DAY for run in self.runs)
            ):
                yield "superseded"
            return
        # A host's own record of a run may be all that is left of a tick that was run again.
        for run in runs if is_in_doubt else runs[-1:]:
            yield run.outcome
            if len(runs) >= MOST_LOSSES and self.job.rerun_if_lost:
                yield "failed"
            if not run.is_heard or run.is_forgotten or (run.outcome == "stopped" and self.job.rerun_if_lost):
                yield from ("lost", *["waiting"] * (is_in_window and self.job.rerun_if_lost))
        if all(run.is_forgotten and (run.host is not host or run.outcome == "lost") for run in runs):
            yield from ("unknown", "superseded", "absent")

    def finish(self):
        """Whatever has happened, a rollout that reaches every host leaves a job that runs each day."""
        self.rollout_goes_on(places, is_cut_off=False)
        self.operator_gives_an_order(0, "resume")
        for _ in range(4):
            before = len(self.runs)
            self.day_goes_by(places[:1], "ran", "nothing")
        assert len(self.runs) == before + 1, "the job does not run again by itself"
        for place in places:
            self.operator_reads_the_ledger(place)
        self._folder.cleanup()
