"""Tries a pattern of grep or pgrep. Any user may have written it, so it must not be able to keep root busy."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Final, Literal

Syntax = Literal["fixed", "basic", "extended"]
FIXED: Final = "fixed"
BASIC: Final = "basic"
EXTENDED: Final = "extended"

_MOST_BRANCHES = 32
_GROUP = re.compile(r"(?<!\\)\(([^()]*)\)(\?|[*+]|\{[\d,]*\})?")
_ATOM = re.compile(r"(?P<atom>\[\^?\]?(?:\[:\w+:\]|[^\]])*\]|\\.|.)(?P<repeat>[*+?]|\{[\d,]*\})*", re.S)
_ESCAPES = {"<": r"\b", ">": r"\b", **{letter: f"\\{letter}" for letter in "bsSwWd"}}


def matches(pattern: str, line: str, syntax: Syntax, is_whole: bool, ignores_case: bool) -> bool | None:
    """Whatever is repeated counts as `.*`, so nothing is tried twice. None if the pattern is too involved."""
    branches = _compiled(pattern, syntax, is_whole, ignores_case)
    if branches is None:
        return None
    return any(_has_in_order(line, pieces) for pieces in branches)


def _has_in_order(line: str, pieces: list[re.Pattern[str]]) -> bool:
    position = 0
    for piece in pieces:
        found = piece.search(line, position)
        if found is None:
            return False
        position = found.end()
    return True


@lru_cache(maxsize=1000)
def _compiled(pattern: str, syntax: Syntax, is_whole: bool, ignores_case: bool) -> list[list[re.Pattern[str]]] | None:
    if syntax == FIXED:
        pattern = re.sub(r"[^\w\s<>]", r"\\\g<0>", pattern)
    elif syntax == BASIC:  # There, a backslash gives these the meaning that it takes from them elsewhere.
        pattern = re.sub(r"\\?[|(){}+?]", lambda found: found[0][1:] or f"\\{found[0]}", pattern)
    branches = _branches(pattern)
    if branches is None:
        return None
    flags = re.I if ignores_case else 0
    return [[re.compile(piece, flags) for piece in _pieces(f"^{each}$" if is_whole else each)] for each in branches]


def _branches(pattern: str) -> list[str] | None:
    """The pattern as several that have no groups and no `|`."""
    waiting = [pattern]
    branches: list[str] = []
    for _step in range(_MOST_BRANCHES):
        text = waiting.pop()
        group = _GROUP.search(text)
        if group is None:
            branches += re.split(r"(?<!\\)\|", text)
        else:
            choices = [".*"] if group[2] else group[1].split("|")
            waiting += [text[: group.start()] + choice + text[group.end() :] for choice in choices]
        if not waiting:
            return branches
    return None


def _pieces(branch: str) -> list[str]:
    """Python's patterns for the stretches between repeats."""
    pieces = [""]
    for found in _ATOM.finditer(branch):
        if found["repeat"]:
            pieces.append("")
        else:
            pieces[-1] += _in_python(found["atom"])
    return pieces


def _in_python(atom: str) -> str:
    if atom in ("^", "$", "."):
        return atom
    if len(atom) == 1 or atom.startswith("\\"):
        return _ESCAPES.get(atom[1:], re.escape(atom[-1]))
    if re.fullmatch(r"\[[\w/. ]+\]", atom):  # As in `[w]orker`.
        return atom
    return "."
