"""Stands in for every host's cron: starts the entries once a round, each launch on a faked wall clock of its own."""

import math
import random
import shutil
import subprocess
import threading
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from chaos.clocks import FakedClock
from chaos.jobs import clock_of, is_launched_at, latest_tick
from chaos.records import Launch, Run, now

LONGEST_RUN_TICKS = 10


class Cron:
    def __init__(self, shared, workers, jobs, seed, tick_seconds, pace, in_background):
        self.launches = []
        self.forgotten = set()  # Pairs of a job and a tick for which no host may launch on time any more.
        self._shared, self._workers, self._seed, self._tick_seconds = shared, workers, seed, tick_seconds
        self._jobs, self._in_background = jobs, in_background
        self._pace = pace
        self._round_seconds = tick_seconds  # As the machine has managed them so far.
        self._reading = threading.Lock()
        self._numbers, self._clocks = count(), {}
        self.finished = threading.Event()
        for folder in ("runs", "locks", "prolonged"):
            (shared / folder).mkdir()
        shutil.copy(Path(__file__).with_name("job.sh"), shared)

    def fire(self, launches):
        """Tick until there have been that many launches."""
        began = due = now()
        # The jobs take turns, so that the machine's load is even while the hosts still race for each job.
        for turn in count():
            round_number, index = divmod(turn, len(self._jobs))
            if self.finished.wait(due - now()) or len(self.launches) >= launches:
                return
            self._pace.wait_until_caught_up()
            due = max(due, now())
            if turn:
                self._round_seconds = (due - began) / turn * len(self._jobs)
            for worker in self._workers:
                self._in_background(self._launch, worker, self._jobs[index], round_number, due)
            due += self._tick_seconds / len(self._jobs)

    def alive(self):
        """The launches that have a process left, each with what its job has logged so far."""
        found = [launch for launch in self.launches if launch.gone == math.inf]
        for launch in found:
            self._read_log(launch)
        return found

    def running(self):
        return [launch for launch in self.alive() if launch.run and launch.run.end is None]

    def step_clock(self, launch, seconds):
        self._clocks[launch].step(seconds)

    @contextmanager
    def prolonging(self, launches):
        """Their jobs do not end by themselves meanwhile, so only a guard can keep them from outliving a lease."""
        marks = [self._shared / f"prolonged/{launch.number}" for launch in launches]
        for mark in marks:
            mark.touch()
        yield
        for mark in marks:
            mark.unlink(missing_ok=True)

    def _launch(self, worker, job, round_number, due):
        dice = random.Random(f"{self._seed} {worker.name} {job.name} {round_number}")
        skew = dice.choice((0, dice.uniform(0, 0.6))) * self._tick_seconds
        ticks_long = dice.uniform(*dice.choice(((0.02, 0.1), (0.1, 0.5), (0.1, 0.5), (1.2, 3.5))))
        if ticks_long > 1 and not job.is_gated:  # It is to meet the next round, however slow rounds have become.
            ticks_long = max(ticks_long, min(1.5 * self._round_seconds / self._tick_seconds, LONGEST_RUN_TICKS))
        failures = dice.randint(0, job.retries + 1) if job.retries else 0
        rounds_ahead = worker.rounds_ahead
        clock = clock_of(job, round_number + rounds_ahead)
        tick = latest_tick(job, clock)
        if not is_launched_at(worker.fields[job.name], clock) or clock < self._back_at(worker, job, tick):
            return
        time.sleep(skew + worker.seconds_late)
        with self._pace.admitting() as watch, worker.starting:
            if not worker.host or (clock == tick and (job, tick) in self.forgotten):
                return
            launch = Launch(next(self._numbers), job, worker.name, tick, due, now(), ticks_long * self._tick_seconds)
            launch.after_tick = clock - tick
            launch.has_wrong_clock = bool(rounds_ahead)
            self._clocks[launch] = FakedClock(self._shared, launch.number, clock + dice.uniform(1, 20) - time.time())
            streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            environment = self._environment(launch, failures)
            process = worker.host.spawn(worker.commands[job.name], job.user, environment, **streams)
            watch(launch, process)
            self.launches.append(launch)
        # The guard, the watchdog and the job all hold this pipe, so it ends with the last of them.
        launch.output = process.communicate()[0].decode(errors="replace")
        gone = now()
        self._read_log(launch)
        launch.status, launch.gone = process.returncode, gone

    def _back_at(self, worker, job, tick):
        """Cron is often down across a tick that can be caught up: on one host, or on all. Returns until when."""
        if not job.catch_up:
            return tick
        everywhere = random.Random(f"{self._seed} {job.name} {tick}").choice((0, 0, 0, 5, 10))
        here = random.Random(f"{self._seed} {job.name} {tick} {worker.name}").choice((0, 0, 5, 10))
        return tick + 60 * max(everywhere, here)

    def _environment(self, launch, failures):
        return {
            **self._clocks[launch].environment(),
            "CHAOS_LAUNCH": launch.number,
            "CHAOS_LOCK": launch.lock,
            "CHAOS_GROUP": launch.group,
            "CHAOS_FAILURES": failures,
            "CHAOS_SECONDS": f"{launch.seconds:.2f}",
        }

    def _read_log(self, launch):
        path = self._shared / f"runs/{launch.number}"
        with self._reading:  # Or an older reading could replace a newer one.
            runs = _runs_in(path.read_text()) if path.exists() else []
            if runs:
                launch.earlier_runs = tuple(runs[:-1])
                launch.run = runs[-1]


def _runs_in(log):
    runs = []
    for at, event, *details in map(str.split, log.splitlines()):
        if event == "start":
            lock, group, *numbers = details
            run = Run(float(at), found_lock_taken=lock == "taken", found_group_taken=group == "taken")
            run.pid, run.watchdog_pid, run.told_tick, run.fence, run.attempt = map(int, numbers)
            runs.append(run)
        else:
            runs[-1].end = float(at)
            runs[-1].has_failed = event == "failure"
    return runs
