"""Finds the scripts that a line starts, and those that they start."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol

from .._crontab import shell
from .._crontab.table import Row
from .._refusal import shown
from .expansion import expanded, resolved
from .searches import Search, searches_in

MOST_SCRIPTS = 40
DEEPEST = 3
CHECK_BY_HAND = "see for yourself that it does not search the process list, and guard it with cron_guarded"
_LONGEST_LINE = 2000
_USUAL_PATH = "/usr/bin:/bin:/usr/local/bin:/usr/sbin:/sbin"
_SHELL = re.compile(r"(a|ba|da|k|z)?sh|\$SHELL")
_INTERPRETER = re.compile(rf"{_SHELL.pattern}|(php|python|perl|ruby|node)[\d.]*|\.|source")
# With these options, an interpreter's operand is not a file.
_SHELL_INLINE = re.compile(r"-[a-z]*c")
_OTHER_INLINE = re.compile(r"-[a-z]?[cemr]")
# Words that another command follows.
_WRAPPER = re.compile(
    r"chronic|chrt|cronic|cronlock|doas|env|exec|flock|ionice|nice|nohup|runuser|setsid|solo(\.pl)?|stdbuf|su|sudo"
    r"|taskset|time|timeout|if|then|else|elif|while|until|do|[{!]"
)
_WRAPPERS_WITH_OPERAND = ("flock", "su")
_OPTIONS_WITH_VALUE = {"sudo": ("-u", "-g"), "doas": ("-u",), "runuser": ("-u",), "su": ("-s",), "timeout": ("-s",)}
_NOT_A_PROGRAM = re.compile(r"-.*|\d[\d.,]*[smhd]?|\w+=.*", re.S)
_BUILT_IN = ("[", "[[", "test", "echo", "true", "false", ":", "export", "exit", "fi", "done", "}", "sleep", "command")
_ASSIGNMENT = re.compile(r"(?:^|[;&] *)(?:(?:export|local|readonly|declare -\w+) +)?(\w+)=(?=(.{0,300}))")


class Start(NamedTuple):
    """A word that names a program or a script, or with `cd`, the folder of those that follow."""

    word: str
    by: str = ""  # The interpreter, or `cd`.


class Unread(NamedTuple):
    cause: str
    cure: str


@dataclass(frozen=True, eq=False)
class Script:
    path: str  # Empty for the command of the line itself.
    text: str

    @cached_property
    def lines(self) -> list[str]:
        """Without comments, and with continued lines joined."""
        joined = re.sub(r"\\\n|(?<=\|)\n", " ", self.text)
        lines = (line.strip() for line in joined.split("\n"))
        return [line for line in lines if line and not line.startswith(("#", "//", "/*", "* "))]

    @cached_property
    def is_shell(self) -> bool:
        first_line = self.text[:200].partition("\n")[0]
        if first_line.startswith("#!"):
            return any(_SHELL.fullmatch(os.path.basename(word)) for word in first_line[2:].split())
        return not self.path.endswith((".php", ".py", ".pl", ".rb", ".js")) and not first_line.startswith("<?")

    @cached_property
    def variables(self) -> dict[str, str]:
        """Unexpanded. One that is given two values stands for itself, and so stays unknown."""
        variables = {"0": self.path} if self.path else {}
        for line in self.lines if self.is_shell else ():
            for name, rest in _ASSIGNMENT.findall(line):
                value = shell.commands(f"={rest}")[0].words[0].value[1:]
                if variables.setdefault(name, value) != value:
                    variables[name] = f"${name}"
        return variables

    @cached_property
    def searches(self) -> list[Search]:
        return list(dict.fromkeys(search for line in self.lines for search in searches_in(line)))

    @cached_property
    def starts(self) -> list[Start]:
        if not self.path:
            return list(_starts_in(self.text))
        if not self.is_shell:
            return []
        starts = (start for line in self.lines for start in _starts_in(line[:_LONGEST_LINE]))
        # A bare word in a script is nearly always a function or one of the system's tools.
        return [start for start in starts if start.by or "/" in start.word or start.word.startswith("$")]


class ScriptReader(Protocol):
    def home_of(self, user: str) -> str:
        """Where cron starts that user's jobs."""

    def read(self, user: str, path: str) -> Script | Unread | None:
        """None if there is no such file. A compiled program has no text."""


@dataclass
class Reading:
    """A line's own command and its scripts, each with the variables that it has."""

    scripts: dict[Script, Mapping[str, str]] = field(default_factory=dict)
    unread: list[Unread] = field(default_factory=list)


def read_scripts(row: Row, reader: ScriptReader) -> Reading:
    return _Walk(row, reader).reading


