"""A kernel timer that resumes this process at a deadline, even from SIGSTOP or a suspended host."""

from __future__ import annotations

import ctypes
import struct
import time

from ..._store.system import clock, signal

SIGEV_SIGNAL = 0
SIGEVENT_BYTES = 64
REPEAT_NANOSECONDS = 100_000_000


class WakeTimer:
    def __init__(self) -> None:
        self._library = ctypes.CDLL("librt.so.1", use_errno=True)
        self._timer = ctypes.c_void_p()
        event = struct.pack("Pii", 0, signal.SIGCONT, SIGEV_SIGNAL).ljust(SIGEVENT_BYTES, b"\0")
        if self._library.timer_create(time.CLOCK_BOOTTIME, event, ctypes.byref(self._timer)) != 0:
            raise OSError(ctypes.get_errno(), "cannot create a timer")

    def set(self, deadline: float) -> None:
        seconds, fraction = divmod(max(deadline - clock(), 0.001), 1)
        times = struct.pack("llll", 0, REPEAT_NANOSECONDS, int(seconds), int(fraction * 1e9))
        self._library.timer_settime(self._timer, 0, times, None)

    def cancel(self) -> None:
        self._library.timer_delete(self._timer)
