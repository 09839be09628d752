"""How a task fails. This module is private to the collection."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ._core.secrets import redacted


class Refusal(Exception):
    """Why a task cannot be done, and what to do about it, worded for the operator."""


@dataclass(frozen=True)
class Failure:
    """Why something will not work, for a caller that may refuse, warn or merely report. None stands for no failure."""

    reason: str

    def __str__(self) -> str:
        return self.reason


@contextmanager
def about_job(name: str) -> Iterator[None]:
    try:
        yield
    except Refusal as error:
        raise Refusal(f"job {shown(name)}: {error}") from error


def shown(value: object) -> str:
    """A value as a message quotes it."""
    text = repr(redacted(value)) if isinstance(value, str) else redacted(repr(value))
    return text if len(text) <= 120 else f"{text[:100]}... ({len(text)} characters)"
