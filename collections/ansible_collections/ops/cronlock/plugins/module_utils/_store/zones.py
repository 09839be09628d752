"""The host's time zones."""

from __future__ import annotations

import os
import time

from .._model.errors import GuardError
from .._model.record import TYPE_CHECKING
from .._model.text import printable
from .._model.timeline import Span, Timeline, followed_by

if TYPE_CHECKING:
    from .._model.job import Job
    from .._model.ticks import Zone


ZONE_FOLDER = "/usr/share/zoneinfo"
HOSTS_ZONE = "/etc/localtime"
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
    path = _file_of(name)
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        return file.read(4) == b"TZif"


def _file_of(name: str) -> str:
    return os.path.join(os.environ.get("TZDIR") or ZONE_FOLDER, name.lstrip(":")) if name else HOSTS_ZONE


def cron_zone(name: str = "") -> Zone:
    """The host's zone, or the named one. A TZ line in a crontab moves the job's clock, never cron's."""

    def offset_at(instant: int) -> int:
        if os.environ.get("TZ", "") != name:  # The C library has one zone at a time.
            _select(name)
        return time.localtime(instant).tm_gmtoff

    _select(name)
    return offset_at


def on_hosts_clock(epoch: float) -> time.struct_time:
    _select("")
    return time.localtime(epoch)


def _select(name: str) -> None:
    os.environ.pop("TZ", None)
    if name:
        os.environ["TZ"] = name
    time.tzset()


def checked_zone(name: str) -> Zone:
    """As `cron_zone`, for a guard: ticks in the wrong zone would drop runs or double them."""
    if not is_known_zone(name):
        raise GuardError(
            f"this host knows no time zone '{printable(name)}': give a name from {ZONE_FOLDER}, such as Asia/Tokyo, "
            "or install tzdata (tzdata-legacy for an old name)"
        )
    return cron_zone(name)


_rules: dict[str, str] = {}
_zones: dict[str, Zone] = {}


def rule_of(name: str) -> str:
    """Return a zone's present offsets and changes, as the last line of its file gives them for TZ."""
    if name not in _rules:
        try:
            with open(_file_of(name), "rb") as file:
                rule = file.read(1 << 16).rstrip(b"\n").rpartition(b"\n")[2].decode(errors="replace")
        except (OSError, ValueError):
            rule = ""
        is_rule = rule and rule.isascii() and rule.isprintable()
        _rules[name] = rule if is_rule else name or "UTC0"
    return _rules[name]


def zone_of(span: Span) -> Zone:
    """Return the zone as it was then, though the host's has been changed since."""
    name = span.zone if span.rule in ("", rule_of(span.zone)) else span.rule
    if name not in _zones:
        _zones[name] = cron_zone(name)
    return _zones[name]


def timeline_of(spans: tuple[Span, ...]) -> Timeline:
    return Timeline(spans, zone_of)


def timeline_for_ever(job: Job) -> Timeline:
    """Return its timeline as if it had always had its present schedule."""
    return timeline_of((span_of(job, 0),))


def span_of(job: Job, since: float, is_off: bool = False) -> Span:
    return Span(
        since=round(since, 3),
        schedule=" ".join(job.schedule.lower().lstrip("-").split()),
        zone=job.own_zone,
        rule=rule_of(job.own_zone),
        catch_up=int(job.late_window),
        group=printable(job.lock_group),
        is_off=is_off,
    )


def spans_up_to(spans: tuple[Span, ...], present: Span) -> tuple[Span, ...]:
    """Add a span that nobody noted when it began. If only the host's zone has changed, its file tells when."""
    last = spans[-1] if spans else None
    if last and not present.zone and last.rule != present.rule and last.is_like(present.replace(rule=last.rule)):
        changed = os.lstat(HOSTS_ZONE).st_mtime if os.path.lexists(HOSTS_ZONE) else 0
        if last.since < changed < present.since:
            present = present.replace(since=round(changed, 3))
    return followed_by(spans, present)
