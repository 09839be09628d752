"""The hosts that run jobs, and the jobs that they run."""

import threading

from chaos.records import Job
from support.modules import ModuleFailed, command_of

# A lease of one tick is what a per-minute job gets. A longer one outlasts the wait after Redis restarts.
JOBS = (
    Job("plain", "cronlock", "root"),
    Job("unprivileged", "cronlock", "alice"),
    Job("stubborn", "cronlock", "alice", traits=("ignores_term",)),
    Job("straying", "cronlock", "root", traits=("leaves_group",)),
    Job("unruly", "cronlock", "alice", traits=("ignores_term", "leaves_group")),
    Job("patient", "cronlock", "root", lease_ticks=4),
    Job("patient-stubborn", "cronlock", "alice", lease_ticks=4, traits=("ignores_term",)),
    Job("local", "solo", "root"),
    Job("local-unruly", "solo", "alice", traits=("ignores_term", "leaves_group")),
)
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
    def __init__(self, lab, name, releases, redis_settings, tick_seconds):
        self.name = name
        self.host = None  # While it is down.
        self.address = None
        self.commands = {}
        self.minutes_ahead = self.seconds_late = 0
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
            self._install(host)
            self.host, self.address = host, host.address

    def upgrade(self):
        try:
            self._install(self.host)
        except ModuleFailed:
            if not self.is_disk_full:
                raise

    def run(self, command):
        with self.tending:
            return self.host and self.host.run(command, check=False)

    def _install(self, host):
        result = self._apply(host, "cron_guarded", jobs=[self._options(job) for job in JOBS])
        if not result["changed"]:
            raise AssertionError(f"nothing was installed on {self.name}")
        self.commands = {entry["name"]: command_of(entry) for entry in result["jobs"]}

    def _options(self, job):
        command = " ".join(("LD_PRELOAD= exec sh /shared/job.sh", *job.traits))
        options = {"name": job.name, "guard": job.guard, "user": job.user, "schedule": "* * * * *", "job": command}
        return options | ({"lease": job.lease_ticks * self._tick_seconds} if job.guard == "cronlock" else {})

    def _apply(self, host, module, **options):
        result = self._releases.run_module(host, module, **options)
        if result.get("failed"):
            raise ModuleFailed(result["msg"])
        return result
