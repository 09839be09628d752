"""Times as people type them, and as we print them, read in a job's zone."""

from __future__ import annotations

import calendar
import re
import time
from typing import TYPE_CHECKING, NamedTuple

from .problems import Refusal, shown
from .schedule import DAY, HOUR, MINUTE

if TYPE_CHECKING:
    from .ticks import Zone

_EPOCH = re.compile(r"@?(\d{9,11})(?:\.0*)?", re.A)
_DATE_AND_TIME = re.compile(
    r"(?P<date>\d{4}-\d\d?-\d\d?)"
    r"(?:(?:t|\s+)(?P<clock>\d\d?:\d\d)(?P<seconds>:\d\d)?(?:\.\d+)?"
    r"\s*(?P<zone>z|utc|gmt|(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?",
    re.A,
)


class Moment(NamedTuple):
    """An instant, or all of a day."""

    first: int
    last: int


def read_moment(option: str, typed: object, zone: Zone) -> Moment:
    text = str(typed).strip().lower()
    epoch = _EPOCH.fullmatch(text)
    if epoch:
        return Moment(int(epoch[1]), int(epoch[1]))
    found = _DATE_AND_TIME.fullmatch(text)
    wall = _wall_of(found) if found else None
    if found is None or wall is None:
        raise Refusal(f"{option} {shown(typed)} is not a time", "write 2027-01-14, 2027-01-14 02:30 or an epoch")
    if not found["clock"]:
        return Moment(_instants(wall, zone)[0], _instants(wall + DAY, zone)[0] - 1)
    if found["zone"]:
        offset = int(found["hours"] or 0) * HOUR + int(found["minutes"] or 0) * MINUTE
        instant = wall + offset if found["sign"] == "-" else wall - offset
        return Moment(instant, instant)
    instants = _instants(wall, zone)
    return Moment(instants[0], instants[-1])


def in_zone(epoch: float, zone: Zone) -> str:
    """Return the time in a form that `read_moment` takes back."""
    offset = zone(int(epoch))
    hours, minutes = divmod(abs(offset) // MINUTE, 60)
    name = f"{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}" if offset else "UTC"
    return f"{time.strftime('%Y-%m-%d %H:%M', time.gmtime(epoch + offset))} {name}"


def _wall_of(found: re.Match[str]) -> int | None:
    text = f"{found['date']} {found['clock'] or '00:00'}{found['seconds'] or ':00'}"
    try:
        return calendar.timegm(time.strptime(text, "%Y-%m-%d %H:%M:%S"))
    except ValueError:
        return None


def _instants(wall: int, zone: Zone) -> list[int]:
    """Return both for a time that the clocks repeat. For one that they skip, return a range that has their jump."""
    candidates = sorted({wall - zone(wall - DAY), wall - zone(wall + DAY)})
    return [instant for instant in candidates if instant + zone(instant) == wall] or candidates
