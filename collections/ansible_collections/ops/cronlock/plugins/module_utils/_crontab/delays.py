"""The `sleep 30;` with which a line may begin. Adoption leaves it in front of the guard, where it holds no lock."""

from __future__ import annotations

import re
from typing import NamedTuple

_SLEEP = r"(?:/bin/|/usr/bin/)?sleep[ \t]+(?P<count>[0-9]{1,6}(?:\.[0-9]+)?)(?P<unit>[smh]?)[ \t]*(?:;|&&)[ \t]*"
_PLAIN = re.compile(rf"(?P<before>{_SLEEP})(?P<command>[^\s;&|#].*)(?P<after>)", re.S)
_IN_BRACKETS = re.compile(rf"(?P<before>\([ \t]*{_SLEEP})(?P<command>[^\s;&|#()][^#()]*)(?P<after>(?<!\\)\)[ \t]*)")
_SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600}


class Delay(NamedTuple):
    """The text on each side of the command. By default there is none."""

    before: str = ""
    after: str = ""
    seconds: float = 0

    def around(self, command: str) -> str:
        return self.before + command + self.after


def split_delay(text: str) -> tuple[Delay, str]:
    """Only a fixed time counts, as nobody could say when a run after a random one is missed."""
    found = _PLAIN.fullmatch(text) or _IN_BRACKETS.fullmatch(text)
    if found is None:
        return Delay(), text
    seconds = float(found["count"]) * _SECONDS_IN[found["unit"]]
    return Delay(found["before"], found["after"], seconds), found["command"]
