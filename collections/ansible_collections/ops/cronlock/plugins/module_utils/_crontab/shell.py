"""Enough of the shell's syntax to write a guard's call, and to find one."""

from __future__ import annotations

import itertools
import re
from dataclasses import dataclass, field

# How many shells within shells, as in `sh -c "su app -c 'job'"`, are followed.
DEEPEST_QUOTING = 3

SHELLS = ("sh", "bash", "dash", "ash", "zsh", "ksh", "$SHELL")
KEYWORDS = ("if", "then", "else", "elif", "do", "{", "!")  # A command follows each.
# Programs that start another, each with the words that may stand before that one's name. None if they are many.
WRAPPERS: dict[str, re.Pattern[str] | None] = {
    **dict.fromkeys(("nice", "ionice", "timeout"), re.compile(r"-[cnk]|-?[cnk]?-?\d[\d.]*[smhd]?")),
    **dict.fromkeys(("env", "exec", "time", "nohup", "setsid", "chronic", "cronic"), re.compile(r"\w+=.*")),
    "flock": re.compile(r"-[nxsw]+|--nonblock|\d+"),
    **dict.fromkeys(
        ("chrt", "taskset", "stdbuf", "sudo", "su", "runuser", "doas", "bundle", "poetry", "pipenv", "npx")
    ),
    **dict.fromkeys(("solo", "solo.pl", "cronlock")),
}
_SUBSTITUTION = r"\$\((?:[^()]|\([^()]*\))*\)|`[^`]*`"
_TOKEN = re.compile(
    r"(?P<comment>#.*)"
    r"|(?P<redirect>[0-9]*(?:>[>&|]?|<[<&>]*)|&>>?)"
    r"|(?P<operator>&&|\|[|&]?|[;&()])"
    rf"""|(?P<word>(?:[^ \t'"\\`$;&|()<>]+|'[^']*'|"(?:[^"\\]|\\.)*"|\\.?|{_SUBSTITUTION}|\$|['"`].*)+)""",
    re.S,
)
_QUOTED = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)""", re.S)
_INLINE = re.compile(r"-[a-z]*c")
_ASSIGNMENT = re.compile(r"[A-Za-z_][A-Za-z0-9_]*=")
_EXPANSION = re.compile(r"""[$`*?\['"]|^~|=~|\{.*(,|\.\.)""")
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
        self.raw = raw
        self.start = start
        self.value = _QUOTED.sub(_unquoted, raw)

    def is_literal(self) -> bool:
        """Whether the shell passes `value` on as it is, with nothing to expand."""
        return _EXPANSION.search(_QUOTED.sub(_what_still_expands, self.raw)) is None

    def is_assignment(self) -> bool:
        return _ASSIGNMENT.match(self.raw) is not None


def _unquoted(part: re.Match[str]) -> str:
    in_single_quotes, in_double_quotes, escaped = part.groups()
    if in_single_quotes is not None:
        return in_single_quotes
    if in_double_quotes is not None:
        return re.sub(r'\\([$`"\\])', r"\1", in_double_quotes)
    return escaped


def _what_still_expands(part: re.Match[str]) -> str:
    """Of quoted text, that is only a $ or ` in double quotes."""
    in_double_quotes = part[2] or ""
    return re.sub(r"\\.|[^$`]", "", in_double_quotes) or "_"


@dataclass
class Command:
    """A simple command: what lies between two operators."""

    words: list[Word] = field(default_factory=list)
    redirects: list[tuple[str, str]] = field(default_factory=list)
    is_piped: bool = False  # It reads the output of the command before it.

    def after_assignments(self) -> list[Word]:
        return list(itertools.dropwhile(Word.is_assignment, self.words))


def commands(text: str) -> list[Command]:
    found = [Command()]
    redirect = ""
    for token in _TOKEN.finditer(text):
        if token.lastgroup == "operator":
            found.append(Command(is_piped=token[0] in ("|", "|&")))
        elif token.lastgroup == "word" and redirect:
            found[-1].redirects.append((redirect, Word(token[0], token.start()).value))
        elif token.lastgroup == "word":
            found[-1].words.append(Word(token[0], token.start()))
        redirect = token[0] if token.lastgroup == "redirect" else ""
    return [command for command in found if command.words or command.redirects]


def programs(text: str) -> list[str]:
    """The first word of each command."""
    return [command.after_assignments()[0].value for command in commands(text) if command.after_assignments()]


def sends_to_background(text: str, depth: int = 0) -> bool:
    """Whether it has a `&`, even in a command that it gives to another shell with `-c`."""
    if any(token[0] == "&" for token in _TOKEN.finditer(text)):
        return True
    if depth == DEEPEST_QUOTING:
        return False
    pairs = (pair for command in commands(text) for pair in zip(command.words, command.words[1:]))
    return any(sends_to_background(word.value, depth + 1) for flag, word in pairs if _INLINE.fullmatch(flag.raw))


def leads_to_command(name: str) -> bool:
    """Whether another command's name may follow that word."""
    return name in WRAPPERS or name in SHELLS or name in KEYWORDS
