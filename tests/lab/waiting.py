"""Waiting for a condition, in place of fixed sleeps."""

import time


def wait_for(condition, what, timeout=30):
    """Return the first truthy value of condition(), or raise TimeoutError naming what was awaited."""
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        if waited > timeout:
            raise TimeoutError(f"waited {timeout} s for {what}")
        # Many conditions start a process, so a long wait asks less often.
        time.sleep(min(0.002 + waited / 5, 0.2))
    return value
