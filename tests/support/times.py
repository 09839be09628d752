"""Instants and zones to hand to code that takes them as arguments."""

from datetime import datetime
from zoneinfo import ZoneInfo


def epoch(text):
    return int(datetime.fromisoformat(text).timestamp())


def zone_named(name):
    return lambda instant: int(datetime.fromtimestamp(instant, ZoneInfo(name)).utcoffset().total_seconds())


NOON = epoch("2026-06-01T12:00:00Z")  # A Monday.
UTC = zone_named("UTC")
BERLIN = zone_named("Europe/Berlin")
