"""Speeds up Ansible's packing of a module. This module is private to the collection."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Ansible parses every file that a module imports, and the garbage collector spends 0.4 s on the syntax trees."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # Or it would go through them all at once. The process ends with the task.
        if was_enabled:
            gc.enable()
