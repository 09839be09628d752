"""Finds the calls to solo, cronlock and flock that people have written by hand."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from .._model.job import CRONLOCK, SOLO, LockId
from .._model.keys import default_key
from .._model.options import HIGHEST_PORT, OTHER_PORT_FLAG, job_of, split_flags
from . import shell
from .entry import variables_of

FLOCK = "flock"
_PROGRAMS = {"solo": SOLO, "solo.pl": SOLO, "cronlock": CRONLOCK, "flock": FLOCK}
# Commands that do none of a job's work, so that it is no fault to leave them outside its lock.
_HARMLESS = re.compile(r"|cd|test|\[\[?|\.|source|export|umask|sleep|true|:|exit|logger|command|if|fi|done|\}")
_MOST_WRAPPER_WORDS = 40


@dataclass(frozen=True)
class Call:
    guard: str
    program: shell.Word
    flags: Mapping[str, str | None]
    job: list[shell.Word]
    assignments: list[shell.Word]  # Those for CRONLOCK_* variables in front of it.
    lock: LockId | None  # None if there is none, or if only a shell could tell.
    is_plain: bool  # It is neither quoted nor run by another program.
    left_out: str | None  # A part of the line that runs whether or not the lock is free.

    @property
    def settings(self) -> tuple[tuple[str, str], ...]:
        return variables_of(word.value for word in self.assignments)

    @property
    def start(self) -> int:
        """Where it begins in the line, its settings included."""
        return (self.assignments or [self.program])[0].start


def find_calls(text: str, environment: Mapping[str, str], depth: int = 0) -> list[Call]:
    if depth > shell.DEEPEST_QUOTING or not any(name in text for name in _PROGRAMS):
        return []
    commands = shell.commands(text)
    working = [command for command in commands if not _HARMLESS.fullmatch(_name_of(command))][:2]
    calls: list[Call] = []
    for command in commands:
        name = _name_of(command)
        if shell.leads_to_command(name) or name in ("command", "perl"):
            calls += _calls_in(command, environment, _left_out(command, working), is_quoted=depth > 0)
            for word in command.words:
                if " " in word.value and word.value != word.raw:
                    calls += find_calls(word.value, environment, depth + 1)
    return calls


def _name_of(command: shell.Command) -> str:
    words = command.after_assignments()
    return os.path.basename(words[0].value) if words else ""


def _left_out(command: shell.Command, working: list[shell.Command]) -> str | None:
    for other in working:
        if other is not command:
            return f"`{_name_of(other)}`"
    for redirect, target in command.redirects:
        if redirect.lstrip("0123456789&") in (">", ">|") and not target.startswith("/dev/"):
            return f"`{redirect} {target}`, which empties that file,"
    return None


def _calls_in(
    command: shell.Command, environment: Mapping[str, str], left_out: str | None, is_quoted: bool
) -> Iterator[Call]:
    for index, word in enumerate(command.words[:_MOST_WRAPPER_WORDS]):
        guard = _PROGRAMS.get(os.path.basename(word.value))
        if guard is None or word.is_assignment():
            continue
        before = command.words[:index]
        after = command.words[index + 1 :]
        flags, rest = split_flags([word.value for word in after])
        job = after[len(after) - len(rest) :]
        if not job or (guard == SOLO and not {"port", OTHER_PORT_FLAG, "noport"} & set(flags)):
            continue
        assignments = [word for word in before if word.is_assignment() and word.raw.startswith("CRONLOCK_")]
        lock = None
        if guard == SOLO:
            lock = _port(flags)
        elif guard == CRONLOCK:
            lock = _key(flags, assignments, environment, job)
        is_plain = not is_quoted and all(word.is_assignment() for word in before)
        yield Call(guard, word, flags, job, assignments, lock, is_plain, left_out)


def _port(flags: Mapping[str, str | None]) -> LockId | None:
    job = job_of(SOLO, flags)[0]
    return job.lock if 0 < job.port <= HIGHEST_PORT else None


def _key(
    flags: Mapping[str, str | None],
    assignments: list[shell.Word],
    environment: Mapping[str, str],
    job: list[shell.Word],
) -> LockId | None:
    key = environment.get("CRONLOCK_KEY", "")
    is_literal = True
    for word in assignments:
        if word.raw.startswith("CRONLOCK_KEY="):
            key = word.value.partition("=")[2]
            is_literal = word.is_literal()
    key = flags.get("key") or key
    if not key:
        key = default_key([word.value for word in job])
        is_literal = all(word.is_literal() for word in job)
    return LockId(guard=CRONLOCK, key=key) if is_literal else None
