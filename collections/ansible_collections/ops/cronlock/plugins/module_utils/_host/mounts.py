"""A look at a dead network mount never returns, so it is taken in a thread that can be left behind."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from contextlib import suppress

PATIENCE = 5  # Seconds.
_THREAD_NAME = "look at a disk"


def start_looking(look: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=look, name=_THREAD_NAME, daemon=True)
    thread.start()
    return thread


def disk_answers(path: str) -> bool:
    """False too while an earlier look hangs: a change of user waits for every thread, and would hang with it."""
    if any(thread.name == _THREAD_NAME for thread in threading.enumerate()):
        return False

    def look() -> None:
        with suppress(OSError):  # An error is an answer.
            os.statvfs(path)  # Unlike stat, this is not answered from a cache.

    thread = start_looking(look)
    thread.join(PATIENCE)
    return not thread.is_alive()
