"""The fleet of changes_model.py, and a second daily job that is to run `after` the first."""

from dataclasses import dataclass
from typing import ClassVar

from ansible_collections.ops.cronlock.plugins.module_utils._guard.process.command import Ending

from chaos.jobs import HOURS, latest_tick
from lease.changes_model import WIDEST_DAY, ChangingFleet, places
from lease.guards import Host
from lease.model import sometimes
from lease.timed_redis import FOLLOWERS_KEYS, KEYS
from lease.walks import event

DAY = 24 * 3600


@dataclass
class FollowersRun:
    tick: int
    host: Host
    is_forgotten: bool = False


class FollowedFleet(ChangingFleet):
    STEPS = 30
    REDIS_KEYS = KEYS + FOLLOWERS_KEYS
    CONFIGURATIONS: ClassVar = ChangingFleet.CONFIGURATIONS | {"followers_hour": HOURS}

    def configure(self, catches_up, reruns, followers_hour):
        self.followers_hour = followers_hour
        self.followers_runs = []
        self.trusted = set()  # The follower's ticks that have had a launch on time, since the last loss.
        super().configure(catches_up, reruns)

    def apply(self, host):
        super().apply(host)
        host.apply_follower(f"0 {self.followers_hour} * * *")

    def cron_launches(self, host, fate="ran", meanwhile="nothing"):
        """The follower may also come while the leader runs on another host, as that launches its `meanwhile`."""
        super().cron_launches(host, fate, meanwhile)
        self.launch_follower(host)

    @event(place=places, is_cut_off=sometimes)
    def follower_comes_again(self, place, is_cut_off):
        self.leave_the_tick()
        with self.cut_off(self.hosts[place], is_cut_off):
            self.launch_follower(self.hosts[place])

    def launch_follower(self, host):
        self.tally["launches"] += 1
        due = self.round - (self.round - self.followers_hour * 3600) % DAY
        has_run = any(run.tick == due for run in self.followers_runs)
        is_released = self.has_leader_succeeded(host, due)
        must_run = is_released and not has_run and not host.is_cut_off and self.is_undisturbed(host, due)
        if self.redis.seconds < due + 60 and not host.is_cut_off:
            self.trusted.add(due)
        self.tally["launches that wait for a leader"] += not is_released and not has_run

        def work(tick, lock):
            assert tick == due, "a follower runs for a wrong tick"
            assert is_released, "a follower starts before its leader has succeeded"
            # Assumed: a launch that is on time trusts a Redis that has lost the claim of another host.
            for earlier in (run for run in self.followers_runs if run.tick == tick):
                assert tick in self.trusted and earlier.is_forgotten and earlier.host is not host, (
                    "a follower runs twice"
                )
            self.followers_runs.append(FollowersRun(tick, host))
            self.tally["runs after a leader"] += 1
            return Ending(exit_code=0)

        host.launch(host.follower, work)
        assert not must_run or any(run.tick == due for run in self.followers_runs), "a follower's tick is lost"

    def has_leader_succeeded(self, host, moment):
        """For its latest tick by then. After an edit, a run at another time may stand for that."""
        tick = latest_tick(self.eras[host], moment)[0]
        succeeded = [run.tick for run in self.runs if run.outcome == "ran"]
        if self.has_one_schedule():
            return tick in succeeded
        return any(abs(each - tick) < WIDEST_DAY for each in succeeded)

    def has_one_schedule(self):
        return len({era.times for eras in self.eras.values() for era in eras}) == 1

    def is_undisturbed(self, host, moment):
        """Whether Redis has the whole truth about the leader's tick, and knows that the follower's is free."""
        tick = latest_tick(self.eras[host], moment)[0]
        is_plain = all(run.outcome == "ran" and run.is_heard and not run.is_forgotten for run in self.runs_of(tick))
        is_free = self.lost_at is None or moment in self.trusted
        return is_plain and is_free and self.has_one_schedule() and not self.job.renames

    def note_loss(self):
        super().note_loss()
        self.trusted.clear()
        for run in self.followers_runs:
            run.is_forgotten = True

    def finish(self):
        super().finish()
        assert self.followers_runs, "the follower never runs"
        assert self.followers_runs[-1].tick > self.round - DAY, "the follower does not run again by itself"
