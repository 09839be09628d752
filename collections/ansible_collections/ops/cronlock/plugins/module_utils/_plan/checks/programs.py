"""Follows a line as its shell would, to find a program that is not there. What only a shell can tell is let pass."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Final, Literal, NamedTuple

from ..._crontab import shell
from ..._crontab.shell import Word
from ..._crontab.table import Row
from ..._model.options import split_flags
from ..._model.problems import Problem, shown

FileKind = Literal["missing", "folder", "program", "not executable", "unknown"]
MISSING: Final = "missing"
FOLDER: Final = "folder"
PROGRAM: Final = "program"
NOT_EXECUTABLE: Final = "not executable"
UNKNOWN: Final = "unknown"

_USUAL_FOLDERS = ("/usr/local/bin", "/usr/local/sbin", "/usr/bin", "/bin", "/usr/sbin", "/sbin", "/snap/bin")
_SHELLS = ("sh", "bash", "dash")
_MOST_COMMANDS = 40
_MOST_WORDS = 40

_BEFORE_A_COMMAND = ("if", "then", "{", "!")
_BUILTINS = re.compile(r"[:}]|fi|true|false|echo|printf|pwd|export|readonly|unset|set|umask|ulimit|trap|read|wait|kill")
_BASH_ONLY = re.compile(r"\[\[|source|pushd|popd|declare|typeset|let|shopt|disown|function")
_CANNOT_BE_FOLLOWED = re.compile(
    r"exit|return|logout|else|elif|for|while|until|case|select|coproc|alias|unalias|builtin|enable"
    r"|jobs|times|shift|getopts|local|mapfile|readarray|history|-.*"
)
# After `grep -q primary /etc/role &&`, a program may be meant for other hosts.
_QUESTIONS = ("grep", "egrep", "pgrep", "pidof", "mountpoint", "systemctl", "getent", "id")
_TESTS = ("test", "[", "[[", "command", "which", "type", "hash")
_FILE_TEST = re.compile(r"(?:test|\[\[?) (?P<not>! )?-(?P<letter>[defrx]) (?P<path>\S+)(?: \]\]?)?")
_TEST_OF_THE_DATE = re.compile(r"(test|\[\[?) [^&|]*\bdate\b(?!.* -[a-z] ).*")
_KINDS_THAT_PASS = {"d": (FOLDER,), "f": (PROGRAM, NOT_EXECUTABLE), "x": (PROGRAM, FOLDER)}
_HOME = re.compile(r"""~(?=/|$)|"?\$(HOME\b|\{HOME\})""")
_INTERPRETER = re.compile(r"(php|python|perl|ruby)[\d.]*")


@dataclass(frozen=True)
class Disk:
    """What can be asked of the host."""

    kind_of: Callable[[str], FileKind]
    is_dash: Callable[[str], bool]
    cron_path: str | None  # The PATH of a table that sets none, if it is known.


class _Step(NamedTuple):
    command: shell.Command
    gap: str  # Its redirections, and the operator that joins it to the next.


class _NotThere(Exception):
    pass


class _CannotTell(Exception):
    pass


def why_not_found(row: Row, home: str, disk: Disk) -> Problem | None:
    """About the first thing that the line needs and does not have."""
    job = row.managed_job
    variables = {**row.environment, **dict(job.job_env)} if job else row.environment
    shell_path = variables.get("SHELL") or "/bin/sh"
    walk = _Walk(disk, variables.get("HOME", home), variables.get("PATH", disk.cron_path))
    try:
        walk.require_program(shell_path)
        if job and job.chdir:
            walk.enter(re.sub(r"^~(?=/|$)", lambda tilde: home, job.chdir))
        if os.path.basename(shell_path) not in _SHELLS or "BASH_ENV" in variables:
            walk.lose_track()
        walk.follow(row.command, shell_path)
    except _NotThere as reason:
        return Problem(str(reason))
    except _CannotTell:
        pass
    return None


