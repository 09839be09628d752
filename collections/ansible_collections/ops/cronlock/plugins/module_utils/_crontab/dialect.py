"""How the cron daemons differ. This package, private to the collection, is the text of crontabs."""

from __future__ import annotations

import re
from dataclasses import dataclass

# Debian cron and cronie read left to right, and a backslash pairs with whatever follows it.
_BEFORE_BARE_PERCENT = re.compile(r"(?:[^\\%]+|\\.?)*", re.S)
_PAIR = re.compile(r"\\(.)", re.S)


@dataclass(frozen=True)
class Dialect:
    name: str
    spool: str
    longest_command: int
    escapable: str
    loaded_names: str
    naming_rule: str
    most_lines: int | None = None

    def split_input(self, written: str) -> tuple[str, str]:
        """A command as written, cut where a bare `%` starts its standard input."""
        if "%" not in self.escapable or "%" not in written:
            return written, ""
        match = _BEFORE_BARE_PERCENT.match(written)
        end = match.end() if match else 0
        return written[:end], written[end:]

    def received(self, written: str) -> str:
        """What the shell is given."""
        if self is BUSYBOX:
            return written.partition("#")[0]
        return unescape(self.split_input(written)[0], self.escapable)

    def standard_input(self, written: str) -> str:
        lines, rest = [], self.split_input(written)[1]
        while rest:
            line, rest = self.split_input(rest[1:])
            lines.append(unescape(line, "%"))
        text = "\n".join(lines)
        return text + "\n" if text and not text.endswith("\n") else text

    def loads(self, file_name: str) -> bool:
        return re.fullmatch(self.loaded_names, file_name, re.S) is not None

    def excess(self, written: str) -> int:
        """By how many bytes a command is too long."""
        return max(len(written.encode(errors="surrogateescape")) - self.longest_command, 0)


def unescape(text: str, escapable: str) -> str:
    return _PAIR.sub(lambda pair: pair[1] if pair[1] in escapable else pair[0], text)


DEBIAN = Dialect(
    name="Debian cron",
    spool="/var/spool/cron/crontabs",
    longest_command=998,
    escapable="%\\",
    loaded_names=r"[A-Za-z0-9_-]+",
    naming_rule="use only letters, digits, _ and -",
    most_lines=10_000,
)
CRONIE = Dialect(
    name="cronie",
    spool="/var/spool/cron",
    longest_command=131071,
    escapable="%",
    loaded_names=r"(?![.#]|.*(~|\.rpm(new|save|orig))\Z).+",
    naming_rule="do not start it with . or #, nor end it with ~, .rpmnew, .rpmsave or .rpmorig",
)
BUSYBOX = Dialect(
    name="busybox crond",
    spool="/var/spool/cron/crontabs",
    longest_command=131071,
    escapable="",
    loaded_names=r"(?!)",
    naming_rule="it reads only users' crontabs",
)
