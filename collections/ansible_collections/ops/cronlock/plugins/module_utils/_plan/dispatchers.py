"""Finds a line that starts a dispatcher, itself or through its shell scripts."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from string import Template
from typing import Protocol

from .._crontab import shell
from .._crontab.table import Row
from .._refusal import shown

MOST_FILES = 200
DEEPEST = 3
_LONGEST_LINE = 2000
_USUAL_PATH = "/usr/bin:/bin:/usr/local/bin"
# Each starts the tasks that are due in its own minute. Schedulers that catch up, as WordPress's does, are not here.
_DISPATCHERS = re.compile(
    r"\bschedule:run\b"  # Laravel, Crunz and Symfony's ScheduleBundle.
    r"|\bmagento['\"]? +cron:run\b"
    r"|\bspark +tasks:run\b"  # CodeIgniter.
    r"|\byii +schedule/run\b"
    r"|\badmin/cli/cron\.php\b"  # Moodle, whose only way to run two tasks at once is to overlap.
)
_COMMENT = re.compile(r"^[ \t]*#.*", re.M)


class ScriptReader(Protocol):
    def home_of(self, user: str) -> str:
        """Where cron starts that user's jobs."""

    def read(self, user: str, path: str) -> str:
        """The text of a shell script, or "" for any other path. Raises TimeoutError if its disk does not answer."""


def dispatcher_of(row: Row, reader: ScriptReader) -> str | None:
    """The call, and where it stands."""
    home = row.environment.get("HOME") or reader.home_of(row.user)
    job_env = row.entry.job_env if row.entry else ()
    variables = {"HOME": home, "PATH": _USUAL_PATH, **row.environment, **dict(job_env)}
    folder = _path_of(row.entry.chdir if row.entry else "", home, variables)
    texts = [("", row.command, folder, 0)]
    seen: set[str] = set()
    while texts:
        source, text, folder, depth = texts.pop(0)
        call = _DISPATCHERS.search(text)
        if call:
            return f"{shown(call[0])} in {shown(source)}" if source else shown(call[0])
        if depth == DEEPEST:
            continue
        for path, start_in in _files_named(text, folder, variables):
            if path not in seen and len(seen) < MOST_FILES:
                seen.add(path)
                texts.append((path, _COMMENT.sub("", reader.read(row.user, path)), start_in, depth + 1))
    return None


def _files_named(text: str, folder: str, variables: Mapping[str, str], depth: int = 0) -> Iterator[tuple[str, str]]:
    """Each path that may be a script, with the working folder at that point."""
    for line in text.split("\n"):
        for command in shell.commands(line[:_LONGEST_LINE]):
            words = [word.value for word in command.after_assignments()]
            if words[:1] == ["cd"]:
                folder = _path_of(words[-1], folder, variables)
                continue
            for word in words:
                if " " in word and depth < shell.DEEPEST_QUOTING:  # As after `sh -c`.
                    yield from _files_named(word, folder, variables, depth + 1)
                elif "/" in word or word.endswith(".sh"):
                    yield _path_of(word, folder, variables), folder
            if words and "/" not in words[0]:
                yield from ((f"{each}/{words[0]}", folder) for each in variables["PATH"].split(":"))


def _path_of(word: str, folder: str, variables: Mapping[str, str]) -> str:
    expanded = Template(re.sub(r"^~(?=/|$)", "$HOME", word)).safe_substitute(variables)
    return os.path.normpath(os.path.join(folder, expanded))
