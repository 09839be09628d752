"""Keeps passwords that people wrote into their crontabs out of diffs and results."""

from __future__ import annotations

import re

from .table import ASSIGNMENT

HIDDEN = "********"
_SECRET_NAME = re.compile(r"PASS(WORD|WD|PHRASE)?$|_PWD$|AUTH$|SECRET|TOKEN$|(API|ACCESS|PRIVATE|CRON)_?KEY$", re.I)
# A value may be quoted twice over: once by its author, and again inside a guard's argument.
_INLINE = re.compile(
    r"""(?<!\w)(\w+)=(?=('\\''(?:(?!'\\'').)*'\\''|(?:'[^']*'(?:\\.)?)+|"(?:[^"\\]|\\.)*"|[^\s'";&|]+))"""
)
_ARGUMENT = re.compile(
    r"(://[^\s:/@]*:(?=[^\s/@]+@)"
    r"|--(?:password|token|secret) +"
    r"|\b(?:mysql|mariadb)\S* [^|;&\n]{0,200}?(?<= )-p"
    r"|\bredis-cli [^|;&\n]{0,200}?(?<= )-a +"
    r"|\bcurl [^|;&\n]{0,200}?(?<= )(?:-u|--user) +[^\s:]+:)"
    r"(?:[^\s/@]+(?=@)|'[^'\n]*'(?!\S)|\"[^\"\n]*\"|\S+)"
)


def looks_secret(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def redacted(text: str) -> str:
    return "\n".join(_redacted_line(line) for line in _ARGUMENT.sub(rf"\1{HIDDEN}", text).split("\n"))


def _redacted_line(line: str) -> str:
    pieces, done = [], 0
    for match in _INLINE.finditer(line):
        if match.start() >= done and looks_secret(match[1]):
            pieces += [line[done : match.end()], HIDDEN]
            done = match.end(2)
    return "".join([*pieces, line[done:]])


def redacted_table(text: str) -> str:
    """In a table, an assignment's value is the whole rest of its line."""
    lines = []
    for line in text.split("\n"):
        assignment = ASSIGNMENT.match(line, len(line) - len(line.lstrip("# \t")))
        is_secret = assignment and looks_secret(assignment["name"].strip("'\""))
        lines.append(line[: assignment.start("value")] + HIDDEN if assignment and is_secret else line)
    return redacted("\n".join(lines))
