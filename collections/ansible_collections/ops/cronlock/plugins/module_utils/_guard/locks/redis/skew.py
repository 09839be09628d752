"""Compares this host's clock with Redis's."""

from __future__ import annotations

import time

from ...._core.errors import GuardError
from ...._core.record import TYPE_CHECKING, Record
from .replies import Time, expect

if TYPE_CHECKING:
    from collections.abc import Callable

    from .replies import Reply

PRECISE_ENOUGH = 0.25


class ClockOffset(Record):
    seconds: float  # How far this host is ahead.
    uncertainty: float

    def refuse_beyond(self, max_skew: float) -> None:
        if abs(self.seconds) - self.uncertainty > max_skew:
            raise GuardError(
                f"this host's clock is {self.seconds:+.0f} s from Redis's, which is more than CRONLOCK_MAX_SKEW "
                f"({max_skew:g} s): set the clock"
            )


def measure_offset(ask_time: Callable[[], Reply]) -> ClockOffset:
    """Asks a second time if Redis kept the first question waiting."""
    first = _one_reading(ask_time)
    if first.uncertainty <= PRECISE_ENOUGH:
        return first
    return min(first, _one_reading(ask_time), key=lambda reading: reading.uncertainty)


def _one_reading(ask_time: Callable[[], Reply]) -> ClockOffset:
    """Redis reads its clock at some moment between the question and the answer."""
    asked = time.time()
    redis_time = expect(Time, ask_time()).seconds
    answered = time.time()
    return ClockOffset(seconds=(asked + answered) / 2 - redis_time, uncertainty=abs(answered - asked) / 2)
