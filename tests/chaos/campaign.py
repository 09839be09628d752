"""One campaign on one kind of Redis: builds the lab, then plays episodes of faults while the jobs tick."""

import copy
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import cycle

from chaos import plan
from chaos.cron import Cron
from chaos.faults import Faults, vanish
from chaos.jobs import Calendar, families_of
from chaos.pace import Pace
from chaos.records import Outage, now
from chaos.releases import Releases
from chaos.stores import STORES
from chaos.workers import Worker
from lab import Lab
from lab.waiting import wait_for

HOSTS = 5
MOST_THREADS = 1000
LONGEST_LAUNCH_TICKS = 20
RECENT_TICKS, ALL_TICKS = 40, 1000
TICKS_TO_FIND_VICTIMS = 1  # Then the last strikes are dropped: gated jobs seldom run many at a time.


class Campaign:
    def __init__(self, seed, redis, jobs, kinds, breakages, tick_seconds):
        self.outages, self.setbacks, self.faults = [], [], Counter()
        self.wipes, self.pauses, self.readings = [], [], []
        self.images, self.clones = [], []  # Disks; and pairs of one and the name of its copy.
        self.inherited = []  # For each clone, the launches of solo that its image had seen.
        self._seed, self._redis, self._kinds, self._breakages = f"{seed} {redis}", redis, kinds, breakages
        self.jobs, self.tick_seconds = jobs, tick_seconds
        self._tasks = []
        self._pace, self._is_over = Pace(tick_seconds), threading.Event()

    def play(self, launches):
        # The lab closes first, which ends any launch that a thread still waits for.
        with ThreadPoolExecutor(MOST_THREADS) as self._threads, Lab() as lab:
            self._build(lab)
            watching = self._threads.submit(self._pace.watch_for_starvation, self.store.pids, self._is_over)
            ticking = self._in_background(self.cron.fire, launches)
            self._in_background(self._lose_doomed_runs, ticking)
            families = list(families_of(self.jobs))
            # Later faults may erase what a ledger says, so after each episode some host shows one family's.
            turns = zip(cycle(self.workers.values()), cycle(families))
            try:
                for episode in plan.episodes(self._seed, self._kinds, self.jobs) if self._kinds else ():
                    if ticking.done():
                        break
                    self._play_episode(episode, ticking)
                    worker, family = next(turns)
                    self.readings += worker.read_ledgers(family, RECENT_TICKS)
                ticking.result()
                self._wait_until(lambda: all(task.done() for task in self._tasks))
                for task in [*self._tasks, watching]:
                    if task.done():
                        task.result()
                for worker in self.workers.values():
                    self.readings += (each for family in families for each in worker.read_ledgers(family, ALL_TICKS))
                self._hand_down_to_clones()
                # Copied now, or a stuck launch would seem to have ended along with the lab.
                return [copy.copy(launch) for launch in self.cron.launches]
            finally:
                self.cron.finished.set()
                self._is_over.set()

    def _build(self, lab):
        self.store = STORES[self._redis](lab)
        self.releases = Releases(lab.shared, self._breakages)
        names = [f"web{number}" for number in range(1, HOSTS + 1)]
        if not self.store.is_append_only:
            self.outages.append(Outage(now(), now(), is_afresh=True))
        calendar = self.calendar = Calendar()
        self.workers = {
            name: Worker(lab, name, self.releases, calendar, self.store.settings, self.tick_seconds) for name in names
        }
        workers = self.workers.values()
        for worker in workers:
            worker.boot(self.jobs)
        self.cron = Cron(
            lab.shared, workers, self.jobs, self._seed, self.tick_seconds, self._pace, calendar, self._in_background
        )

    def _lose_doomed_runs(self, ticking):
        """The episodes alone would lose too few runs to show much of rerun_if_lost."""
        while not ticking.done() and not self._is_over.wait(0.2):
            for launch in self.cron.running():
                if launch.is_doomed and not launch.struck:
                    vanish(self.cron, launch)

    def _hand_down_to_clones(self):
        for original, name in self.clones:
            launches = [
                each for each in (*self.cron.launches, *self.cron.by_hand, *self.inherited) if not each.is_fleet
            ]
            seen = [each for each in launches if each.disk == original.name and each.began < original.imaged_at]
            self.inherited += (replace(launch, disk=name) for launch in seen)
            wipes = [wipe for wipe in self.wipes if wipe.disk == original.name and wipe.start < original.imaged_at]
            self.wipes += (replace(wipe, disk=name) for wipe in wipes)

    def _play_episode(self, strikes, ticking):
        self._wait_until(lambda: ticking.done() or len(self._victims(strikes)) == len(strikes), TICKS_TO_FIND_VICTIMS)
        self._wait_until(lambda: ticking.done() or self._victims(strikes))
        # Every victim's processes are looked up before the first fault can end them.
        aimed = [(Faults(self, victim), strike) for victim, strike in self._victims(strikes).items()]
        tasks = [self._in_background(self._inflict, faults, each) for faults, strike in aimed for each in strike.faults]
        self.faults.update(kind for task in tasks if (kind := task.result()))
        self.store.wait_until_whole()
        self._wait_until(lambda: not any(launch.struck for launch in self.cron.alive()))
        time.sleep(self.tick_seconds / 2)  # A calm, in which a missed tick has no excuse.

    def _victims(self, strikes):
        """For each strike, a run with enough left to do that it would overlap the next, if its guard let it."""
        late = now() + self.tick_seconds
        runs = [launch for launch in self.cron.running() if launch.run.start + launch.seconds > late]
        runs = [launch for launch in runs if not launch.is_doomed]
        chosen = {}
        for strike in strikes:
            free = [launch for launch in runs if launch not in chosen]
            fitting = [launch for job in strike.jobs for launch in free if launch.job.name == job.name]
            chosen.update(dict.fromkeys(fitting[:1], strike))
        return chosen

    def _inflict(self, faults, fault):
        time.sleep(fault.after_ticks * self.tick_seconds)
        took_effect = getattr(faults, fault.kind)(fault.for_ticks * self.tick_seconds, random.Random(fault.seed))
        return took_effect and fault.kind

    def _in_background(self, function, *arguments):
        task = self._threads.submit(function, *arguments)
        self._tasks.append(task)
        return task

    def _wait_until(self, condition, ticks=LONGEST_LAUNCH_TICKS):
        """Gives up quietly: what is stuck is for the checker to report."""
        with suppress(TimeoutError):
            wait_for(condition, "launches", ticks * self.tick_seconds)
