"""Hides the passwords in the text of a whole crontab."""

from __future__ import annotations

from .._core.secrets import HIDDEN, looks_secret, redacted
from .table import ASSIGNMENT


def redacted_table(text: str) -> str:
    """In a table, an assignment's value is the whole rest of its line."""
    lines = []
    for line in text.split("\n"):
        assignment = ASSIGNMENT.match(line, len(line) - len(line.lstrip("# \t")))
        is_secret = assignment and looks_secret(assignment["name"].strip("'\""))
        lines.append(line[: assignment.start("value")] + HIDDEN if assignment and is_secret else line)
    return redacted("\n".join(lines))
