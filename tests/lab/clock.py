"""A faked clock that several hosts can share, built on libfaketime.

redis-cli hangs under libfaketime: a job on this clock must run it with `env -u LD_PRELOAD`.
"""

import ctypes
import struct
import time
from pathlib import Path

from lab.namespaces import libc

SYSTEM_CLOCKS = (time.CLOCK_REALTIME, time.CLOCK_MONOTONIC, time.CLOCK_MONOTONIC_RAW, time.CLOCK_BOOTTIME)


class Clock:
    """Shows start_at (an epoch; by default the real time) when made, and runs at speed from then on."""

    def __init__(self, speed, start_at=None):
        self.speed = speed
        self._readings = [time.clock_gettime_ns(clock) for clock in SYSTEM_CLOCKS]
        self._origin = self._readings[0] / 1e9
        self._offset = 0 if start_at is None else start_at - self._origin

    def now(self):
        return self._origin + self._offset + (time.time() - self._origin) * self.speed

    def install(self, host, skew):
        """Return the environment that puts a process of host on this clock.

        libfaketime counts from an origin that its first process leaves in shared memory. Writing that record
        here gives every host the same origin, whenever its cron starts.
        """
        name = f"clock{self._readings[0]}"
        if not host.path(f"/dev/shm/{name}").exists():
            timespecs = [part for reading in self._readings for part in divmod(reading, 10**9)]
            host.write(f"/dev/shm/{name}", struct.pack("2Q8q", 0, 0, *timespecs), mode=0o666)
            semaphore = ctypes.create_string_buffer(32)
            libc.sem_init(semaphore, 1, 1)
            host.write(f"/dev/shm/sem.{name}", semaphore.raw, mode=0o666)
        environment = {
            "LD_PRELOAD": _library(),
            "FAKETIME": f"{self._offset + skew:+f} x{self.speed}",
            "FAKETIME_SHARED": f"/{name} /{name}",
            # Faked file times would make every .pyc look stale, and each Python job recompile its imports.
            "NO_FAKE_STAT": "1",
        }
        self._check(host, environment, skew)
        return environment

    def _check(self, host, environment, skew):
        # The record is private to libfaketime, so another release may lay it out differently.
        earliest = self.now() + skew
        seen = float(host.run(["date", "+%s.%N"], env=environment).stdout)
        if not earliest - 0.01 <= seen <= self.now() + skew + 0.01:
            raise RuntimeError(f"libfaketime shows {seen} on {host.name} instead of {earliest}")


def _library():
    for path in Path("/usr/lib").glob("*/faketime/libfaketime.so.1"):
        return str(path)
    raise FileNotFoundError("libfaketime is not installed")
