"""Stands in for every host's cron: starts the entries once a tick, each launch on a faked wall clock of its own."""

import math
import random
import shutil
import subprocess
import threading
import time
from itertools import count
from pathlib import Path

from chaos.records import Launch, Run, now
from chaos.workers import JOBS

FIRST_TICK = 1_900_000_020  # A whole minute.
FAKED_WALL_CLOCK = {
    "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    "FAKETIME_NO_CACHE": "1",  # So that a running guard sees a step.
    "NO_FAKE_STAT": "1",
}


class Cron:
    def __init__(self, shared, workers, seed, tick_seconds, in_background):
        self.launches = []
        self.forgotten = set()  # Pairs of a job and a tick that no host may fire any more.
        self._shared, self._workers, self._seed, self._tick_seconds = shared, workers, seed, tick_seconds
        self._in_background = in_background
        self._numbers, self._offsets = count(), {}
        self._library = str(next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1")))
        self.finished = threading.Event()
        for folder in ("runs", "locks", "clocks"):
            (shared / folder).mkdir()
        shutil.copy(Path(__file__).with_name("job.sh"), shared)

    def fire(self, launches):
        """Tick until there have been that many launches."""
        origin = now()
        # The jobs take turns, so that the machine's load is even while the hosts still race for each job.
        for turn in count():
            minute, index = divmod(turn, len(JOBS))
            due = origin + turn * self._tick_seconds / len(JOBS)
            if self.finished.wait(due - now()) or len(self.launches) >= launches:
                return
            for worker in self._workers:
                self._in_background(self._launch, worker, JOBS[index], minute, due)

    def alive(self):
        """The launches that have a process left, each with what its job has logged so far."""
        found = [launch for launch in self.launches if launch.gone == math.inf]
        for launch in found:
            launch.run = launch.run or self._logged_run(launch)
        return found

    def running(self):
        return [launch for launch in self.alive() if launch.run and self._logged_run(launch).end is None]

    def step_clock(self, launch, seconds):
        self._offsets[launch] += seconds
        draft = self._shared / f"clocks/{launch.number}.new"
        draft.write_text(f"{self._offsets[launch]:+f}\n")
        draft.replace(draft.with_suffix(""))

    def _launch(self, worker, job, minute, due):
        dice = random.Random(f"{self._seed} {worker.name} {job.name} {minute}")
        skew = dice.choice((0, dice.uniform(0, 0.6))) * self._tick_seconds
        ticks_long = dice.uniform(*dice.choice(((0.02, 0.1), (0.1, 0.5), (0.1, 0.5), (1.2, 3.5))))
        tick = FIRST_TICK + 60 * (minute + worker.minutes_ahead)
        time.sleep(skew + worker.seconds_late)
        with worker.starting:
            if not worker.host or (job, tick) in self.forgotten:
                return
            launch = Launch(next(self._numbers), job, worker.name, tick, due, now(), ticks_long * self._tick_seconds)
            self._offsets[launch] = 0
            self.step_clock(launch, tick + dice.uniform(1, 20) - time.time())
            streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            process = worker.host.spawn(worker.commands[job.name], job.user, self._environment(launch), **streams)
            self.launches.append(launch)
        # The guard, the watchdog and the job all hold this pipe, so it ends with the last of them.
        launch.output = process.communicate()[0].decode(errors="replace")
        gone = now()
        launch.status, launch.run, launch.gone = process.returncode, self._logged_run(launch), gone

    def _environment(self, launch):
        return {
            **FAKED_WALL_CLOCK,
            "LD_PRELOAD": self._library,
            "FAKETIME_TIMESTAMP_FILE": f"/shared/clocks/{launch.number}",
            "CHAOS_LAUNCH": launch.number,
            "CHAOS_LOCK": launch.lock,
            "CHAOS_SECONDS": f"{launch.seconds:.2f}",
        }

    def _logged_run(self, launch):
        path = self._shared / f"runs/{launch.number}"
        lines = [line.split() for line in path.read_text().splitlines()] if path.exists() else []
        if not lines:
            return None
        start, _, company, pid, watchdog_pid, tick, fence = lines[0]
        end = float(lines[1][0]) if lines[1:] else None
        return Run(float(start), end, company != "alone", int(tick), int(fence), int(pid), int(watchdog_pid))