def _steps(text: str) -> Iterator[_Step]:
    commands = [command for command in shell.commands(text) if command.words]
    starts = [command.words[0].start for command in commands]
    for command, next_start in zip(commands[:_MOST_COMMANDS], [*starts[1:], len(text)]):
        last = command.words[-1]
        gap = text[last.start + len(last.raw) : next_start].strip()
        is_arithmetic = text[: command.words[0].start].rstrip().endswith("((")
        has_open_brace = any("${" in word.raw and "}" not in word.raw for word in command.words)
        if is_arithmetic or has_open_brace or gap.startswith("("):
            raise _CannotTell
        yield _Step(command, gap)
        if gap.count(")") > gap.count("("):  # A subshell ends, and takes its folder with it.
            raise _CannotTell


class _Walk:
    """The shell's state along one line. None stands for what only a shell could tell."""

    def __init__(self, disk: Disk, home: str, path: str | None) -> None:
        self._disk = disk
        self._home: str | None = home
        self._folder: str | None = home
        self._path = path
        self._named: list[Word] = []  # What earlier commands name, they may test for, mount or make.
        self._is_in_branch = False
        self._depth = 0

    def lose_track(self) -> None:
        self._folder = None
        self._path = None

    def follow(self, text: str, shell_path: str) -> None:
        for command, gap in _steps(text):
            words = command.words[:_MOST_WORDS]
            keywords = []
            while words and words[0].raw in _BEFORE_A_COMMAND:
                keywords.append(words.pop(0).raw)
            self._note_assignments(words)
            words = shell.Command(words).after_assignments()
            if words:
                self._run(words, shell_path, keywords, gap)
            self._named += (Word(target, 0) for redirect, target in command.redirects)
            if self._is_in_branch and "||" in gap and not (words and words[0].value in _TESTS):
                raise _CannotTell  # As in `test -x a && a || b`.

    def enter(self, folder: str | None) -> None:
        path = self._absolute(folder)
        if path and self._lacks(path):
            raise _NotThere(f"the folder {shown(path)} does not exist: create it, or correct the line")
        self._folder = path if path and self._disk.kind_of(path) == FOLDER else None

    def require_program(self, name: str) -> None:
        if "/" not in name:
            self._require_on_path(name)
            return
        path = self._require_file(name)
        if path and self._disk.kind_of(path) == NOT_EXECUTABLE and not self._was_named(path):
            raise _NotThere(f"{shown(path)} is not executable: run chmod +x on it")

    def _note_assignments(self, words: Sequence[Word]) -> None:
        for word in words:
            if word.value.startswith(("PATH=", "PATH+=", "CDPATH=", "HOME=")):
                self._home = None
                self.lose_track()

    def _run(self, words: Sequence[Word], shell_path: str, keywords: Sequence[str], gap: str) -> None:
        name = words[0].value
        if _BASH_ONLY.fullmatch(name) and self._path is not None and self._disk.is_dash(shell_path):
            raise _NotThere(f"{shell_path} has no {name!r}, which is bash's: set SHELL=/bin/bash above the line")
        if name in _TESTS:
            self._pass_test(words, keywords, gap)
        elif name == "cd":
            self.enter(self._value_of(words[1]) if len(words) > 1 else self._home)
        elif name in (".", "source"):
            script = self._value_of(words[1]) if len(words) > 1 else None
            if script and "/" in script:
                self._require_file(script)
            self.lose_track()
        elif name == "eval" or _BASH_ONLY.fullmatch(name):
            self.lose_track()
        elif _CANNOT_BE_FOLLOWED.fullmatch(name):
            raise _CannotTell
        elif not _BUILTINS.fullmatch(name):
            self._start(words)
            self._named += words[1:]
            if "if" in keywords or ("&&" in gap and os.path.basename(name) in _QUESTIONS):
                raise _CannotTell

    def _pass_test(self, words: Sequence[Word], keywords: Sequence[str], gap: str) -> None:
        """Returns only if the next command is sure to run, at least on some days."""
        text = " ".join(word.raw for word in words)
        is_closed = words[0].value == "test" or words[-1].raw in ("]", "]]")
        if is_closed and _TEST_OF_THE_DATE.fullmatch(text):
            return
        test = _FILE_TEST.fullmatch(text)
        path = self._absolute(self._value_of(Word(test["path"], 0))) if test else None
        if not (test and path and is_closed) or "!" in keywords or self._disk.kind_of(path) == UNKNOWN:
            raise _CannotTell
        is_true = self._disk.kind_of(path) in _KINDS_THAT_PASS.get(test["letter"], (FOLDER, PROGRAM, NOT_EXECUTABLE))
        if not is_true:
            self._named.append(Word(test["path"], 0))
        if test["not"]:
            is_true = not is_true
        goes_on_if_false = "||" in gap
        if is_true == goes_on_if_false:
            raise _CannotTell
        self._is_in_branch = True

    def _start(self, words: Sequence[Word]) -> None:
        program = self._value_of(words[0])
        if not program or program.startswith("-"):
            return
        if program not in ("exec", "time"):
            self.require_program(program)
        name = os.path.basename(program)
        arguments = words[1:]
        if name in _SHELLS:
            self._start_shell(program, arguments)
        elif _INTERPRETER.fullmatch(name) and arguments:
            self._require_file(self._value_of(arguments[0]))
        elif name in ("solo", "solo.pl", "cronlock") or shell.WRAPPERS.get(name):
            wrapped = _wrapped_by(name, arguments)
            if wrapped and " " not in wrapped[0].value and not _BUILTINS.fullmatch(wrapped[0].value):
                self._start(wrapped)

    def _start_shell(self, program: str, arguments: Sequence[Word]) -> None:
        if not arguments:
            return
        if not re.fullmatch(r"-l?c", arguments[0].value):
            script = self._value_of(arguments[0])
            if script and "/" in script:
                self._require_file(script)
        elif len(arguments) > 1 and arguments[1].is_literal() and self._depth < shell.DEEPEST_QUOTING:
            self._depth += 1
            if "l" in arguments[0].value:
                self.lose_track()
            self.follow(arguments[1].value, program)
            raise _CannotTell  # Its folder was its own.

    def _require_file(self, name: str | None) -> str | None:
        path = self._absolute(name)
        if path and self._lacks(path):
            raise _NotThere(f"{shown(path)} does not exist: install it, or correct the line")
        return path

    def _require_on_path(self, name: str) -> None:
        if self._path is None:
            return
        for folder in self._path.split(":"):
            path = None if folder.startswith("~") else self._absolute(os.path.join(folder, name))
            if path is None or not self._lacks(path):
                return
        cause = f"{shown(name)} is not in the line's PATH, {shown(self._path)}"
        for folder in _USUAL_FOLDERS:
            if self._disk.kind_of(f"{folder}/{name}") == PROGRAM:
                raise _NotThere(f"{cause}: write {folder}/{name}, or set PATH")
        raise _NotThere(f"{cause}: install it, or write its full path")

    def _lacks(self, path: str) -> bool:
        return self._disk.kind_of(path) == MISSING and not self._was_named(path)

    def _was_named(self, path: str) -> bool:
        named = (self._absolute(self._value_of(word)) for word in self._named)
        return any(f"{path}/".startswith(f"{each.rstrip('/')}/") for each in named if each and each != "/")

    def _absolute(self, name: str | None) -> str | None:
        if not name or name.startswith("-"):
            return None
        if name.startswith("/"):
            return name
        return os.path.join(self._folder, name[2:] if name.startswith("./") else name) if self._folder else None

    def _value_of(self, word: Word) -> str | None:
        if word.is_literal():
            return word.value
        home = _HOME.match(word.raw)
        if home is None or self._home is None:
            return None
        quote = '"' if word.raw.startswith('"') else ""
        rest = Word(quote + word.raw[home.end() :], 0)
        return self._home + rest.value if rest.is_literal() else None


def _wrapped_by(wrapper: str, arguments: Sequence[Word]) -> Sequence[Word]:
    own_words = shell.WRAPPERS[wrapper]
    if own_words is None:  # A guard.
        rest = split_flags([word.value for word in arguments])[1]
        return arguments[len(arguments) - len(rest) :]
    while arguments and own_words.fullmatch(arguments[0].value):
        arguments = arguments[1:]
    if wrapper == "flock" and arguments and not arguments[0].value.startswith("-"):
        return arguments[1:]  # After its lock file.
    return arguments
