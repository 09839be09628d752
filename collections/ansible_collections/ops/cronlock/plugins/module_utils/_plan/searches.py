"""Finds where a script searches the process list, and tells whether a search would find the job's guard."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from .._crontab import shell
from . import patterns
from .expansion import expanded

_TOOL = re.compile(r"(?<![\w.$-])(?:pgrep|pkill|pidof|ps)(?= )")
_AS_LIST = re.compile(r"""["'](pgrep|pkill)["'], *["'](-\w+)["'], *(?:["']([^"']*)["'] *(?=[\])]))?""")
_REACH = 500  # How far to look on each side of a tool's name.
_SIGNAL = re.compile(r"-(\d+|[A-Z]{3,}\d?)")
_PGREP_VALUES = ("d", "g", "G", "P", "s", "t", "u", "U", "F", "O", "r", "signal", "euid", "uid", "delimiter", "older")
# With one of these, it looks only at certain processes, or at none of its ancestors.
_PGREP_NARROWED = {"P", "parent", "F", "pidfile", "g", "pgroup", "t", "terminal", "A", "ignore-ancestors"}
_PS_NARROWED = re.compile(r"-[a-zA-Z]*[pCq](\d.*)?|[a-z]*p|--p?pid.*|\d+")
_PS_SHOWS_ARGUMENTS = re.compile(r"-[a-zA-Z]*[fFx][a-zA-Z]*|.*\b(args|cmd|command)\b.*")
_A_PID = re.compile(r"\$\$|\$\{?\w*pid\b\}?|(\$\(|`)(cat |< ?)[^)`]*pid[^)`]*[)`]", re.I)
_NO_PID = "99999999"
_PLACEHOLDER = re.compile(r"%s|\{[A-Za-z_]*\}")  # Of other languages than the shell's.


class Processes(NamedTuple):
    """Those that a guard adds to a run."""

    user: str
    names: Sequence[str]
    command_lines: Sequence[str]


class Filter(NamedTuple):
    alternatives: tuple[str, ...]  # Unexpanded. Empty if the script puts the pattern together.
    syntax: patterns.Syntax = patterns.EXTENDED
    is_inverted: bool = False
    is_whole: bool = False
    ignores_case: bool = False

    def passes(self, line: str, variables: Mapping[str, str]) -> bool | None:
        """None if that cannot be told."""
        answers = [self._matches(text, line, variables) for text in self.alternatives] or [None]
        if self.is_inverted:
            return not any(answers)  # What is unknown here is nearly always the script's own pid.
        if any(answers):
            return True
        return None if None in answers else False

    def _matches(self, text: str, line: str, variables: Mapping[str, str]) -> bool | None:
        pattern = expanded(_A_PID.sub(_NO_PID, text), variables)
        if not pattern or _PLACEHOLDER.search(pattern):
            return None
        return patterns.matches(pattern, line, self.syntax, self.is_whole, self.ignores_case)


class Search(NamedTuple):
    text: str
    filters: tuple[Filter, ...]
    sees_arguments: bool
    shows_user: bool = False
    users: str = ""  # The only ones whose processes it looks at.

    def finds(self, guard: Processes, variables: Mapping[str, str]) -> bool | None:
        """None if that cannot be told."""
        if re.fullmatch(r"[a-z_][\w,-]*", self.users) and guard.user not in self.users.split(","):
            return False
        lines = list(guard.command_lines if self.sees_arguments else guard.names)
        if self.shows_user:
            lines += [f"{guard.user} {line}" for line in lines]
        verdict: bool | None = False
        for line in lines:
            answers = [each.passes(line, variables) for each in self.filters]
            if all(answers):
                return True
            if False not in answers:
                verdict = None
        return verdict


def searches_in(line: str) -> Iterator[Search]:
    """The line may be of any language, with the search in a string."""
    line = _AS_LIST.sub(lambda call: f"({call[1]} {call[2]} '{call[3] or ''}')", line)
    for tool in _TOOL.finditer(line):
        text = _to_end_of_string(line[max(tool.start() - _REACH, 0) : tool.start()], line[tool.start() :][:_REACH])
        pipeline = _first_pipeline(text)
        words = [[word.value for word in command.words] for command in pipeline]
        written = " | ".join(" ".join(word.raw for word in command.words) for command in pipeline)
        if tool[0] == "ps":
            search = _ps(written, words[0][1:])
        elif tool[0] == "pidof":
            search = _pidof(written, words[0][1:])
        else:
            search = _pgrep(written, words[0][1:])
        if search is None:
            continue
        # `pgrep -a` prints whole lines, as ps does. Else what follows sees only pids.
        if tool[0] == "ps" or re.search(r" -\w*a|--list-full", " ".join(words[0])):
            search = search._replace(filters=search.filters + tuple(_filters(words[1:])))
        if any(not each.is_inverted for each in search.filters):
            yield search


