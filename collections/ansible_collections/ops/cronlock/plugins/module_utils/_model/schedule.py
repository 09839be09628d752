"""Cron schedules as Debian cron and cronie read them, on a wall clock that has no time zone.

Wall times are seconds since 1970-01-01 00:00 on that clock.
"""

from __future__ import annotations

import time

from .errors import GuardError
from .record import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Iterator


MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
FORWARDS = 1
BACKWARDS = -1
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
# A schedule's period, from the shortest.
NO_PERIOD, HOURLY, DAILY, WEEKLY, MONTHLY = range(5)
_DAYS_IN_ALL_CALENDARS = 28 * 366  # After 28 years, dates fall on the same weekdays again.
_MOST_DIGITS = 9
_LAST_DAY = "l"
_LAST_WEEKDAY = "lw"
_LAST = -1  # In place of the 1 to 5 after a #.
_FRIDAY = 5
_SUNDAY = 0
_SATURDAY = 6
_MONTH_END_FORMS = "a task's schedule takes L or LW as the day, and 5L or 1#2 as the weekday"


class ScheduleError(GuardError):
    pass


class BackwardRange(ScheduleError):
    """Debian cron accepts such a range, and never fires on it."""


class Field:
    def __init__(self, name: str, low: int, high: int, words: str = "") -> None:
        self.name = name
        self.low = low
        self.high = high
        self._words = {word: value for value, word in enumerate(words.split(), low)}

    def parse(self, text: str) -> list[int]:
        values: set[int] = set()
        for part in text.split(","):
            values.update(self._expand(part))
        return sorted(values)

    def _expand(self, part: str) -> range:
        """One item of a list: `*`, `5` or `5-20`, and perhaps a step, as in `5-20/3`."""
        span, slash, step = part.partition("/")
        if slash and not (_is_number(step) and int(step) > 0):
            raise ScheduleError(f"{self.name} '{part}' needs a step of 1 or more after the /")
        stride = int(step) if slash else 1
        if span == "*":
            return range(self.low, self.high + 1, stride)
        first, dash, last = span.partition("-")
        low = self._value(first, part)
        high = self._value(last, part) if dash else low
        if slash and not dash:
            raise ScheduleError(f"{self.name} '{part}' steps from a single value: write {first}-{self.high}/{step}")
        if low > high:
            is_weekend = (low, high) == (_SATURDAY, _SUNDAY)
            fix = f"{first},{last}" if is_weekend else f"{low}-{self.high},{self.low}-{high}"
            raise BackwardRange(f"{self.name} '{part}' runs backwards, so it never fires: write {fix}")
        return range(low, high + 1, stride)

    def _value(self, text: str, part: str) -> int:
        value = int(text) if _is_number(text) else self._words.get(text.lower())
        if value is None or not self.low <= value <= self.high:
            names = f", or a name such as {next(iter(self._words))}" if self._words else ""
            if text.lower().strip("0123456789") in (_LAST_DAY, _LAST_WEEKDAY) or "#" in text:
                raise ScheduleError(f"{self.name} '{part}' is not valid there: {_MONTH_END_FORMS}")
            raise ScheduleError(f"{self.name} '{part}' is out of range: use {self.low} to {self.high}{names}")
        return value


def _is_number(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) <= _MOST_DIGITS


