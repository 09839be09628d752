"""Runs a job under a lease, or says why not."""

from __future__ import annotations

import time

from . import history
from .base import NEVER, TYPE_CHECKING, GuardError, clock, duration, on_terminal, printable, say
from .job import LEADER, NOT_EXECUTABLE, TIMED_OUT, Ending, Job
from .lease import GRANTED, RENEWED, REVOKED, Lease
from .recorder import Recorder, outcome_of
from .redis_nodes import RedisTrouble
from .schedule import REBOOT, Schedule
from .stopping import KILL_DELAY
from .supervisor import Supervisor
from .ticks import cron_zone, latest_tick, next_tick

if TYPE_CHECKING:
    from .cronlock_flags import CronlockFlags
    from .lease import Answer
    from .settings import Settings

EXIT_NOT_RUN, EXIT_ERROR, EXIT_TIMEOUT = 200, 201, 202
RETRY_EVERY = 1.0
GIVE_UP_MARGIN, SHORTEST_TRY = 5, 10


class Turn:
    """The scheduled time that this launch is for, and when it must stop waiting for Redis."""

    def __init__(self, flags: CronlockFlags) -> None:
        self.tick: int | None = None
        self._next_tick_at = NEVER
        text = " ".join(flags.text("schedule").lower().split())
        if text and text != REBOOT:
            now, schedule, zone = time.time(), Schedule(text), cron_zone(flags.text("zone"))
            self.tick = latest_tick(schedule, now, zone)
            self._next_tick_at = clock() + next_tick(schedule, now, zone) - now

    def deadline(self) -> float:
        """A start that was slow, or came by hand just before a tick, still gets a fair try."""
        return max(self._next_tick_at - GIVE_UP_MARGIN, clock() + SHORTEST_TRY)


class FleetRun:
    def __init__(self, flags: CronlockFlags, settings: Settings, key: str, turn: Turn, recorder: Recorder) -> None:
        self._flags, self._settings, self._turn, self._recorder = flags, settings, turn, recorder
        self._lock = printable(settings.prefix + key)
        self._tick = None if settings.now else turn.tick
        self._lease = Lease(settings, key, self._tick, flags.name, " ".join(flags.command))

    def run(self, job: Job) -> int:
        self._tell(f"asking {self._settings.describe_redis()} for {self._lock}")
        answer = self._lease.acquire(self._turn.deadline())
        if answer["verdict"] != GRANTED:
            return self._skip(answer)
        self._tell(f"{self._lock} acquired, with fence {self._lease.fence}")
        job.environment[b"CRONLOCK_FENCE"] = b"%d" % self._lease.fence
        job.environment.pop(b"CRONLOCK_TICK", None)
        if self._tick is not None:
            job.environment[b"CRONLOCK_TICK"] = b"%d" % self._tick
        job.limit_to(self._settings.timeout)
        # A lease needs its guard, so the lock ends when the guard returns.
        job.awaited = job.locked_for = LEADER if job.awaited == LEADER else job.locked_for
        self._recorder.started = time.time()
        try:
            supervisor = Supervisor(job, self._finish_for_dead_guard, *self._lease.deadlines())
        except GuardError as error:
            say(f"cronlock: {error}")
            return self._finish(Ending(NOT_EXECUTABLE))
        self._keep_lease(supervisor)
        return self._finish(supervisor.wait())

    def _keep_lease(self, supervisor: Supervisor) -> None:
        due = clock() + self._lease.renew_every
        while not supervisor.ends_by(due):
            sent = clock()
            try:
                answer = self._lease.renew()
            except RedisTrouble as error:
                self._tell(f"cannot renew {self._lock}: {error}")
                due = sent + min(RETRY_EVERY, self._lease.renew_every)
                continue
            due = sent + self._lease.renew_every
            if answer["verdict"] == RENEWED:
                supervisor.move_deadlines(*self._lease.deadlines())
            elif answer["verdict"] == REVOKED:
                supervisor.stop(min(clock() + KILL_DELAY, sent + answer["left"] - self._lease.kill_margin))
                return
            elif self._settings.stops_on_loss:
                supervisor.move_deadlines(clock(), clock() + self._lease.kill_margin)
                return
            else:
                say(f"{self._recorder.label} has lost its lock, and runs on because of CRONLOCK_ON_LOSS=continue")
                return

    def _finish_for_dead_guard(self, ending: Ending) -> None:
        self._lease.link.forget_connections()  # The guard may have died in mid-request.
        self._finish(ending)

    def _finish(self, ending: Ending) -> int:
        exit_code = EXIT_TIMEOUT if ending.reason == TIMED_OUT else ending.exit_code
        try:
            self._lease.release(outcome_of(ending), exit_code)
        except RedisTrouble as error:
            say(f"{self._recorder.label} has ended, but its lock stays until its lease runs out: {error}")
        self._recorder.job_ended(ending, exit_code)
        return exit_code

    def _skip(self, answer: Answer) -> int:
        holder = describe_holder(answer)
        if answer["verdict"] == "held":
            outcome, reason = history.SKIPPED, f"{self._lock} is held by {holder}"
        elif answer["verdict"] == "claimed":
            outcome, reason = (
                history.RAN_ELSEWHERE,
                "this tick has run already. To run it by hand, set CRONLOCK_NOW=yes",
            )
        else:
            outcome, reason = (
                history.RAN_ELSEWHERE,
                f"it has just run, and {self._lock} stays until {utc(answer['held_until'])}",
            )
        self._recorder.record(outcome, EXIT_NOT_RUN, answer["skips"])
        if answer.get("is_counted") and answer["skips"] == self._flags.alert_after:
            self._recorder.report_stuck(answer["skips"], holder)
        elif self._settings.verbose or self._settings.now or on_terminal():
            say(f"{self._recorder.label} did not run: {reason}")
        return EXIT_NOT_RUN

    def _tell(self, text: str) -> None:
        if self._settings.verbose:
            say(f"cronlock: {text}")


def describe_holder(answer: Answer) -> str:
    held = answer.get("holder")
    if held:
        return printable(f"pid {held['pid']} on {held['host']}, running for {duration(held['age'])}: {held['command']}")
    return f"the original cronlock on some host, until {utc(answer.get('held_until') or 0)}"


def utc(epoch: str | float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(min(float(epoch), history.LATEST_TIME)))
