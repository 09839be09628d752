"""The fleet of model.py, for a job with catch_up: late starts, --missed, retries, reruns and waits for a group.

What really ran is never forgotten here, whatever Redis loses.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import product
from typing import ClassVar

from ansible_collections.ops.cronlock.plugins.module_utils._guard.redis import scripts

from lease.model import LONGEST_SETTLING_MS, Fleet, Phase, either, sometimes
from lease.timed_redis import KEYS, LEASE_MS, LOCK, STATE, Caller
from lease.walks import event, promise

MOST_RUNS = 3
FATES = ["goes on", "ends", "host crashes", "host crashes in a retry", "is cut off", "gives back", "reply is lost"]
windows = [fates for length in (1, 2, 3, 4) for fates in product(FATES, repeat=length)]


@dataclass
class Tick:
    runs: list = field(default_factory=list)  # The launches whose job started.
    grants: list = field(default_factory=list)  # The tokens that got it and kept it, even by a duplicate.
    finished: set = field(default_factory=set)  # The tokens whose end Redis heard of before it granted the tick again.
    is_in_doubt: bool = False  # Redis has lost data since.
    is_owed: bool = True  # Nothing has happened for which the lease may drop it.


def token_of(launch):
    return launch.caller.request["token"]


def is_waiting(launch):
    return launch.caller.request["is_unstarted"]


class CatchingUpFleet(Fleet):
    STEPS = 60
    CONFIGURATIONS: ClassVar = Fleet.CONFIGURATIONS | {"reruns": either, "has_group": either}

    def __init__(self, client, tally):
        super().__init__(client, tally)
        self.redis.overhear = self.overhear
        self.ticks = defaultdict(Tick)
        self.proof_since = None
        self.has_failed_over = False
        self.last_granted = None
        self.unstarted = None  # The last granted token, until it tells of a start.

    def configure(self, grace, reruns, has_group):
        self.grace = grace
        self.options = {"catches_up": True, "reruns": reruns, "is_unstarted": has_group}
        self.prepare()
        self.begin_tick()

    def begin_tick(self):
        self.time_passes(2000)
        self.previous_tick = self.tick
        self.tick = self.redis.seconds
        self.ticks[self.tick] = Tick()
        # The tick before the first is from before the job.
        self.ticks.setdefault(self.previous_tick, Tick())

    def caller_for(self, tick, **more):
        caller = super().caller_for(tick)
        caller.request |= self.options | {"host_time": self.redis.now} | more
        return caller

    def caller_by_hand(self):
        caller = Caller(self.redis, by_hand=True, grace=self.grace)
        caller.request["waiting_tick"] = str(self.tick)
        return caller

    def prepare(self):
        self.redis.send(scripts.PREPARE, self.caller_for(None).request)

    # Launches

    @event(is_prepared=either)
    def tick_passes_with_every_host_down(self, is_prepared):
        if is_prepared:
            self.prepare()
        self.begin_tick()

    @event(is_asked_for=sometimes, is_reply_lost=sometimes, gives_back=sometimes)
    def late_launch_comes(self, is_asked_for, is_reply_lost, gives_back):
        caller = self.caller_for(self.tick, is_late=not is_asked_for, is_asked_for=is_asked_for)
        self.launch(caller, is_reply_lost, gives_back)

    @event(fates=windows, waits_on=sometimes, is_asked_for=sometimes)
    def window_goes_by(self, fates, waits_on, is_asked_for):
        """A long step: cron's next few launches, each after the last one's lease has ended."""
        if self.ticks[self.tick].is_in_doubt or not self.ticks[self.tick].is_owed:
            self.tick_passes_with_every_host_down(is_prepared=True)
        for fate in fates:
            self.time_passes(LEASE_MS + LONGEST_SETTLING_MS)
            caller = self.caller_for(self.tick, is_late=not is_asked_for, is_asked_for=is_asked_for)
            launch = self.launch(caller, fate == "reply is lost", fate == "gives back")
            if launch.phase is not Phase.RUNNING:
                continue
            if is_waiting(launch) and not waits_on:
                self.group_comes_free(is_reply_lost=False)
            if fate == "ends":
                self.release(launch)
            if fate == "host crashes in a retry" and self.has_a_started_job():
                self.job_fails_and_tries_again()
            if fate.startswith("host crashes"):
                launch.phase = Phase.GONE
            if fate == "is cut off":
                self.time_passes(LEASE_MS)
                self.release(launch)

    @event()
    def person_runs_it_by_hand(self):
        self.launch(self.caller_by_hand())

    @event(when=lambda self: any(map(is_waiting, self.in_phase(Phase.RUNNING))), is_reply_lost=sometimes)
    def group_comes_free(self, is_reply_lost):
        [launch] = self.in_phase(Phase.RUNNING)
        if launch.caller.renew(is_unstarted=False)["verdict"] == "renewed" and not is_reply_lost:
            launch.caller.request["is_unstarted"] = False
            self.tally["starts after a wait"] += 1
            self.check_tick(launch)
            self.note_claim(launch)

    def has_a_started_job(self):
        return any(not is_waiting(launch) for launch in self.in_phase(Phase.RUNNING))

    @event(when=has_a_started_job)
    def job_fails_and_tries_again(self):
        [launch] = self.in_phase(Phase.RUNNING)
        # Assumed: Redis hears of the new attempt. If not, a rerun has the same number.
        launch.caller.request["attempt"] += 1
        launch.outcome = "failed"
        self.tally["retries"] += 1
        self.renew(launch)

    @event(is_flushed=either, is_failover=either)
    def redis_forgets_a_whole_run(self, is_flushed, is_failover):
        """A long step: a tick runs with proof, Redis loses that inside the window, and cron launches again."""
        self.time_passes(LEASE_MS + LONGEST_SETTLING_MS)
        self.tick_passes_with_every_host_down(is_prepared=True)
        self.redis_saves()
        self.window_goes_by(["ends"], waits_on=False, is_asked_for=False)
        if not self.may_lose_data() or self.is_a_holder_forgotten():
            return
        if is_flushed:
            self.redis_loses_keys(KEYS)
        else:
            self.redis_goes_back_to_a_snapshot(0, is_failover)
        self.time_passes(LONGEST_SETTLING_MS)
        self.late_launch_comes(is_asked_for=False, is_reply_lost=False, gives_back=False)

    def release(self, launch):
        if is_waiting(launch):
            launch.caller.give_back()
            launch.phase = Phase.GONE
        else:
            super().release(launch)

    def note_claim(self, launch):
        if not is_waiting(launch):
            super().note_claim(launch)

    # Lost data

    @event()
    def redis_restarts_with_all_its_data(self):
        # Assumed: a promoted replica does not pass for a lone server by restarting.
        if self.has_failed_over:
            self.redis.is_append_only = False
        self.redis.restart(self.redis.snapshot())
        if self.redis.is_append_only:
            self.tally["restarts with proof"] += 1
        else:
            self.proof_since = None

    def come_back_with(self, snapshot, is_failover):
        self.has_failed_over |= is_failover
        # Assumed: an append-only file is not restored from a backup.
        if snapshot.keys and not is_failover:
            self.redis.is_append_only = False
        super().come_back_with(snapshot, is_failover)
        self.lose_state()

    def delete(self, keys):
        super().delete(keys)
        if STATE in keys:
            self.lose_state()

    def lose_state(self):
        self.proof_since = None
        for tick in self.ticks.values():
            tick.is_in_doubt = True

    # What Redis has been told, duplicates included

    def overhear(self, script, request, reply):
        if self.proof_since is None and script in (scripts.ACQUIRE, scripts.PREPARE) and request["catches_up"]:
            self.proof_since = self.redis.now
        tick = self.ticks[int(request["tick"] or 0)]
        if script is scripts.RESET or (reply["verdict"] == "granted" and request["kind"] == "plain"):
            self.ticks[self.tick].is_owed = False
        if reply["verdict"] == "grace" or (reply["verdict"] == "held" and reply["holder"] is None):
            tick.is_owed = False
        if reply["verdict"] == "granted":
            self.note_grant(tick, request)
        if script is scripts.RENEW and not request["is_unstarted"] and request["token"] == self.unstarted:
            self.unstarted = None
        if script is scripts.RELEASE:
            self.note_release(tick, request)

    def note_grant(self, tick, request):
        token = request["token"]
        if token == self.last_granted and tick.grants[-1:] == [token]:
            return
        if tick.grants[-1:] == [self.unstarted]:
            self.tally["ticks taken from a waiter"] += 1
            tick.grants.pop()
        tick.grants.append(token)
        self.last_granted = token
        self.unstarted = token if request["is_unstarted"] else None

    def note_release(self, tick, request):
        token = request["token"]
        is_latest = tick.grants[-1:] == [token]
        if request["outcome"] is None and is_latest and token == self.last_granted:
            tick.grants.pop()
        if request["outcome"] not in (None, "lock_lost"):
            tick.is_owed = False
            if is_latest:
                tick.finished.add(token)

    # The promises

    def check_tick(self, launch):
        if launch.caller.tick is None or is_waiting(launch):
            return
        request = launch.caller.request
        tick = self.ticks[launch.caller.tick]
        self.tally["late starts"] += request["is_late"]
        self.tally["runs with --missed"] += request["is_asked_for"]
        # Assumed: a launch that is on time, or that a person asks for, trusts a Redis that has lost the claim.
        if tick.runs and (request["is_late"] or not tick.is_in_doubt):
            self.check_rerun(tick, request)
        elif not request["reruns"]:
            super().check_tick(launch)
        tick.runs.append(launch)

    def check_rerun(self, tick, request):
        self.tally["reruns"] += 1
        assert request["reruns"], "a tick runs twice"
        assert not any(token_of(run) in tick.finished for run in tick.runs), "a tick that was not lost runs again"
        assert not any(run.is_reset for run in tick.runs), "a tick runs again after a reset"
        assert request["attempt"] > tick.runs[-1].caller.request["attempt"], "an attempt does not rise"
        assert len(tick.runs) < MOST_RUNS, "a tick runs again too often"

    def is_tick_waiting(self):
        tick = self.ticks[self.tick]
        has_proof = self.proof_since is not None and self.proof_since < self.tick * 1000
        if not has_proof or not tick.is_owed or self.redis.client.exists(LOCK):
            return False
        if not tick.grants:
            return True
        if tick.grants[-1] != self.last_granted:
            return False
        return self.unstarted is not None or (self.options["reruns"] and len(tick.grants) < MOST_RUNS)

    @promise
    def a_late_start_would_neither_lose_nor_double_the_tick(self):
        tick = self.ticks[self.tick]
        verdict = self.redis.what_if(scripts.ACQUIRE, self.caller_for(self.tick, is_late=True).request)["verdict"]
        if self.is_tick_waiting():
            assert verdict in ("granted", "settling"), "a tick would be lost"
            by_hand = self.redis.what_if(scripts.ACQUIRE, self.caller_by_hand().request)
            assert by_hand["verdict"] == "tick_waits", "a run by hand would double a tick"
        if verdict == "granted":
            assert not tick.is_in_doubt, "a tick would start late without proof"
            assert self.options["reruns"] or not tick.runs, "a late start would double a tick"
