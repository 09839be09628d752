"""The faults. Each is a method that does its harm, undoes it after `seconds`, and says whether it took effect."""

import math
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from chaos.jobs import HOURS, ORIGIN, ZONES
from chaos.records import ROUND_SECONDS, Outage, Pause, Setback, Wipe, leave_no_guard, now
from chaos.stores import FOLDER, ask
from lab.waiting import wait_for

LONGEST_START = 90
LONGEST_SHUTDOWN = 10
LONGEST_PAUSE = 180
ROUNDS_TO_FILL = 10


class Faults:
    """The faults that come to one running job, the victim, or to its host or its Redis."""

    _killing, _editing = threading.Lock(), threading.Lock()
    _ports = count(20_000)

    def __init__(self, campaign, victim):
        self._campaign, self._cron, self._store = campaign, campaign.cron, campaign.store
        self._victim, self._worker = victim, campaign.workers[victim.host]
        self._host = self._worker.host
        self._job, self._watchdog = victim.run.pid, victim.run.watchdog_pid
        parent = self._host.run(["ps", "-o", "ppid=", "-p", str(self._watchdog)], check=False).stdout.strip()
        self._guard = int(parent or 0)

    # Processes

    def kill_guard(self, seconds, dice):
        return self._kill("kill_guard", self._guard)

    def kill_watchdog(self, seconds, dice):
        return self._kill("kill_watchdog", self._watchdog)

    def kill_guard_and_watchdog(self, seconds, dice):
        return self._kill("kill_guard_and_watchdog", *dice.sample((self._guard, self._watchdog), 2))

    def kill_job(self, seconds, dice):
        return self._kill("kill_job", self._job)

    def kill_by_name(self, seconds, dice):
        guard = self._victim.job.guard
        with self._killing, self._worker.tending, self._worker.starting:
            hit = [launch for launch in self._launches_on_host() if launch.job.guard == guard]
            if any(_would_leave_strays(launch, "kill_by_name") for launch in hit):
                return False
            named = [pid for launch in hit for pid in self._cron.pids_of(launch) if guard in _arguments_of(pid)]
            _send(signal.SIGKILL, named)
            _strike(hit, "kill_by_name")
            return bool(named)

    def freeze_guard(self, seconds, dice):
        return self._freeze("freeze_guard", self._guard, seconds)

    def freeze_watchdog(self, seconds, dice):
        return self._freeze("freeze_watchdog", self._watchdog, seconds)

    def freeze_job(self, seconds, dice):
        return self._freeze("freeze_job", -self._job, seconds)

    # Hosts

    def lose_host(self, seconds, dice):
        if not self._take_host_down(is_orderly=False):
            return False
        time.sleep(seconds)
        self._worker.boot()
        return True

    def partition(self, seconds, dice):
        # The rules are on Redis's side, where they outlast a reboot of the host.
        with (
            self._cron.prolonging(launch for launch in self._launches_on_host() if launch.is_fleet),
            self._outage(self._worker.name),
            self._blocked(self._store.hosts, [self._host], "partition"),
        ):
            time.sleep(seconds)
        return True

    def clock_step(self, seconds, dice):
        rounds = dice.choice((-60, -3, -1, 1, 3, 1440))
        self._worker.rounds_ahead = rounds
        # A launch that has not yet read its clock stays on it, or the checker could not know its tick.
        for launch in self._launches_on_host():
            if launch.run and not launch.job.is_daily:
                self._cron.step_clock(launch, rounds * ROUND_SECONDS[launch.job.family])
        time.sleep(seconds)
        self._worker.rounds_ahead = 0
        return True

    def late_start(self, seconds, dice):
        self._worker.seconds_late = seconds
        time.sleep(seconds)
        self._worker.seconds_late = 0
        return True

    def full_disk(self, seconds, dice):
        with self._worker.tending:
            wipe = Wipe(self._worker.disk.name, now())
            self._campaign.wipes.append(wipe)
            # Without its old records, a guard needs new blocks.
            done = self._worker.run("find /var/lib/cronlock -name '*.history' -delete; cat /dev/zero >/disk/filler")
            self._worker.is_disk_full = is_full = bool(done) and "No space left" in done.stderr
        time.sleep(seconds)
        with self._worker.tending:
            self._worker.run("rm -f /disk/filler")
            self._worker.is_disk_full = False
        wipe.end = now()
        return is_full

    def upgrade(self, seconds, dice):
        with self._worker.tending:
            if not self._worker.host:
                return False
            self._campaign.releases.publish()
            self._worker.upgrade()
        return True

    # Ordinary work

    def edit_schedule(self, seconds, dice):
        return self._edit(dice, lambda job: replace(job, hour=_another(HOURS, job.hour, dice)))

    def edit_zone(self, seconds, dice):
        """A solo job keeps a zone, without which it might claim no ticks."""

        def in_another_zone(job):
            zones = ZONES if job.guard == "solo" and not job.catch_up else ("", *ZONES)
            return replace(job, timezone=_another(zones, job.timezone, dice))

        return self._edit(dice, in_another_zone)

    def edit_hosts_zone(self, seconds, dice):
        zone = dice.choice(ZONES)
        changed = [worker for worker in self._some_workers(dice) if worker.change_zone(zone)]
        return bool(changed)

    def edit_name(self, seconds, dice):
        return self._edit(dice, lambda job: replace(job, renames=job.renames + 1))

    def edit_user(self, seconds, dice):
        return self._edit(dice, lambda job: replace(job, user=_another(("root", "alice"), job.user, dice)))

    def edit_port(self, seconds, dice):
        return self._edit(dice, lambda job: replace(job, port=next(self._ports)) if job.guard == "solo" else job)

    def finish_rollout(self, seconds, dice):
        with self._editing:
            return self._roll_out(self._campaign.workers.values())

    def reboot(self, seconds, dice):
        if not self._take_host_down(is_orderly=True):
            return False
        time.sleep(seconds / 2)
        self._worker.boot()
        return True

    def new_host(self, seconds, dice):
        if not self._take_host_down(is_orderly=dice.random() < 0.5):
            return False
        self._worker.swap_disk()
        self._worker.boot(self._campaign.jobs)
        return True

    def cloned_host(self, seconds, dice):
        """From an image of any host that has been down, with the jobs and the records of that time."""
        if not self._take_host_down(is_orderly=dice.random() < 0.5):
            return False
        original = dice.choice(self._campaign.images)
        self._worker.swap_disk(original)
        self._campaign.clones.append((original, self._worker.disk.name))
        self._worker.boot()
        return True

    def backfill(self, seconds, dice):
        """Two operators begin one at once: on two hosts, and for a few jobs in turn."""
        catching_up = [job for job in self._campaign.jobs if job.catch_up]  # Cron is often down for these.
        jobs = [dice.choice(self._campaign.jobs), *dice.sample(catching_up, min(3, len(catching_up)))]
        with_failed = dice.random() < 0.5

        def fill(worker):
            return [self._backfill(worker, job, with_failed) for job in jobs]

        with ThreadPoolExecutor() as operators:
            return any(map(any, operators.map(fill, dice.sample(list(self._campaign.workers.values()), 2))))

    def run_again(self, seconds, dice):
        job = dice.choice(self._campaign.jobs)
        ran = [each.tick for each in self._cron.launches if each.job.name == job.name and each.run]
        ticks = [tick for tick in ran[-5:] if tick >= self._first_to_fill(self._worker, job)]
        if not ticks or ticks[-1] > self._campaign.calendar.present(job.family):
            return False
        arguments = "run", "--tick", ticks[-1], "--again"
        done = self._cron.run_by_hand(self._worker, job, ticks[-1], *arguments)
        return bool(done) and done.returncode == 0

    def fleet_pause(self, seconds, dice):
        """One host pauses the job, and another resumes it."""
        jobs = [job for job in self._campaign.jobs if job.guard == "cronlock"]
        job = self._victim.job if self._victim.is_fleet else dice.choice(jobs)
        workers, present = list(self._campaign.workers.values()), self._campaign.calendar.present

        def is_resumed_by(worker):
            done = worker.cronctl(job, "resume", "--fleet")
            return done and done.returncode == 0

        with self._worker.tending:
            if not self._worker.host:
                return False
            pause = Pause(job.name, now(), present(job.family))
            self._campaign.pauses.append(pause)
            is_paused = self._worker.cronctl(job, "pause", "--fleet").returncode == 0
            if not is_paused:  # Its own line is paused instead, which only this host can lift.
                self._worker.cronctl(job, "resume")
        if is_paused:
            pause.sure_from = now()
            time.sleep(3 * seconds)
            pause.sure_until = now()
        wait_for(lambda: is_resumed_by(dice.choice(workers)), "a host to resume the job", LONGEST_PAUSE)
        pause.end, pause.clock_at_end = now(), present(job.family)
        return is_paused

    def _backfill(self, worker, job, with_failed):
        with worker.tending:
            if not worker.host:
                return False
            since, until = self._first_to_fill(worker, job), self._campaign.calendar.present(job.family)
            arguments = "backfill", "--since", since, *["--failed"] * with_failed
            if self._cron.run_by_hand(worker, job, since, *arguments).returncode:
                return False
            readings = [each for each in worker.read_ledgers(job.family, ROUNDS_TO_FILL) if each.job.name == job.name]
            self._campaign.readings += (replace(reading, filled=(since, until)) for reading in readings)
            return True

    def _first_to_fill(self, worker, job):
        """A round. For a fleet job it may be from before the host."""
        step = ROUND_SECONDS[job.family]
        line = worker.disk.lines.get(job.name)
        since = line.eras[0].since if line and job.guard == "solo" else ORIGIN - 1
        earliest = max(since, self._campaign.calendar.present(job.family) - ROUNDS_TO_FILL * step)
        return int(earliest // step + 1) * step

    def _edit(self, dice, change):
        with self._editing:
            self._campaign.jobs = [change(job) if job.is_daily else job for job in self._campaign.jobs]
            return self._roll_out(self._some_workers(dice))

    def _roll_out(self, workers):
        jobs = [job for job in self._campaign.jobs if job.is_daily]
        reached = [worker for worker in workers if jobs and worker.edit(jobs, self._bring_runs_to_the_present)]
        return bool(reached)

    def _bring_runs_to_the_present(self, worker):
        """Or one that goes on through an edit would, by its own clock, end hours before it."""

        def launches():
            return [launch for launch in self._cron.alive() if launch.host == worker.name and launch.job.is_daily]

        with suppress(TimeoutError):
            wait_for(
                lambda: all(launch.run for launch in launches()), "each launch to run or to leave", LONGEST_SHUTDOWN
            )
        for launch in launches():
            if launch.run:
                self._cron.set_clock(launch, self._campaign.calendar.present("daily") + 1)

    def _some_workers(self, dice):
        workers = list(self._campaign.workers.values())
        return dice.sample(workers, dice.randint(2, len(workers)))

    def _take_host_down(self, is_orderly):
        """A shutdown sends TERM to all that cron has started, and waits a while before it cuts the power."""
        with self._worker.tending, self._worker.starting:
            if not self._worker.host:
                return False
            if is_orderly:
                hit = self._launches_on_host()
                _send(signal.SIGTERM, [pid for launch in hit for pid in self._cron.pids_of(launch)])
                _strike(hit, "reboot")
                with suppress(TimeoutError):
                    wait_for(lambda: all(launch.gone < math.inf for launch in hit), "a shutdown", LONGEST_SHUTDOWN)
            hit = self._launches_on_host()
            self._worker.pull_plug()
            _strike(hit, "lose_host")
            self._campaign.images.append(self._worker.disk)
            return True

    # Redis

    def redis_restart(self, seconds, dice):
        master = self._store.master()
        with self._redis_outage():
            self._store.restart(master)
        return True

    def redis_down(self, seconds, dice):
        master = self._store.master()
        with self._redis_outage():
            self._store.servers[master].kill()
            with self._outage(is_total=True):
                time.sleep(2 * seconds)  # Long enough for launches to give up.
            self._store.restart(master)
        return True

    def redis_empty_restart(self, seconds, dice):
        with self._redis_outage(loses_data=True), self._no_new_launches():
            self._wait_until_none_is_starting()
            self._store.servers[self._store.master()].kill()
            running = [launch for launch in self._cron.running() if not launch.is_doomed]
            self._forget_ticks_of(launch for launch in self._cron.launches if launch not in running)
            self._store.restart_empty()
        return True

    def redis_snapshot_restart(self, seconds, dice):
        with self._going_back_to_a_snapshot(seconds):
            self._store.restart(self._store.master())
        return True

    def redis_slow_load(self, seconds, dice):
        self._store.add_ballast()
        with self._redis_outage():
            self._store.save()
            was_loading = self._store.restart_slowly(seconds)
        self._store.drop_ballast()
        return was_loading

    def redis_slow_snapshot_load(self, seconds, dice):
        self._store.add_ballast()
        with self._going_back_to_a_snapshot(seconds / 2):
            was_loading = self._store.restart_slowly(seconds)
        self._store.drop_ballast()
        return was_loading

    def redis_full_disk(self, seconds, dice):
        """A server that syncs every write exits when it cannot. It is restarted once there is room."""
        master = self._store.master()
        with self._redis_outage():
            with self._full_redis_disk():
                time.sleep(seconds)
                ask(master, "set", "last-straw", "x" * 8192)  # In case no guard has filled the file's last block.
                wait_for(lambda: not self._store.servers[master].running, "Redis to exit")
            self._store.restart(master)
        return True

    def redis_failing_snapshots(self, seconds, dice):
        """A server that cannot save its snapshot refuses writes, until it can."""
        master = self._store.master()
        with self._outage():
            with self._full_redis_disk():
                ask(master, "config", "set", "save", "3600 1000000")
                ask(master, "bgsave")
                wait_for(lambda: not ask(master, "set", "probe", 1), "Redis to refuse writes")
                time.sleep(seconds)
            self._store.save()
            ask(master, "config", "set", "save", "")
        return True

    def redis_clock_back(self, seconds, dice):
        self._step_redis_clock(-seconds)
        self._campaign.setbacks.append(Setback(now(), seconds))
        time.sleep(seconds)  # No data may be lost until the clock is past its old time, or a fence could fall.
        return True

    def redis_clock_ahead(self, seconds, dice):
        """By less than a holder that renews on time has to spare."""
        self._step_redis_clock(self._campaign.tick_seconds * dice.uniform(0.1, 1 / 3))
        return True

    def redis_clock_leap(self, seconds, dice):
        self._step_redis_clock(seconds)
        return True

    def redis_idle_flush(self, seconds, dice):
        """What FLUSHALL does to each job that catches up, but only to those that have no lease to lose."""
        master = self._store.master()
        with self._no_new_launches(), self._outage(ends_proof=True):
            busy = {launch.job.name for launch in (*self._cron.alive(), *self._cron.busy_by_hand)}
            idle = [job.name for job in self._campaign.jobs if job.catch_up and job.name not in busy]
            self._forget_ticks_of(launch for launch in self._cron.launches if launch.job.name in idle)
            keys = [key for key in ask(master, "keys", "*") if any(name in key for name in idle)]
            deleted = [ask(master, "del", key) for key in keys]  # One by one, as their Cluster slots differ.
            return any(deleted)

    def redis_freeze(self, seconds, dice):
        master = self._store.master()
        with self._redis_outage():
            self._store.servers[master].freeze()
            time.sleep(seconds)
            self._store.wait_until_replaced(master)
            self._store.servers[master].thaw()
        return True

    def redis_partition(self, seconds, dice):
        """A lone server loses everyone. A master loses its peers, and goes on taking writes from the hosts."""
        master = self._store.master()
        peers = [host for host in self._store.hosts if host is not master]
        workers = self._campaign.workers.values()
        with self._redis_outage(), self._blocked([master], peers or workers, "redis_partition"):
            time.sleep(seconds)
            self._store.wait_until_replaced(master)
        return True

    def redis_split(self, seconds, dice):
        """The master, its sentinel, the victim's host and one more lose all the rest, which elect a new master."""
        master = self._store.master()
        others = [worker for worker in self._campaign.workers.values() if worker is not self._worker]
        companion, *far_workers = dice.sample(others, len(others))
        far_servers = [host for host in self._store.hosts if host is not master]
        with ExitStack() as split:
            for worker in (self._worker, companion):
                split.enter_context(self._outage(worker.name))
            with self._outage(ends_proof=True):
                split.enter_context(self._blocked([master], [*far_servers, *far_workers], "split"))
                split.enter_context(self._blocked(far_servers, [self._worker, companion], "split"))
                self._store.wait_until_replaced(master)
            time.sleep(seconds)  # The far side has no excuse now.
            healing = self._begin_outage()
        # Until the old master is deposed, it takes locks that no replica confirms.
        self._store.wait_until_whole()
        healing.end = now()
        return True

    def redis_failover(self, seconds, dice):
        old = self._store.master()
        with self._redis_outage():
            self._store.servers[old].kill()
            self._store.wait_until_replaced(old)
            self._store.bring_back(old)
        return True

    def redis_handover(self, seconds, dice):
        """An operator's failover. A Cluster pauses writes for it, and Sentinel does not."""
        old = self._store.master()
        with self._redis_outage():
            self._store.hand_over(old)
            self._store.wait_until_replaced(old)
        return True

    redis_forced_failover = redis_handover

    def redis_flush(self, seconds, dice):
        with self._outage(ends_proof=True):
            return ask(self._store.master(), "flushall") == "OK"

    def _step_redis_clock(self, seconds):
        def redis_ahead_by():
            whole, microseconds = ask(self._store.master(), "time")
            return int(whole) + int(microseconds) / 1e6 - time.time()

        self._store.clock.step(seconds)
        wait_for(lambda: abs(redis_ahead_by() - self._store.clock.offset) < 0.1, "Redis's clock to step")

    @contextmanager
    def _going_back_to_a_snapshot(self, age):
        """Runs that have ended come back as running, and those that began after the snapshot are forgotten."""
        with self._redis_outage(loses_data=True):
            self._store.save()
            time.sleep(age)
            with self._no_new_launches():
                self._wait_until_none_is_starting()
                self._store.servers[self._store.master()].kill()
                self._forget_ticks_of(self._cron.launches)
                yield

    @contextmanager
    def _full_redis_disk(self):
        self._store.master().run(f"cat /dev/zero >{FOLDER}/filler", check=False)
        yield
        self._store.master().run(f"rm {FOLDER}/filler")

    def _wait_until_none_is_starting(self):
        def have_all_run():
            return all(launch.run for launch in self._cron.alive() if launch.is_fleet)

        wait_for(have_all_run, "each launch to run or to leave", LONGEST_START)

    def _forget_ticks_of(self, launches):
        """A launch on time needs no proof, so none may come for a tick that Redis has forgotten. Late ones do come."""
        self._cron.forgotten.update((each.job.name, each.tick) for each in launches if each.is_fleet and each.run)

    def _launches_on_host(self):
        return [launch for launch in self._cron.alive() if launch.host == self._worker.name]

    def _signal(self, name, *pids):
        with self._worker.tending:
            if not self._host.alive or self._guard <= 1:  # The run had ended before its guard was looked up.
                return False
            # Its exit code would call it a failure when an earlier fault has ended only one of them.
            complaints = self._host.run(["kill", "-s", name, "--", *map(str, pids)], check=False).stderr
            return len(complaints.splitlines()) < len(pids)

    def _kill(self, kind, *pids):
        with self._killing:
            if _would_leave_strays(self._victim, kind) or not self._signal("KILL", *pids):
                return False
            _strike([self._victim], kind)
            return True

    def _freeze(self, kind, pid, seconds):
        if not self._signal("STOP", pid):
            return False
        _strike([self._victim], kind)
        with self._cron.prolonging([self._victim]):
            time.sleep(seconds)
        self._signal("CONT", pid)
        return True

    @contextmanager
    def _blocked(self, hosts, others, table):
        """Each fault has its own table, so that one can heal while another lasts."""
        addresses = ", ".join(other.address for other in others)
        rules = f"""table ip {table} {{
            chain in {{ type filter hook input priority 0; ip saddr {{ {addresses} }} drop; }}
            chain out {{ type filter hook output priority 0; ip daddr {{ {addresses} }} drop; }}
        }}"""
        for host in hosts:
            host.run(["nft", rules])
        yield
        for host in hosts:
            host.run(["nft", f"delete table ip {table}"])

    @contextmanager
    def _no_new_launches(self):
        with ExitStack() as held:
            for worker in self._campaign.workers.values():
                held.enter_context(worker.starting)
            yield

    def _begin_outage(self, host=None, **traits):
        outage = Outage(now(), host=host, **traits)
        self._campaign.outages.append(outage)
        return outage

    @contextmanager
    def _outage(self, host=None, **traits):
        outage = self._begin_outage(host, **traits)
        yield
        outage.end = now()

    @contextmanager
    def _redis_outage(self, loses_data=False):
        is_afresh = loses_data and not self._store.is_append_only
        with self._outage(ends_proof=loses_data or not self._store.keeps_proof, is_afresh=is_afresh):
            yield
            self._store.wait_until_serving()


def vanish(cron, launch):
    """As if its host had lost power. Each process is frozen first, so that none sees another die."""
    pids = cron.pids_of(launch)
    _strike([launch], "vanish")
    _send(signal.SIGSTOP, pids)
    _send(signal.SIGKILL, reversed(pids))  # The kernel would wake one whose parent had died.


def _send(number, pids):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def _arguments_of(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_text(errors="replace")
    return ""


def _another(values, present, dice):
    return dice.choice([value for value in values if value != present])


def _strike(launches, kind):
    for launch in launches:
        launch.struck[kind] = now()


def _would_leave_strays(launch, kind):
    """With both the guard and the watchdog dead, only the job's group is stopped. The docs say so."""
    return "leaves_group" in launch.job.traits and leave_no_guard({kind, *launch.struck})
