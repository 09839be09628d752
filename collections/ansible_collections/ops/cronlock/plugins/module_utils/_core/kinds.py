"""The kinds of value that an option takes. Each reads a flag, reads YAML, and writes a flag."""

from __future__ import annotations

from .job import AUTO
from .record import TYPE_CHECKING
from .text import parse_number, parse_switch

if TYPE_CHECKING:
    from typing import Any

    from .job import Timeout

UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


class BadValue(Exception):
    """The rest of a sentence that starts with the option and its value."""


class Kind:
    """Text, unless a subclass says otherwise."""

    placeholder = "TEXT"
    ansible_type = "str"

    def argument_spec(self) -> dict[str, Any]:
        return {"type": self.ansible_type}

    def from_flag(self, text: str) -> Any:
        return text

    def from_yaml(self, text: str) -> Any:
        return self.from_flag(text)

    def to_flag(self, value: Any) -> str:
        return str(value)


class Text(Kind):
    def __init__(self, placeholder: str = "TEXT") -> None:
        self.placeholder = placeholder


class Key(Kind):
    placeholder = "KEY"

    def argument_spec(self) -> dict[str, Any]:
        return {"type": "str", "no_log": False}  # Ansible takes any key for a secret.


class Folder(Kind):
    placeholder = "FOLDER"

    def __init__(self, may_start_at_home: bool = False) -> None:
        # Ansible would take a ~ for the home of the task's user, so the job's user's has to pass as plain text.
        self._starts = ("/", "~") if may_start_at_home else ("/",)
        self.ansible_type = "str" if may_start_at_home else "path"

    def from_yaml(self, text: str) -> str:
        if not text.startswith(self._starts):
            raise BadValue("is not an absolute path: start it with /")
        return text


class Choice(Kind):
    """Ansible is not told the words, as it would insist on their letter case."""

    def __init__(self, *words: str) -> None:
        self.words = words
        self.placeholder = "|".join(words)

    def from_flag(self, text: str) -> str:
        if text.lower() not in self.words:
            raise BadValue(f"is not valid: give one of {', '.join(self.words)}")
        return text.lower()


class Switch(Kind):
    """As a flag it stands alone, and `=0` or `=no` turns it off."""

    def argument_spec(self) -> dict[str, Any]:
        return {"type": "bool", "default": False}

    def from_flag(self, text: str) -> bool:
        return parse_switch(text) is not False

    def from_yaml(self, text: str) -> bool:
        return text == "true"  # Ansible has read `yes`, `on` and their like already.


class Count(Kind):
    ansible_type = "raw"

    def __init__(self, noun: str, lowest: int, highest: int, placeholder: str = "N") -> None:
        self.noun = noun
        self.lowest = lowest
        self.highest = highest
        self.placeholder = placeholder

    def from_flag(self, text: str) -> int:
        number = parse_number(text.strip() or "0")
        if number is None or "." in text:
            raise BadValue(f"is not {self.noun}")
        return int(number)

    def from_yaml(self, text: str) -> int:
        number = parse_number(text)
        if number is None or not number.is_integer() or not self.lowest <= number <= self.highest:
            raise BadValue(f"is not valid: give {self.noun} from {self.lowest} to {self.highest}")
        return int(number)


class Duration(Kind):
    placeholder = "SECONDS"
    ansible_type = "raw"
    noun = "seconds or a duration,"

    def __init__(self, shortest: int, longest: int) -> None:
        self.shortest = shortest
        self.longest = longest

    def from_flag(self, text: str) -> Timeout:
        seconds = parse_number(text.strip() or "0")
        if seconds is None:
            raise BadValue("is not a number of seconds")
        return seconds

    def from_yaml(self, text: str) -> Timeout:
        seconds = _seconds_in(text)
        if seconds is None or not self.shortest <= seconds <= self.longest:
            span = f"from {self.shortest}s to {self.longest // UNITS['d']}d"
            raise BadValue(f"is not valid: give {self.noun} such as 90, 30m or 1h30m, {span}")
        return seconds

    def to_flag(self, value: Timeout) -> str:
        return AUTO if value == AUTO else f"{value:.6f}".rstrip("0").rstrip(".")


class DurationOrAuto(Duration):
    noun = "auto, seconds or a duration,"

    def from_flag(self, text: str) -> Timeout:
        return AUTO if text == AUTO else super().from_flag(text)

    def from_yaml(self, text: str) -> Timeout:
        return AUTO if text.lower() == AUTO else super().from_yaml(text)


def _seconds_in(text: str) -> int | None:
    """Of `90`, or of numbers with units from the largest down, as in `1h30m`."""
    plain = parse_number(text)
    if plain is not None:
        return int(plain) if plain.is_integer() else None
    rest = text.lower()
    seconds = 0.0
    for unit, size in UNITS.items():
        amount, found, after = rest.partition(unit)
        if found:
            number = parse_number(amount.strip())
            if number is None:
                return None
            seconds += number * size
            rest = after
    return round(seconds) if text and not rest else None