def _to_end_of_string(before: str, text: str) -> str:
    if before.count("`") % 2:
        return text.partition("`")[0]
    if before.count("$(") > before.count(")"):
        return text
    for quote in "\"'":
        if before.count(quote) % 2:
            return re.split(rf"(?<!\\){quote}", text)[0].replace(f"\\{quote}", quote)
    return text


def _first_pipeline(text: str) -> list[shell.Command]:
    first, *others = shell.commands(text)
    pipeline = [first]
    for command in others:
        if not command.is_piped or not command.words:
            break
        pipeline.append(command)
    return pipeline


def _pgrep(text: str, arguments: Sequence[str]) -> Search | None:
    options, operands = _options([word for word in arguments if not _SIGNAL.fullmatch(word)], _PGREP_VALUES)
    sees_arguments = "f" in options or "full" in options
    if options.keys() & _PGREP_NARROWED:
        return None
    pattern = Filter(
        tuple(operands[:1]),
        is_whole="x" in options or "exact" in options,
        ignores_case="i" in options or "ignore-case" in options,
    )
    # A guard's names are few and odd, so a name that is not known is taken for another.
    if not sees_arguments and (not operands or expanded(operands[0], {}) is None):
        return None
    users = [value for name in ("u", "U", "euid", "uid") for value in options.get(name, ())]
    return Search(text, (pattern,), sees_arguments, users=",".join(users))


def _pidof(text: str, arguments: Sequence[str]) -> Search | None:
    """It goes by programs' names, even with -x, and the only one that a guard shares with others is Python's."""
    if not any(os.path.basename(name) == "python3" for name in arguments):
        return None
    return Search(text, (Filter(("python3",)),), sees_arguments=True)


def _ps(text: str, arguments: Sequence[str]) -> Search | None:
    if any(map(_PS_NARROWED.fullmatch, arguments)):
        return None
    has_format = any(re.fullmatch(r"-?[a-zA-Z]*o|-o.*|--format.*", word) for word in arguments)
    if has_format:
        sees_arguments = any(re.search(r"\b(args|cmd|command)\b", word) for word in arguments)
    else:
        # Options with no dash show arguments, and so does busybox with none.
        is_bsd = not arguments or not arguments[0].startswith("-")
        sees_arguments = is_bsd or any(map(_PS_SHOWS_ARGUMENTS.fullmatch, arguments))
    return Search(text, (), sees_arguments, shows_user=True) if sees_arguments else None


def _filters(stages: Sequence[Sequence[str]]) -> Iterator[Filter]:
    for program, *arguments in stages:
        name = os.path.basename(program)
        if name in ("grep", "egrep", "fgrep"):
            yield _grep(name, arguments)
        elif name in ("awk", "gawk", "mawk"):
            condition = " ".join(arguments).partition("{")[0]
            for negation, pattern in re.findall(r"(!?)~? */([^/]+)/", condition):
                yield Filter((pattern,), is_inverted=bool(negation))
            return
        elif name not in ("sort", "uniq", "tr", "cat"):
            return


def _grep(name: str, arguments: Sequence[str]) -> Filter:
    options, operands = _options(arguments, ("e", "m", "A", "B", "C", "regexp"))
    syntax: patterns.Syntax = patterns.BASIC
    if name == "fgrep" or options.keys() & {"F", "fixed-strings"}:
        syntax = patterns.FIXED
    elif name == "egrep" or options.keys() & {"E", "P", "extended-regexp"}:
        syntax = patterns.EXTENDED
    return Filter(
        tuple(options.get("e") or options.get("regexp") or operands[:1]),
        syntax,
        is_inverted="v" in options or "invert-match" in options,
        is_whole="x" in options,
        ignores_case="i" in options or "ignore-case" in options,
    )


def _options(arguments: Sequence[str], with_value: Sequence[str]) -> tuple[dict[str, list[str]], list[str]]:
    """The values of each option, by its letter or long name, and the other words."""
    options: dict[str, list[str]] = {}
    operands: list[str] = []
    words = iter(arguments)
    for word in words:
        if word == "--":
            operands += words
        elif word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            options.setdefault(name, []).append(next(words, "") if name in with_value and not equals else value)
        elif word.startswith("-"):
            for index, letter in enumerate(word[1:], start=2):
                values = options.setdefault(letter, [])
                if letter in with_value:
                    values.append(word[index:] or next(words, ""))
                    break
        else:
            operands.append(word)
    return options, operands
