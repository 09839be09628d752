"""The host's time zones."""

from __future__ import annotations

import os
import time

from .._model.errors import GuardError
from .._model.record import TYPE_CHECKING
from .._model.text import printable

if TYPE_CHECKING:
    from .._model.ticks import Zone


ZONE_FOLDER = "/usr/share/zoneinfo"
_NAMES_OF_UTC = ("UTC", "GMT", "Etc/UTC", "Etc/GMT")  # These come out right on a host with no zone files.
_ABBREVIATION = r"(?:[A-Za-z]{3,}|<[A-Za-z0-9+-]{3,}>)"
_OFFSET = r"[+-]?\d{1,3}(?::\d\d?){0,2}"
_CHANGE = rf",(?:J?\d+|M\d\d?\.\d\.\d)(?:/{_OFFSET})?"
_POSIX_RULE = rf"{_ABBREVIATION}{_OFFSET}(?:{_ABBREVIATION}(?:{_OFFSET})?(?:{_CHANGE}{_CHANGE})?)?"


def is_known_zone(name: str) -> bool:
    """Whether this host understands `name` as a value of TZ. The C library takes any other for UTC, in silence.

    As in `cron_zone`, no name means the host's own zone.
    """
    name = name[1:] if name.startswith(":") else name
    if not name or name in _NAMES_OF_UTC or _is_zone_file(name):
        return True
    import re  # Few zones need it, and solo must start quickly.

    return re.fullmatch(_POSIX_RULE, name, re.ASCII) is not None


def _is_zone_file(name: str) -> bool:
    path = os.path.join(os.environ.get("TZDIR") or ZONE_FOLDER, name)
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        return file.read(4) == b"TZif"


def cron_zone(name: str = "") -> Zone:
    """The host's zone, or the named one. A TZ line in a crontab moves the job's clock, never cron's."""
    os.environ.pop("TZ", None)
    if name:
        os.environ["TZ"] = name
    time.tzset()
    return lambda instant: time.localtime(instant).tm_gmtoff


def checked_zone(name: str) -> Zone:
    """As `cron_zone`, for a guard: ticks in the wrong zone would drop runs or double them."""
    if not is_known_zone(name):
        raise GuardError(
            f"this host knows no time zone '{printable(name)}': give a name from {ZONE_FOLDER}, such as Asia/Tokyo, "
            "or install tzdata (tzdata-legacy for an old name)"
        )
    return cron_zone(name)
