"""The hosts that run jobs."""

import os
import subprocess
import threading

from support.modules import ModuleFailed, command_of

RECORDS = "/var/lib/cronlock"
# Retries shrink with the tick. Each launch has a faked clock, which Redis's cannot be near.
SETTINGS = {"max_skew": 0, "redis_timeout": 2, "reconnect_attempts": 2, "reconnect_backoff": 0.5}
# A disk small enough to fill, under the guards' code and records.
MOUNT_DISK = """
set -e
mkdir /disk
mount -t tmpfs -o size=64m,mode=755 disk /disk
for folder in /var/lib/cronlock /usr/local/lib/cronlock; do
    mkdir -p "$folder" "/disk$folder"
    mount --bind "/disk$folder" "$folder"
done
"""


class Worker:
    def __init__(self, lab, name, jobs, releases, redis_settings, tick_seconds):
        self.name = name
        self.host = None  # While it is down.
        self.address = None
        self.commands, self.fields = {}, {}
        self.rounds_ahead = self.seconds_late = 0
        self._jobs = jobs
        self._old_records = None  # While it is down: its disk's folder of records, held open.
        self.is_disk_full = False
        # `starting` is held to start a launch and `tending` to run a command, so that neither meets a dying host.
        self.starting, self.tending = threading.Lock(), threading.RLock()
        self._lab, self._releases, self._tick_seconds = lab, releases, tick_seconds
        self._settings = {**SETTINGS, **redis_settings}

    def boot(self):
        with self.tending:
            host = self._lab.add_host(self.name, users=["alice"])
            host.run(MOUNT_DISK)
            self.is_disk_full = False
            self._apply(host, "cronlock_config", settings=self._settings)
            if self._old_records is None:
                self._apply_jobs(host)
            else:
                self._restore_records(host)
                self._install_guards(host)
            self.host, self.address = host, host.address

    def pull_plug(self):
        host, self.host = self.host, None
        self._old_records = os.open(host.path(RECORDS), os.O_RDONLY)
        host.destroy()

    def upgrade(self):
        try:
            self._install_guards(self.host)
        except ModuleFailed:
            if not self.is_disk_full:
                raise

    def run(self, command):
        with self.tending:
            return self.host and self.host.run(command, check=False)

    def _apply_jobs(self, host):
        """Only before the first tick: the module is on the real clock, so a later proof would vouch for too much."""
        for entry in self._apply(host, "cron_guarded", jobs=[self._options(job) for job in self._jobs])["jobs"]:
            self.commands[entry["name"]] = command_of(entry)
            self.fields[entry["name"]] = " ".join(entry["entry"].split()[:5])

    def _install_guards(self, host):
        if not self._apply(host, "cronlock_guards")["changed"]:
            raise AssertionError(f"nothing was installed on {self.name}")

    def _restore_records(self, host):
        old = f"/proc/{os.getpid()}/fd/{self._old_records}/."
        subprocess.run(["cp", "--archive", old, host.path(RECORDS)], check=True)
        os.close(self._old_records)

    def _options(self, job):
        options = {
            "name": job.name,
            "guard": job.guard,
            "user": job.user,
            "schedule": f"*/{job.every_minutes} * * * *" if job.is_gated else "* * * * *",
            "job": " ".join(("LD_PRELOAD= exec sh /shared/job.sh", *job.traits)),
        }
        for name in ("timezone", "catch_up", "retries", "rerun_if_lost", "lock_group"):
            if getattr(job, name):
                options[name] = getattr(job, name)
        if job.retries:
            options["retry_delay"] = 1
        if job.guard == "cronlock":
            options["lease"] = job.lease_ticks * self._tick_seconds
        return options

    def _apply(self, host, module, **options):
        result = self._releases.run_module(host, module, **options)
        if result.get("failed"):
            raise ModuleFailed(result["msg"])
        return result
