"""Waiting for a condition, in place of fixed sleeps."""

import time


def wait_for(condition, what, timeout=30):
    """Return the first truthy value of condition(), or raise TimeoutError naming what was awaited."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return value
