"""The hosts that run jobs."""

import os
import subprocess
import threading
import time
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from chaos.clocks import on_clock_in
from chaos.jobs import Era, families_of, options_of
from chaos.records import ROUND_SECONDS, Reading, now
from support.modules import ModuleFailed, command_of

KEPT_FOLDERS = ("/var/lib/cronlock", "/etc/cron.d")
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
LONGEST_COMMAND = 300
_numbers = count(1)


@dataclass(frozen=True)
class Line:
    """A job as one host has it."""

    eras: tuple  # Oldest first.
    command: str
    fields: str

    @property
    def job(self):
        return self.eras[-1].job


@dataclass(frozen=True)
class Disk:
    """What outlasts a reboot. To solo, a host with another disk is another host."""

    name: str
    lines: dict = field(default_factory=dict)
    zone: str = "UTC"
    zone_since: float = 0
    image: Path | None = None  # Its files, as of the last time that its host went down.
    imaged_at: float = 0


class Worker:
    def __init__(self, lab, name, releases, calendar, redis_settings, tick_seconds):
        self.name = name
        self.host = None  # While it is down.
        self.address = None
        self.disk = Disk(name)
        self.rounds_ahead = self.seconds_late = 0
        self.is_disk_full = False
        # `starting` is held to start a launch and `tending` to run a command, so that neither meets a dying host.
        self.starting, self.tending = threading.Lock(), threading.RLock()
        self._lab, self._releases, self._calendar, self._tick_seconds = lab, releases, calendar, tick_seconds
        self._settings = {**SETTINGS, **redis_settings}

    def boot(self, jobs=()):
        """With the jobs that its disk has, or with these on a blank one."""
        with self.tending:
            host = self._lab.add_host(self.name, users=["alice"], timezone=self.disk.zone)
            host.run(MOUNT_DISK)
            os.utime(host.path("/etc/localtime", follow=False), (0, self.disk.zone_since), follow_symlinks=False)
            self.is_disk_full = False
            self._run_module(host, "cronlock_config", settings=self._settings)
            if self.disk.image:
                for folder in KEPT_FOLDERS:
                    _copy(self.disk.image / Path(folder).name, host.path(folder))
                self._install_guards(host)
            for family, its_jobs in families_of(jobs).items():
                # From there, the clock reaches the guards that a module or cronctl starts.
                variables = on_clock_in(_clock_file(family))
                host.write(f"/etc/cron.d/{family}", "".join(f"{name}={value}\n" for name, value in variables.items()))
                self._apply(host, its_jobs)
            self.host, self.address = host, host.address

    def pull_plug(self):
        host, self.host = self.host, None
        image = self._lab.shared / f"images/{next(_numbers)}"
        image.mkdir(parents=True)
        folders = {Path(folder).name: os.open(host.path(folder), os.O_RDONLY) for folder in KEPT_FOLDERS}
        host.destroy()
        for name, fd in folders.items():
            _copy(f"/proc/{os.getpid()}/fd/{fd}", image / name)
            os.close(fd)
        self.disk = replace(self.disk, image=image, imaged_at=now())

    def swap_disk(self, original=None):
        """For a copy of that one, or a blank one."""
        self.disk = replace(original or Disk(""), name=f"{self.name}#{next(_numbers)}")

    def upgrade(self):
        try:
            self._install_guards(self.host)
        except ModuleFailed:
            if not self.is_disk_full:
                raise

    def edit(self, jobs, beforehand):
        """Returns whether the host has them now. A job that is running keeps its user and its port."""
        with self.tending, self.starting:
            beforehand(self)
            try:
                return bool(self.host) and self._apply(self.host, jobs)
            except ModuleFailed as refusal:
                if "try again when" not in str(refusal) and not self.is_disk_full:
                    raise
                return False

    def change_zone(self, zone):
        """As a person would, with no task. Only the last change leaves a trace, so each job launches in between."""
        with self.tending, self.starting:
            since = self._calendar.present("daily")
            if not self.host or zone == self.disk.zone or since < self.disk.zone_since + 8 * ROUND_SECONDS["daily"]:
                return False
            self.host.run(f"ln -sf /usr/share/zoneinfo/{zone} /etc/localtime; touch -h -d @{since} /etc/localtime")
            lines = {
                name: replace(line, eras=(*line.eras, Era(since, line.job, zone))) if line.job.is_daily else line
                for name, line in self.disk.lines.items()
            }
            self.disk = replace(self.disk, lines=lines, zone=zone, zone_since=since)
            return True

    def read_ledgers(self, family, most_ticks):
        with self.tending:
            if not self.host:
                return []
            began, clock = now(), self._calendar.present(family)
            environment = self._on_clock(self.host, family, clock)
            found = self._run_module(self.host, "cron_guarded_info", environment, ticks=most_ticks)["jobs"]
            ticks = {job["name"]: job["ticks"] for job in found}
            readings = []
            for line in self.disk.lines.values():
                if line.job.family == family:
                    outcomes = {tick["tick"]: tick["outcome"] for tick in ticks[line.job.title]}
                    oldest = min(outcomes) if len(outcomes) == most_ticks else 0
                    span = {"oldest": oldest, "clock": clock, "has_job_since": line.eras[0].since}
                    readings.append(Reading(line.job, self.disk.name, began, now(), outcomes, **span))
            return readings

    def cronctl(self, job, *arguments, variables=""):
        """Runs a command on that job. If it starts the job, that reads `variables`."""
        with self.tending:
            if not self.host:
                return None
            self.host.write(f"/run/{job.name}.by-hand", variables)
            environment = self._on_clock(self.host, job.family, self._calendar.present(job.family))
            argv = ["cronctl", arguments[0], self.disk.lines[job.name].job.title, *arguments[1:]]
            return self.host.run(list(map(str, argv)), env=environment, check=False, timeout=LONGEST_COMMAND)

    def run(self, command):
        with self.tending:
            return self.host and self.host.run(command, check=False)

    def _apply(self, host, jobs):
        family = jobs[0].family
        since = self._calendar.present(family)
        listed = [options_of(job, self._tick_seconds) for job in jobs]
        environment = self._on_clock(host, family, since)
        entries = self._run_module(host, "cron_guarded", environment, jobs=listed, cron_file=family)["jobs"]
        lines = dict(self.disk.lines)
        for job, entry in zip(jobs, entries, strict=True):
            eras = (*(lines[job.name].eras if job.name in lines else ()), Era(since, job, self.disk.zone))
            lines[job.name] = Line(eras, command_of(entry), " ".join(entry["entry"].split()[:5]))
        self.disk = replace(self.disk, lines=lines)
        return True

    def _on_clock(self, host, family, clock):
        host.write(_clock_file(family), f"{clock - time.time():+f}\n")
        # Modules sleep, which fails if only the wall clock is faked.
        return on_clock_in(_clock_file(family)) | {"FAKETIME_DONT_FAKE_MONOTONIC": "0"}

    def _install_guards(self, host):
        if not self._run_module(host, "cronlock_guards")["changed"]:
            raise AssertionError(f"nothing was installed on {self.name}")

    def _run_module(self, host, module, environment=None, **options):
        result = self._releases.run_module(host, module, environment or {}, **options)
        if result.get("failed"):
            raise ModuleFailed(result["msg"])
        return result


def _clock_file(family):
    return f"/run/{family}.clock"


def _copy(folder, target):
    subprocess.run(["cp", "--archive", f"{folder}/.", target], check=True)
