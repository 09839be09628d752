"""Cron schedules as Debian cron and cronie read them, on a wall clock that has no time zone.

Wall times are seconds since 1970-01-01 00:00 on that clock.
"""

from __future__ import annotations

import time

from .base import TYPE_CHECKING, GuardError

if TYPE_CHECKING:
    from collections.abc import Iterator

MINUTE, HOUR, DAY = 60, 3600, 86400
REBOOT = "@reboot"
WORDS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
LONGEST_MONTHS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
# 29 February on a given weekday can be 40 years away.
LONGEST_WAIT_DAYS = 41 * 366


class ScheduleError(GuardError):
    pass


class BackwardRange(ScheduleError):
    """Debian cron accepts such a range, and never fires on it."""


class Field:
    def __init__(self, name: str, low: int, high: int, words: str = "") -> None:
        self.name, self.low, self.high = name, low, high
        self._words = {word: low + index for index, word in enumerate(words.split())}

    def parse(self, text: str) -> list[int]:
        return sorted({value for part in text.split(",") for value in self._expand(part)})

    def _expand(self, part: str) -> range:
        span, slash, step = part.partition("/")
        first, dash, last = span.partition("-")
        if slash and not (_is_number(step) and int(step) > 0):
            raise ScheduleError(f"{self.name} '{part}' needs a step of 1 or more after the /")
        if span == "*":
            return range(self.low, self.high + 1, int(step or 1))
        low, high = self._value(first, part), self._value(last if dash else first, part)
        if slash and not dash:
            raise ScheduleError(f"{self.name} '{part}' steps from a single value: write {first}-{self.high}/{step}")
        if low > high:
            fix = f"{first},{last}" if (low, high) == (6, 0) else f"{low}-{self.high},{self.low}-{high}"
            raise BackwardRange(f"{self.name} '{part}' runs backwards, so it never fires: write {fix}")
        return range(low, high + 1, int(step or 1))

    def _value(self, text: str, part: str) -> int:
        value = int(text) if _is_number(text) else self._words.get(text.lower(), -1)
        if not self.low <= value <= self.high:
            names = f", or a name such as {next(iter(self._words))}" if self._words else ""
            raise ScheduleError(f"{self.name} '{part}' is out of range: use {self.low} to {self.high}{names}")
        return value


def _is_number(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 10


FIELDS = (
    Field("minute", 0, 59),
    Field("hour", 0, 23),
    Field("day", 1, 31),
    Field("month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    Field("weekday", 0, 7, "sun mon tue wed thu fri sat"),
)


class Schedule:
    def __init__(self, text: str) -> None:
        parts = WORDS.get(text, text).split()
        if len(parts) != len(FIELDS):
            raise ScheduleError(f"schedule '{text}' needs five fields, or one of {', '.join([*WORDS, REBOOT])}")
        self.minutes, self.hours, days, months, weekdays = (field.parse(part) for field, part in zip(FIELDS, parts))
        self._days, self._months, self._weekdays = set(days), set(months), {day % 7 for day in weekdays}
        self._needs_both_days = parts[2].startswith("*") or parts[4].startswith("*")
        # Cron catches up on a fixed job, and holds it back, when the clock changes.
        self.is_fixed = not (parts[0].startswith("*") or parts[1].startswith("*"))

    def ever_fires(self) -> bool:
        return not self._needs_both_days or any(min(self._days) <= LONGEST_MONTHS[month - 1] for month in self._months)

    def fires_on(self, day: int) -> bool:
        date = time.gmtime(day * DAY)
        by_date, by_weekday = date.tm_mday in self._days, (date.tm_wday + 1) % 7 in self._weekdays
        matches = by_date and by_weekday if self._needs_both_days else by_date or by_weekday
        return matches and date.tm_mon in self._months

    def times_of_day(self) -> list[int]:
        return [hour * HOUR + minute * MINUTE for hour in self.hours for minute in self.minutes]

    def walls(self, start: int, direction: int) -> Iterator[int]:
        """The scheduled wall times from `start` on, forwards (1) or backwards (-1)."""
        times = self.times_of_day()[::direction]
        for day in range(start // DAY, start // DAY + direction * LONGEST_WAIT_DAYS, direction):
            if self.fires_on(day):
                yield from (day * DAY + at for at in times if (day * DAY + at - start) * direction >= 0)
