"""Text for people to read, and numbers as they write them."""

from __future__ import annotations

import time

from .record import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence


LATEST_TIME = 1e11  # Later epochs are damage, and more than the C library can write.


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else "?" for char in text)


def duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"


def utc(epoch: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(min(epoch, LATEST_TIME)))


def parse_number(text: str, longest: int = 12) -> float | None:
    """A plain decimal number that is not negative, or None."""
    digits = text.replace(".", "", 1)
    if digits.isascii() and digits.isdigit() and len(digits) <= longest:
        return float(text)
    return None


def parse_time(text: str) -> float | None:
    """An epoch as it is stored, or None."""
    seconds = parse_number(text, longest=14)
    return seconds if seconds is not None and seconds < LATEST_TIME else None


def parse_fields(line: str) -> dict[str, str]:
    """Read a stored line of tab-separated `name=value` fields."""
    return dict(field.split("=", 1) for field in line.split("\t") if "=" in field)


def line_of(fields: dict[str, object]) -> str:
    return "\t".join(f"{name}={value}" for name, value in fields.items()) + "\n"


def quoted(word: str) -> str:
    """Return the word as a person would type it into a shell."""
    import shlex  # It loads `re`, which most launches do without.

    return shlex.quote(printable(word))


def parse_switch(text: str) -> bool | None:
    """True for yes and its like, False for no, its like and nothing, and None for any other word."""
    word = text.strip().lower()
    if word in ("yes", "true", "on", "1"):
        return True
    return False if word in ("", "no", "false", "off", "0") else None


def aligned(rows: Sequence[Sequence[str]], paint: Callable[[int, int, str], str] | None = None) -> list[str]:
    """Return the lines of a table. `paint` may colour a cell, given its row, its column and its text."""
    widths = [max(map(_width, column)) for column in zip(*rows)]
    lines = []
    for row_number, row in enumerate(rows):
        cells = []
        for column, text in enumerate(row):
            painted = paint(row_number, column, text) if paint else text
            cells.append(painted + " " * (widths[column] - _width(text)))
        lines.append("  ".join(cells).rstrip(" "))
    return lines


def _width(text: str) -> int:
    """Return how many of a terminal's columns the text takes."""
    if text.isascii():
        return len(text)
    import unicodedata

    spacing = [char for char in text if not unicodedata.combining(char)]
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in spacing)