FIELDS = (
    Field("minute", 0, 59),
    Field("hour", 0, 23),
    Field("day", 1, 31),
    Field("month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    Field("weekday", 0, 7, "sun mon tue wed thu fri sat"),
)
_MINUTE, _HOUR, _DAY, _MONTH, _WEEKDAY = FIELDS


def has_month_ends(text: str) -> bool:
    """Whether the schedule has L, LW, 5L or 1#2, which no cron reads."""
    parts = text.lower().split()
    return len(parts) == len(FIELDS) and ("l" in parts[2] + parts[4] or "#" in parts[4])


def _weekdays_in(item: str) -> list[tuple[int, int]]:
    weekday, hash_sign, number = item.partition("#")
    place = 0
    if hash_sign:
        if number not in ("1", "2", "3", "4", "5"):
            raise ScheduleError(f"weekday '{item}' is in no month: use #1 to #5, or {weekday}L for the last")
        place = int(number)
    elif item.endswith("l") and item != "l":
        weekday, place = item[:-1], _LAST
    weekdays = _WEEKDAY.parse(weekday)
    if place and not weekday.isalnum():
        raise ScheduleError(f"weekday '{item}' has a range: list each day, as in 1#2,2#2")
    return [(each % 7, place) for each in weekdays]  # Sunday is 0 or 7.


class Schedule:
    def __init__(self, text: str) -> None:
        parts = WORDS.get(text, text).split()
        if len(parts) != len(FIELDS):
            raise ScheduleError(f"schedule '{text}' needs five fields, or one of {', '.join([*WORDS, REBOOT])}")
        self.minutes = _MINUTE.parse(parts[0])
        self.hours = _HOUR.parse(parts[1])
        self._months = frozenset(_MONTH.parse(parts[3]))
        days = parts[2].lower().split(",")
        self._last_days = frozenset(days).intersection((_LAST_DAY, _LAST_WEEKDAY))
        self._days = frozenset(day for item in days if item not in self._last_days for day in _DAY.parse(item))
        # Each with its place in the month, or with 0 for all.
        self._weekdays = frozenset(pair for item in parts[4].lower().split(",") for pair in _weekdays_in(item))

        starred = {field.name for field, part in zip(FIELDS, parts) if part.startswith("*")}
        # With no star at the start of either, it is enough for cron that the day or the weekday matches.
        self._needs_both_days = "day" in starred or "weekday" in starred
        # When the clocks change, cron makes up for a fixed time that is skipped, and does not repeat one.
        self.is_fixed = "minute" not in starred and "hour" not in starred

    def meaning(self) -> tuple[object, ...]:
        """Equal for two ways to write the same fields."""
        return tuple(self.minutes), tuple(self.hours), self._dates()

    def _dates(self) -> tuple[object, ...]:
        return self._days, self._last_days, self._months, self._weekdays, self._needs_both_days

    def period(self) -> int:
        """Return the longest of hour, day, week and month in which it never has two ticks."""
        if len(self.minutes) > 1:
            return NO_PERIOD
        if len(self.hours) > 1:
            return HOURLY
        if self._dates() not in _periods:
            _periods[self._dates()] = self._period_of_dates()
        return _periods[self._dates()]

    def _period_of_dates(self) -> int:
        for period, number_of in ((MONTHLY, month_of), (WEEKLY, week_of)):
            previous = None
            for number in map(number_of, filter(self.fires_on, range(_DAYS_IN_ALL_CALENDARS))):
                if number == previous:
                    break
                previous = number
            else:
                return period
        return DAILY

    def ever_fires(self) -> bool:
        if not self._needs_both_days:
            return True  # Every month has every weekday, and sooner or later five of it.
        if self._last_days or any(place for weekday, place in self._weekdays):
            return any(map(self.fires_on, range(_DAYS_IN_ALL_CALENDARS)))
        return any(min(self._days) <= LONGEST_MONTHS[month - 1] for month in self._months)

    def fires_on(self, day: int) -> bool:
        """`day` counts from 1970-01-01."""
        date = time.gmtime(day * DAY)
        if date.tm_mon not in self._months:
            return False
        weekday = (date.tm_wday + 1) % 7  # Python's week starts on Monday, and cron's on Sunday.
        days_left = _days_in_month(date) - date.tm_mday
        is_last_weekday = _SUNDAY < weekday <= _FRIDAY and days_left <= (2 if weekday == _FRIDAY else 0)
        is_its_day = (
            date.tm_mday in self._days
            or (_LAST_DAY in self._last_days and days_left == 0)
            or (_LAST_WEEKDAY in self._last_days and is_last_weekday)
        )
        is_its_weekday = (
            (weekday, 0) in self._weekdays
            or (weekday, (date.tm_mday + 6) // 7) in self._weekdays
            or ((weekday, _LAST) in self._weekdays and days_left < 7)
        )
        return is_its_day and is_its_weekday if self._needs_both_days else is_its_day or is_its_weekday

    def times_of_day(self) -> list[int]:
        return [hour * HOUR + minute * MINUTE for hour in self.hours for minute in self.minutes]

    def walls(self, start: int, direction: int) -> Iterator[int]:
        """The scheduled wall times from `start` on, going FORWARDS or BACKWARDS."""
        hours = self.hours[::direction]
        minutes = self.minutes[::direction]
        first_day = start // DAY
        for day in range(first_day, first_day + direction * LONGEST_WAIT_DAYS, direction):
            if not self.fires_on(day):
                continue
            for hour in hours:
                start_of_hour = day * DAY + hour * HOUR
                if not is_at_or_past(start_of_hour + minutes[-1] * MINUTE, start, direction):
                    continue
                for minute in minutes:
                    wall = start_of_hour + minute * MINUTE
                    if is_at_or_past(wall, start, direction):
                        yield wall


def _days_in_month(date: time.struct_time) -> int:
    is_leap_year = date.tm_year % 4 == 0 and (date.tm_year % 100 != 0 or date.tm_year % 400 == 0)
    return 28 if date.tm_mon == 2 and not is_leap_year else LONGEST_MONTHS[date.tm_mon - 1]


def is_at_or_past(moment: int, start: int, direction: int) -> bool:
    return moment >= start if direction == FORWARDS else moment <= start


_periods: dict[object, int] = {}  # Finding one can take 10 ms, and many jobs have the same dates.


def week_of(day: int) -> int:
    """Number the weeks, which begin on Monday. Day 0 was a Thursday."""
    return (day + 3) // 7


def month_of(day: int) -> int:
    date = time.gmtime(day * DAY)
    return date.tm_year * 12 + date.tm_mon
