"""The command line that both guards share: flags first, then the command."""

from __future__ import annotations

from .base import GuardError, parse_number, printable

DEFAULT_ALERT_AFTER = 5


def split_flags(arguments: list[str]) -> tuple[dict[str, str | None], list[str]]:
    """The leading `-name` and `-name=value` words, of which the last repeat wins, and the rest."""
    flags: dict[str, str | None] = {}
    for index, word in enumerate(arguments):
        if word == "--":
            return flags, arguments[index + 1 :]
        if not word.startswith("-") or word == "-":
            return flags, arguments[index:]
        name, equals, value = word.lstrip("-").partition("=")
        flags[name] = value if equals else None
    return flags, []


class Flags:
    dashes = "-"

    def __init__(self, arguments: list[str]) -> None:
        self.given, self.command = split_flags(arguments)
        self.name = self.text("name")
        self.is_hand_written = not self.name or bool(self.text("was"))  # Whether adopted since or not.
        self.auto_timeout = self.text("timeout") == "auto" and bool(self.text("schedule"))
        self.alert_after = DEFAULT_ALERT_AFTER if self.name else 0
        if "alert-after" in self.given:
            self.alert_after = int(self.number("alert-after", "a number of skips", whole=True))

    def is_on(self, name: str) -> bool:
        return self.given.get(name, "") not in ("", "0")

    def text(self, name: str) -> str:
        value = self.given.get(name, "")
        if value is None:
            raise GuardError(f"{self.dashes}{name} has no value: write {self.dashes}{name}=VALUE, with no space")
        return value

    def number(self, name: str, wanted: str, whole: bool = False) -> float:
        text = self.text(name).strip() or "0"
        number = parse_number(text)
        if number is None or (whole and "." in text):
            raise GuardError(f"{self.dashes}{name}={printable(text)} is not {wanted}")
        return number
