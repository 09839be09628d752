"""A fleet of launches that deal with one lock in any order, while Redis and the network fail.

The model knows which jobs are really running and which ticks have really run, and holds the scripts to that. It keeps
to the assumptions in docs/lease.md; a comment that begins with "Assumed" marks each.
"""

from collections import Counter
from dataclasses import dataclass
from enum import Enum, auto
from typing import ClassVar

from ansible_collections.ops.cronlock.plugins.module_utils._guard.redis import scripts

from lease.timed_redis import KEYS, LEASE_MS, LOCK, RELEASE_SECONDS, STATE, Caller, Snapshot, TimedRedis
from lease.walks import event, promise

RENEW_EVERY_MS = 2000
KILL_MARGIN_MS = 1000
LONGEST_SETTLING_MS = 6000
NEVER = float("inf")

picks = range(6)
either = [False, True]
sometimes = [False, False, False, True]


class Phase(Enum):
    ASKING = auto()
    RUNNING = auto()
    STOPPING = auto()
    ENDED = auto()  # The job is gone, and the lock is still to be released.
    GONE = auto()


@dataclass
class Launch:
    caller: Caller
    phase: Phase = Phase.ASKING
    killed_at: float = NEVER
    renews_by: float = NEVER  # Set while it is assumed to get a renewal through.
    is_forgotten: bool = False
    is_reset: bool = False
    has_forgotten_tick: bool = False  # It was granted a tick that had run, while Redis had lost the claim.
    outcome: str = "ran"


def latest(items, pick):
    """Counted from the end, where the items that matter most are."""
    return items[-1 - pick % len(items)]


