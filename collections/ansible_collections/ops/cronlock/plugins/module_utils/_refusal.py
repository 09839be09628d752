"""The one exception that a task fails with. This module is private to the collection."""

from __future__ import annotations

from ._crontab.secrets import redacted


class Refusal(Exception):
    """Why a task cannot be done, and what to do about it, worded for the operator."""


def shown(value: object) -> str:
    """A value as a message quotes it."""
    text = repr(redacted(value)) if isinstance(value, str) else redacted(repr(value))
    return text if len(text) <= 120 else f"{text[:100]}... ({len(text)} characters)"
