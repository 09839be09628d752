"""Enough of the shell's syntax to write a guard's call, and to find one."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

_SUBSTITUTION = r"\$\((?:[^()]|\([^()]*\))*\)|`[^`]*`"
_TOKEN = re.compile(
    r"(?P<comment>#.*)"
    r"|(?P<redirect>[0-9]*(?:>[>&|]?|<[<&>]*)|&>>?)"
    r"|(?P<operator>&&|\|[|&]?|[;&()])"
    rf"""|(?P<word>(?:[^ \t'"\\`$;&|()<>]+|'[^']*'|"(?:[^"\\]|\\.)*"|\\.?|{_SUBSTITUTION}|\$|['"`].*)+)""",
    re.S,
)
_QUOTED = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)""", re.S)
_ASSIGNMENT = re.compile(r"[A-Za-z_][A-Za-z0-9_]*=")
_NEEDS_NO_QUOTES = re.compile(r"[A-Za-z0-9_@+=:,./-]+")
# A backslash never meets another or a %, so every cron passes these on with the same meaning.
_ESCAPES = str.maketrans({"'": r"'\''", "%": r"'\%'", "\\": r"\''"})


def quote(text: str) -> str:
    """One word that means `text` in a shell, and in a crontab under any cron."""
    return text if _NEEDS_NO_QUOTES.fullmatch(text) else quote_always(text)


def quote_always(text: str) -> str:
    return f"'{text.translate(_ESCAPES)}'"


class Word:
    __slots__ = ("raw", "start", "value")

    def __init__(self, raw: str, start: int) -> None:
        self.raw, self.start = raw, start
        self.value = _QUOTED.sub(_unquoted, raw) if "'" in raw or '"' in raw or "\\" in raw else raw

    def is_literal(self) -> bool:
        """Whether the shell passes `value` on as it is, with nothing to expand."""
        expanded = _QUOTED.sub(lambda part: re.sub(r"\\.|[^$`]", "", part[2] or "") or "_", self.raw)
        return not re.search(r"""[$`*?\['"]|^~|=~|\{.*(,|\.\.)""", expanded)

    def is_assignment(self) -> bool:
        return _ASSIGNMENT.match(self.raw) is not None


def _unquoted(part: re.Match[str]) -> str:
    if part[2] is not None:
        return re.sub(r'\\([$`"\\])', r"\1", part[2])
    return part[3] if part[1] is None else part[1]


@dataclass
class Command:
    """A simple command: what lies between two operators."""

    words: list[Word] = field(default_factory=list)
    redirects: list[tuple[str, str]] = field(default_factory=list)

    def after_assignments(self) -> list[Word]:
        first = next((index for index, word in enumerate(self.words) if not word.is_assignment()), len(self.words))
        return self.words[first:]


def commands(text: str) -> list[Command]:
    found = [Command()]
    redirect = ""
    for token in _TOKEN.finditer(text):
        if token.lastgroup == "operator":
            found.append(Command())
        elif token.lastgroup == "word" and redirect:
            found[-1].redirects.append((redirect, Word(token[0], token.start()).value))
        elif token.lastgroup == "word":
            found[-1].words.append(Word(token[0], token.start()))
        redirect = token[0] if token.lastgroup == "redirect" else ""
    return [command for command in found if command.words or command.redirects]