class Fleet:
    STEPS = 150
    CONFIGURATIONS: ClassVar = {"grace": [-1, -1, 3]}

    def __init__(self, client, tally: Counter):
        self.redis = TimedRedis(client)
        self.tally = tally
        self.launches = []
        self.resets = []
        self.previous_tick = 60
        self.tick = 120
        self.ticks_run = set()
        self.last_fence = 0
        self.original_until = None
        self.newcomer = Caller(self.redis, tick=1).request
        self.snapshots = [(Snapshot(self.redis.now, {}), set())]

    def in_phase(self, *phases):
        return [launch for launch in self.launches if launch.phase in phases]

    def jobs(self):
        return self.in_phase(Phase.RUNNING, Phase.STOPPING)

    def is_a_holder_forgotten(self):
        return any(launch.is_forgotten for launch in self.jobs())

    def may_lose_data(self):
        # Assumed: only a holder that still renews can take back what is lost. The original never does.
        return self.original_until is None and not any(launch.is_reset for launch in self.jobs())

    def configure(self, grace):
        self.grace = grace

    # Launches

    @event(ticks_ahead=[0, 0, 1, 1, -1], is_reply_lost=sometimes, gives_back=sometimes)
    def cron_launches(self, ticks_ahead, is_reply_lost, gives_back):
        if ticks_ahead > 0:
            self.begin_tick()
        tick = self.previous_tick if ticks_ahead < 0 else self.tick
        self.launch(self.caller_for(tick), is_reply_lost, gives_back)

    @event(fate=["runs", "runs", "is cut off", "gives back"])
    def next_tick_comes(self, fate):
        """A long step, without which most launches would only meet a held lock, or a Redis that is settling."""
        self.time_passes(LEASE_MS)
        self.begin_tick()
        is_reply_lost = fate == "is cut off"
        launch = self.launch(self.caller_for(self.tick), is_reply_lost, fate == "gives back")
        if launch.phase is Phase.ASKING:
            self.time_passes(LONGEST_SETTLING_MS)
            self.ask(launch, is_reply_lost)
        if fate == "gives back":
            self.launch(self.caller_for(self.tick))

    @event(by_hand=either, is_reply_lost=sometimes)
    def launch_without_a_tick(self, by_hand, is_reply_lost):
        self.launch(Caller(self.redis, by_hand=by_hand, grace=self.grace), is_reply_lost)

    @event(when=lambda self: self.in_phase(Phase.ASKING), pick=picks)
    def ask_again(self, pick):
        self.ask(latest(self.in_phase(Phase.ASKING), pick))

    @event(when=lambda self: self.in_phase(Phase.RUNNING), is_reply_lost=sometimes)
    def holder_renews(self, is_reply_lost):
        [launch] = self.in_phase(Phase.RUNNING)
        if is_reply_lost:
            launch.caller.renew()
        else:
            self.renew(launch)

    @event(when=lambda self: self.jobs(), then=["releases", "releases", "is slow to release", "host crashes"])
    def job_ends(self, then):
        [launch] = self.jobs()
        launch.phase = Phase.GONE if then == "host crashes" else Phase.ENDED
        if then == "releases":
            self.release(launch)

    @event(when=lambda self: self.in_phase(Phase.ENDED), pick=picks)
    def release_arrives_late(self, pick):
        self.release(latest(self.in_phase(Phase.ENDED), pick))

    @event(when=lambda self: self.launches, pick=picks, request=picks)
    def duplicate_arrives_late(self, pick, request):
        self.redis.send(*latest(latest(self.launches, pick).caller.sent, request))

    @event(when=lambda self: self.launches)
    def network_delivers_its_backlog(self):
        for launch in self.launches[-8:]:
            if launch.caller.request["fence"]:
                self.redis.send(*launch.caller.sent[-1])

    def begin_tick(self):
        self.previous_tick = self.tick
        self.tick += 60

    def caller_for(self, tick):
        return Caller(self.redis, tick, grace=self.grace)

    def launch(self, caller, is_reply_lost=False, gives_back=False):
        self.tally["launches"] += 1
        self.launches.append(Launch(caller))
        self.ask(self.launches[-1], is_reply_lost, gives_back)
        return self.launches[-1]

    def ask(self, launch, is_reply_lost=False, gives_back=False):
        reply = launch.caller.acquire(is_reply_lost)
        self.tally[reply["verdict"]] += 1
        if is_reply_lost or reply["verdict"] == "settling":
            return
        launch.phase = Phase.GONE
        if reply["verdict"] == "granted" and gives_back:
            launch.caller.give_back()
        elif reply["verdict"] == "granted":
            self.start_job(launch, reply["fence"])

    def start_job(self, launch, fence):
        self.check_tick(launch)
        assert fence > self.last_fence, "a fence does not rise"
        self.last_fence = fence
        self.note_claim(launch)
        launch.phase = Phase.RUNNING
        launch.killed_at = self.redis.now + LEASE_MS - KILL_MARGIN_MS

    def check_tick(self, launch):
        assert launch.has_forgotten_tick or launch.caller.tick not in self.ticks_run, "a tick runs twice"

    def renew(self, launch):
        reply = launch.caller.renew()
        self.tally[reply["verdict"]] += 1
        launch.renews_by = NEVER
        launch.is_forgotten = False
        if reply["verdict"] == "renewed":
            self.note_claim(launch)
            launch.killed_at = self.redis.now + LEASE_MS - KILL_MARGIN_MS
            return
        launch.phase = Phase.STOPPING
        if reply["verdict"] == "revoked":
            launch.killed_at = min(launch.killed_at, self.redis.now + reply["left"] * 1000 - KILL_MARGIN_MS)
        else:
            launch.killed_at = self.redis.now
        self.kill_overdue_jobs()

    def release(self, launch):
        launch.caller.release(launch.outcome)
        launch.phase = Phase.GONE
        if launch.caller.tick not in self.ticks_run:
            self.note_grant_of_forgotten(launch.caller.tick)
        self.note_claim(launch)

    def note_grant_of_forgotten(self, tick):
        """Claiming it anew comes too late for a grant that Redis has made, whether or not the reply has arrived."""
        holder = self.redis.client.hget(STATE, "token")
        for launch in self.in_phase(Phase.ASKING):
            if launch.caller.tick == tick and launch.caller.request["token"] == holder:
                launch.has_forgotten_tick = True

    def note_claim(self, launch):
        if launch.caller.tick is not None:
            self.ticks_run.add(launch.caller.tick)

    # Time

    @event(ms=[500, 2000, 4900, 6000, 10_000, LEASE_MS - 1500, LEASE_MS])
    def time_passes(self, ms):
        end = self.redis.now + ms
        # Assumed: a holder that Redis has forgotten, or that was reset, gets its next renewal through.
        for launch in self.in_phase(Phase.RUNNING):
            if launch.renews_by <= end and launch.renews_by < launch.killed_at:
                self.redis.pass_time(max(launch.renews_by - self.redis.now, 0))
                self.renew(launch)
        self.redis.pass_time(max(end - self.redis.now, 0))
        self.kill_overdue_jobs()

    @event(when=lambda self: self.jobs())
    def job_runs_until_its_last_moment(self):
        [launch] = self.jobs()
        self.time_passes(max(int(launch.killed_at - self.redis.now) - 1, 0))

    def kill_overdue_jobs(self):
        for launch in self.jobs():
            if launch.killed_at <= self.redis.now:
                launch.phase = Phase.ENDED
                launch.outcome = "stopped" if launch.is_reset else "lock_lost"
        # Assumed: the original's job ends within CRONLOCK_RELEASE.
        if self.original_until is not None and self.original_until <= self.redis.seconds + 1:
            self.original_until = None

    # The operator, and the original cronlock

    # Assumed: a reset is not used on the original, or while Redis has forgotten the holder.
    @event(when=lambda self: self.original_until is None and not self.is_a_holder_forgotten(), is_duplicate=sometimes)
    def operator_resets(self, is_duplicate):
        if not (is_duplicate and self.resets):
            self.resets.append(Caller(self.redis))
        self.resets[-1].reset()
        self.forget_unheard_grants()
        for launch in self.in_phase(Phase.RUNNING):
            launch.is_reset = True
            self.expect_renewal(launch)

    # Assumed: the original does not come while Redis has forgotten the holder, as it waits for nobody.
    @event(when=lambda self: not self.is_a_holder_forgotten(), crashes=sometimes)
    def original_launches_or_ends(self, crashes):
        if self.original_until is not None:
            self.original_until = None
            if not crashes:
                self.redis.client.delete(LOCK)
        elif int(self.redis.client.get(LOCK) or 0) < self.redis.seconds:
            self.tally["runs of the original"] += 1
            self.original_until = self.redis.seconds + RELEASE_SECONDS + 1
            self.redis.client.set(LOCK, self.original_until)

    # Lost data

    @event()
    def redis_saves(self):
        self.snapshots.append((self.redis.snapshot(), set(self.ticks_run)))

    @event(when=may_lose_data, keys=[(LOCK,), (STATE,), KEYS])
    def redis_loses_keys(self, keys):
        had_both = self.redis.client.exists(*KEYS) == 2 and not self.is_a_holder_forgotten()
        self.delete(keys)
        self.forget_unheard_grants()
        self.forget_holder(kept_ticks=set() if STATE in keys else self.ticks_run)
        # Assumed: with both keys gone and Redis still up, nothing shows the loss, and the holder is the first to ask.
        if keys == KEYS or not had_both:
            for launch in self.in_phase(Phase.RUNNING):
                self.renew(launch)

    @event(when=may_lose_data, pick=picks, is_failover=either)
    def redis_goes_back_to_a_snapshot(self, pick, is_failover):
        snapshot, ticks_run = latest(self.snapshots, pick)
        self.come_back_with(snapshot, is_failover)
        self.forget_holder(kept_ticks=ticks_run)

    def come_back_with(self, snapshot, is_failover):
        if is_failover:
            self.redis.fail_over(snapshot)
        else:
            self.redis.restart(snapshot)

    def delete(self, keys):
        self.redis.client.delete(*keys)

    def forget_holder(self, kept_ticks):
        self.tally["losses of data"] += 1
        # Assumed: a tick whose claim is lost may run again, until its holder claims it anew.
        self.ticks_run = set(kept_ticks)
        for launch in self.in_phase(Phase.RUNNING):
            launch.is_forgotten = True
            self.expect_renewal(launch)

    def expect_renewal(self, launch):
        launch.renews_by = min(launch.renews_by, self.redis.now + RENEW_EVERY_MS)

    def forget_unheard_grants(self):
        # Assumed: no snapshot brings back a lease that was cut short before its launch had heard of it.
        if self.in_phase(Phase.ASKING):
            del self.snapshots[1:]

    # The promises. start_job checks those about ticks and fences.

    @promise
    def never_two_jobs(self):
        assert len(self.jobs()) + (self.original_until is not None) <= 1, "two jobs overlap"

    # These two spare the model from waiting for a launch to come at just the wrong moment.

    @promise
    def a_newcomer_would_not_run_beside_a_job(self):
        if self.jobs() or self.original_until is not None:
            verdict = self.redis.what_if(scripts.ACQUIRE, self.newcomer)["verdict"]
            assert verdict != "granted", "two jobs would overlap"
            assert verdict != "settling" or self.is_a_holder_forgotten(), "two jobs would overlap in 5 s"

    @promise
    def a_late_host_would_find_its_tick_claimed(self):
        for tick in sorted(self.ticks_run)[-2:]:
            reply = self.redis.what_if(scripts.ACQUIRE, self.newcomer | {"tick": str(tick)})
            assert reply["verdict"] == "claimed", "a tick would run twice"

    def finish(self):
        """A crash needs no person: whatever has happened, if every host dies now, a later tick runs."""
        for launch in self.launches:
            launch.phase = Phase.GONE
        is_original_lock = self.redis.client.pttl(LOCK) == -1
        self.original_until = None
        self.redis.pass_time((RELEASE_SECONDS + 2) * 1000 if is_original_lock else LEASE_MS)
        launch = self.launch(Caller(self.redis, self.tick + 60))
        if launch.phase is Phase.ASKING:
            self.redis.pass_time(LONGEST_SETTLING_MS)
            self.ask(launch)
        assert launch.phase is Phase.RUNNING, "the job does not run again by itself"
