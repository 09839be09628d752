"""The faults. Each is a method that does its harm, undoes it after `seconds`, and says whether it took effect."""

import threading
import time
from contextlib import ExitStack, contextmanager

from chaos.records import Outage, now
from chaos.stores import GROUP, PORT, SENTINEL_PORT, ask
from lab.waiting import wait_for

KILLS_GUARD = {"kill_guard", "kill_by_name", "kill_guard_and_watchdog"}
KILLS_WATCHDOG = {"kill_watchdog", "kill_guard_and_watchdog"}


class Faults:
    """The faults that come to one running job, the victim, or to its host or its Redis."""

    _killing = threading.Lock()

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
            done = self._worker.run(["pkill", "-9", "-f", guard])
            _strike(hit, "kill_by_name")
            return bool(done) and done.returncode == 0

    def freeze_guard(self, seconds, dice):
        return self._freeze("freeze_guard", self._guard, seconds)

    def freeze_watchdog(self, seconds, dice):
        return self._freeze("freeze_watchdog", self._watchdog, seconds)

    def freeze_job(self, seconds, dice):
        return self._freeze("freeze_job", -self._job, seconds)

    # Hosts

    def lose_host(self, seconds, dice):
        with self._worker.tending, self._worker.starting:
            hit = self._launches_on_host()
            self._worker.host = None
            self._host.destroy()
            _strike(hit, "lose_host")
        time.sleep(seconds)
        self._worker.boot()
        return True

    def partition(self, seconds, dice):
        # The rules are on Redis's side, where they outlast a reboot of the host.
        with self._outage(self._worker.name), self._blocked(self._store.hosts, [self._host], "partition"):
            time.sleep(seconds)
        return True

    def clock_step(self, seconds, dice):
        minutes = dice.choice((-60, -3, -1, 1, 3, 1440))
        self._worker.minutes_ahead = minutes
        # A launch that has not yet read its clock stays on it, or the checker could not know its tick.
        for launch in self._launches_on_host():
            if launch.run:
                self._cron.step_clock(launch, 60 * minutes)
        time.sleep(seconds)
        self._worker.minutes_ahead = 0
        return True

    def late_start(self, seconds, dice):
        self._worker.seconds_late = seconds
        time.sleep(seconds)
        self._worker.seconds_late = 0
        return True

    def full_disk(self, seconds, dice):
        with self._worker.tending:
            # Without its old records, a guard needs new blocks.
            done = self._worker.run("find /var/lib/cronlock -name '*.history' -delete; cat /dev/zero >/disk/filler")
            self._worker.is_disk_full = is_full = bool(done) and "No space left" in done.stderr
        time.sleep(seconds)
        with self._worker.tending:
            self._worker.run("rm -f /disk/filler")
            self._worker.is_disk_full = False
        return is_full

    def upgrade(self, seconds, dice):
        with self._worker.tending:
            if not self._worker.host:
                return False
            self._campaign.releases.publish()
            self._worker.upgrade()
        return True

    # Redis

    def redis_restart(self, seconds, dice):
        master = self._store.master()
        with self._redis_outage():
            self._store.restart(master)
        return True

    def redis_empty_restart(self, seconds, dice):
        """Loses live leases only: no host fires a tick again once Redis has forgotten that it finished."""
        with self._redis_outage(), ExitStack() as held:
            for worker in self._campaign.workers.values():
                held.enter_context(worker.starting)
            wait_for(lambda: all(launch.run for launch in self._cron.alive()), "each launch to run or to leave")
            self._store.servers[self._store.master()].kill()
            running = self._cron.running()
            finished = (each for each in self._cron.launches if each.is_fleet and each.run and each not in running)
            self._cron.forgotten.update((launch.job, launch.tick) for launch in finished)
            self._store.restart_empty()
        return True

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

    def redis_failover(self, seconds, dice):
        old = self._store.master()
        with self._redis_outage():
            self._store.servers[old].kill()
            self._store.wait_until_replaced(old)
        self._store.restart(old, "--replicaof", self._store.master().address, PORT)
        return True

    def redis_forced_failover(self, seconds, dice):
        old = self._store.master()
        with self._redis_outage():
            wait_for(lambda: "OK" in ask(old, "sentinel", "failover", GROUP, port=SENTINEL_PORT), "Sentinel to agree")
            self._store.wait_until_replaced(old)
        return True

    def redis_flush(self, seconds, dice):
        return "OK" in ask(self._store.master(), "flushall")

    def _launches_on_host(self):
        return [launch for launch in self._cron.alive() if launch.host == self._worker.name]

    def _signal(self, name, *pids):
        with self._worker.tending:
            if not self._host.alive or self._guard <= 1:  # The run had ended before its guard was looked up.
                return False
            return self._host.run(["kill", "-s", name, "--", *map(str, pids)], check=False).returncode == 0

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
    def _outage(self, host=None):
        outage = Outage(now(), host=host)
        self._campaign.outages.append(outage)
        yield
        outage.end = now()

    @contextmanager
    def _redis_outage(self):
        with self._outage():
            yield
            self._store.wait_until_serving()


def _strike(launches, kind):
    for launch in launches:
        launch.struck[kind] = now()


def _would_leave_strays(launch, kind):
    """With both the guard and the watchdog dead, only the job's group is stopped. The docs say so."""
    kinds = {kind, *launch.struck}
    return "leaves_group" in launch.job.traits and bool(kinds & KILLS_GUARD and kinds & KILLS_WATCHDOG)