class _Walk:
    def __init__(self, row: Row, reader: ScriptReader) -> None:
        self._user = row.user
        self._reader = reader
        self._home = row.environment.get("HOME") or reader.home_of(row.user)
        self.reading = Reading()
        usual = {"HOME": self._home, "LOGNAME": row.user, "USER": row.user, "PATH": _USUAL_PATH}
        variables = {**usual, **row.environment, **dict(row.entry.job_env if row.entry else ())}
        self._program_folders = variables["PATH"].split(":")
        folder = os.path.join(self._home, self._from_home(row.entry.chdir if row.entry else ""))
        self._visit(Script("", row.command), variables, folder, depth=0)

    def _visit(self, script: Script, inherited: Mapping[str, str], folder: str | None, depth: int) -> None:
        """`folder` is the working directory, if that is known."""
        variables = {**inherited, **script.variables}
        self.reading.scripts[script] = variables
        if depth == DEEPEST:
            return
        for start in script.starts:
            word = expanded(self._from_home(start.word), variables)
            if start.by == "cd":
                folder = resolved(word, folder)
                continue
            paths = self._places_of(word, start, folder)
            if not paths and not script.path:
                cause = f"only a shell can tell which file {shown(start.word)} is"
                self.reading.unread.append(Unread(cause, "write its path in full"))
            found = self._first_of(paths)
            if isinstance(found, Unread):
                self.reading.unread.append(found)
            elif found and found.text and found not in self.reading.scripts:
                if len(self.reading.scripts) > MOST_SCRIPTS:
                    self.reading.unread.append(Unread(f"it starts more than {MOST_SCRIPTS} scripts", CHECK_BY_HAND))
                    return
                self._visit(found, variables, folder, depth + 1)

    def _places_of(self, word: str | None, start: Start, folder: str | None) -> list[str]:
        if word is None:
            return []
        if "/" in word or (start.by and start.by not in (".", "source")):
            path = resolved(word, folder)
            return [path] if path else []
        folders = [*self._program_folders, folder or ""] if start.by else self._program_folders
        return [os.path.join(each or folder or "/", word) for each in folders]

    def _first_of(self, paths: Sequence[str]) -> Script | Unread | None:
        for path in paths:
            found = self._reader.read(self._user, path)
            # A shell, too, passes over a folder of its PATH that it may not enter.
            if isinstance(found, Script) or (found and len(paths) == 1):
                return found
        return None

    def _from_home(self, word: str) -> str:
        if not word.startswith("~"):
            return word
        user, slash, rest = word[1:].partition("/")
        return (self._reader.home_of(user) if user else self._home) + slash + rest


def _starts_in(text: str, quoting: int = 0) -> Iterator[Start]:
    for command in shell.commands(text):
        words = _past_wrappers([word.value for word in command.after_assignments()])
        if not words or words[0] in _BUILT_IN:
            continue
        name = os.path.basename(words[0])
        if name != "cd" and not _INTERPRETER.fullmatch(name):
            yield Start(words[0])
            continue
        options, operand = _first_operand(name, words[1:])
        is_inline = any(map((_SHELL_INLINE if _SHELL.fullmatch(name) else _OTHER_INLINE).fullmatch, options))
        if operand and not is_inline:
            yield Start(operand, by=name)
        elif _SHELL.fullmatch(name) and quoting < shell.DEEPEST_QUOTING:
            yield from _starts_in(operand, quoting + 1)


def _past_wrappers(words: list[str]) -> list[str]:
    """From the word that follows such as `nice -n 5` and `sudo -u app`."""
    wrapper = ""
    to_skip = 0
    for index, word in enumerate(words):
        if word == "-c" and wrapper in ("su", "runuser", "flock"):
            return ["sh", *words[index:]]
        if word in _OPTIONS_WITH_VALUE.get(wrapper, ()):
            to_skip += 1
        elif wrapper and _NOT_A_PROGRAM.fullmatch(word):
            continue
        elif to_skip:
            to_skip -= 1
        elif _WRAPPER.fullmatch(os.path.basename(word)):
            wrapper = os.path.basename(word)
            to_skip = int(wrapper in _WRAPPERS_WITH_OPERAND)
        else:
            return words[index:]
    return []


def _first_operand(program: str, arguments: list[str]) -> tuple[list[str], str]:
    """With the options in front of it, less those that take a value."""
    with_value = ("-c", "-d") if program.startswith("php") else ("-o", "-W", "-I")
    options = []
    words = iter(arguments)
    for word in words:
        if word in with_value:
            next(words, "")
        elif word.startswith("-"):
            options.append(word)
        else:
            return options, word
    return options, ""
