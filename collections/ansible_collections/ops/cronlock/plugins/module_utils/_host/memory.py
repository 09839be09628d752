"""Remembers answers about the host for the length of one task."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar, cast

Function = TypeVar("Function", bound="Callable[..., object]")

_cache_clearers: list[Callable[[], None]] = []


def once_per_task(function: Function) -> Function:
    cached = lru_cache(maxsize=None)(function)
    _cache_clearers.append(cached.cache_clear)
    return cast(Function, cached)


def forget_earlier_tasks() -> None:
    """Under Mitogen one process serves a whole play, and the host changes between its tasks."""
    for clear in _cache_clearers:
        clear()
