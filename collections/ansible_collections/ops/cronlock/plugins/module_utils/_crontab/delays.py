"""The `sleep 30;` with which a line may begin. Adoption leaves it in front of the guard, where it holds no lock."""

from __future__ import annotations

import re
from typing import NamedTuple

_SLEEP = r"(?:/bin/|/usr/bin/)?sleep[ \t]+(?P<count>[0-9]{1,6}(?:\.[0-9]+)?)(?P<unit>[smh]?)[ \t]*(?:;|&&)[ \t]*"
_PLAIN = re.compile(rf"(?P<before>{_SLEEP})(?P<command>[^\s;&|#].*)(?P<after>)", re.S)
_IN_BRACKETS = re.compile(rf"(?P<before>\([ \t]*{_SLEEP})(?P<command>[^\s;&|#()][^#()]*)(?P<after>(?<!\\)\)[ \t]*)")
_IN_BRACES = re.compile(rf"\{{ (?P<before>[ \t]*{_SLEEP})(?P<call>.*)\((?P<rest>[^()]*)\)'; \}}(?P<after>[ \t]*)")
_SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600}


class Delay(NamedTuple):
    """The text on each side of the command. By default there is none."""

    before: str = ""
    after: str = ""
    seconds: float = 0

    def around(self, command: str) -> str:
        return self.before + command + self.after

    def around_guard(self, call: str, quoted_command: str) -> str:
        """Brackets move into the guard, which could not take the place of cron's shell from inside them."""
        if not self.after:
            return self.around(f"{call} {quoted_command}")
        return f"{{ {self.before[1:]}{call} '({quoted_command[1:-1]})'; }}{self.after[1:]}"


def split_delay(text: str) -> tuple[Delay, str]:
    """Only a fixed time counts, as nobody could say when a run after a random one is missed."""
    found = _PLAIN.fullmatch(text) or _IN_BRACKETS.fullmatch(text)
    if found is None:
        return Delay(), text
    return Delay(found["before"], found["after"], _seconds(found)), found["command"]


def split_delay_of_guard(text: str) -> tuple[Delay, str]:
    """Undoes `Delay.around_guard`."""
    found = _IN_BRACES.fullmatch(text)
    if found is None:
        return split_delay(text)
    return Delay("(" + found["before"], ")" + found["after"], _seconds(found)), f"{found['call']}{found['rest']}'"


def _seconds(found: re.Match[str]) -> float:
    return float(found["count"]) * _SECONDS_IN[found["unit"]]
