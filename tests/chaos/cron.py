"""Stands in for every host's cron: starts the entries once a round, each launch on a faked wall clock of its own."""

import math
import random
import shutil
import subprocess
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path

from chaos.clocks import FakedClock
from chaos.jobs import clock_of, has_had_tick, is_launched_at, latest_tick
from chaos.pace import family_of
from chaos.records import LATEST_IN_MINUTE, ROUND_SECONDS, Launch, Run, now

DAY = 86400
LONGEST_RUN_TICKS = 10
SHARE_OF_DOOMED_RUNS = 0.6  # Of a job with rerun_if_lost.


class Cron:
    def __init__(self, shared, workers, jobs, seed, tick_seconds, pace, calendar, in_background):
        self.launches = []
        self.by_hand, self.busy_by_hand = [], []  # What cronctl has launched; and one launch for each that is at work.
        self.forgotten = set()  # Pairs of a job's name and a tick for which no host may launch on time any more.
        self._shared, self._workers, self._seed, self._tick_seconds = shared, workers, seed, tick_seconds
        self._jobs, self._in_background = jobs, in_background
        self._pace, self._calendar = pace, calendar
        self._round_seconds = tick_seconds  # As the machine has managed them so far.
        self._reading = threading.Lock()
        self._numbers, self._clocks, self._processes = count(), {}, {}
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
            if index == 0:
                self._calendar.begin_round(round_number)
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

    def run_by_hand(self, worker, job, since, *arguments):
        """Runs cronctl, which may start the job for any tick since then. Each such tick gets a launch on record."""
        with worker.tending:
            if not worker.host:
                return None
            line, order, began = worker.disk.lines[job.name], next(self._numbers), now()
            clock = int(self._calendar.present(job.family))
            like = Launch(order, line.job, worker.name, 0, began, began, self._tick_seconds / 4, disk=worker.disk.name)
            like.command = arguments
            variables = self._variables(like, failures=0) | {"CHAOS_LAUNCH": f"{order}-$CRONLOCK_TICK"}
            text = "".join(f'{name}="{value}"\n' for name, value in variables.items())
            self.busy_by_hand.append(like)
            done = worker.cronctl(job, *arguments, variables=text)
        for tick in range(since, clock, ROUND_SECONDS[job.family]):
            launch = replace(like, number=f"{order}-{tick}", tick=tick, after_tick=clock - tick, struck={})
            its_tick, era = latest_tick(line.eras, tick)
            _note_times(launch, era if its_tick == tick else None, line)
            self._read_log(launch)
            launch.gone, launch.status, launch.output = now(), done.returncode, done.stderr
            self.by_hand.append(launch)
        self.busy_by_hand.remove(like)
        return done

    def pids_of(self, launch):
        """Its guard first, and then all that is below that, as this machine numbers them."""
        process = self._processes[launch]
        return list(family_of(process.pid)) if process.poll() is None else []

    def step_clock(self, launch, seconds):
        self._clocks[launch].step(seconds)

    def set_clock(self, launch, clock):
        self.step_clock(launch, clock - time.time() - self._clocks[launch].offset)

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
        is_doomed = job.rerun_if_lost and dice.random() < SHARE_OF_DOOMED_RUNS
        # On a wrong clock, the checker could not tell which of a job's schedules a launch should go by.
        rounds_ahead = 0 if job.is_daily else worker.rounds_ahead
        clock = clock_of(job.family, round_number + rounds_ahead)
        if not self._is_due(worker, job, clock):
            return
        time.sleep(skew + worker.seconds_late)
        with self._pace.admitting() as watch, worker.starting:
            if not worker.host or not self._is_due(worker, job, clock):
                return
            line = worker.disk.lines[job.name]
            tick, era = latest_tick(line.eras, clock)
            seconds = (max(ticks_long, 0.5) if is_doomed else ticks_long) * self._tick_seconds
            launch = Launch(next(self._numbers), line.job, worker.name, tick, due, now(), seconds)
            launch.disk, launch.is_doomed = worker.disk.name, is_doomed
            launch.after_tick, launch.is_before_host = clock - tick, tick < era.since
            launch.has_wrong_clock = bool(rounds_ahead)
            _note_times(launch, era, line)
            offset = clock + dice.uniform(1, LATEST_IN_MINUTE) - time.time()
            self._clocks[launch] = FakedClock(self._shared, launch.number, offset)
            streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            environment = self._clocks[launch].environment() | self._variables(launch, failures)
            process = self._processes[launch] = worker.host.spawn(line.command, line.job.user, environment, **streams)
            watch(launch, process)
            self.launches.append(launch)
        # The guard, the watchdog and the job all hold this pipe, so it ends with the last of them.
        launch.output = process.communicate()[0].decode(errors="replace")
        gone = now()
        self._read_log(launch)
        launch.status, launch.gone = process.returncode, gone

    def _is_due(self, worker, job, clock):
        disk = worker.disk
        line = disk.lines.get(job.name)
        if line is None or not is_launched_at(line.fields, clock, disk.zone):
            return False
        if job.is_daily and clock < line.eras[-1].since:  # An edit has overtaken the launch.
            return False
        tick, _ = latest_tick(line.eras, clock)
        return clock >= self._back_at(worker, job, tick) and not (clock == tick and (job.name, tick) in self.forgotten)

    def _back_at(self, worker, job, tick):
        """Cron is often down across a tick that can be caught up: on one host, or on all. Returns until when."""
        if not job.catch_up:
            return tick
        everywhere = random.Random(f"{self._seed} {job.name} {tick}").choice((0, 0, 0, 0, 1, 2, 3))
        here = random.Random(f"{self._seed} {job.name} {tick} {worker.name}").choice((0, 0, 1, 2))
        return tick + ROUND_SECONDS[job.family] * max(everywhere, here)

    def _variables(self, launch, failures):
        return {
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


def _note_times(launch, era, line):
    """With no era, the tick is one of some other host's schedule."""
    if launch.job.is_daily:
        recent = range(launch.tick - 2 * DAY, launch.tick + 2 * DAY, ROUND_SECONDS["daily"])
        launch.known_ticks = tuple(tick for tick in recent if tick <= launch.clock and has_had_tick(line.eras, tick))
        launch.is_edited = len({each.times for each in line.eras}) > 1
    if launch.job.is_daily and era:
        launch.day, launch.times = era.local(launch.tick).date().isoformat(), era.times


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
