"""Lines that are better left without a guard: dispatchers, and those that another tool writes."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from string import Template
from typing import Protocol

from ..._crontab import shell
from ..._crontab.table import ASSIGNMENT, MARKER, Row, Table, describe
from ..._model.problems import Problem, shown

DISPATCHER = "dispatcher"
REWRITTEN = "rewritten"
SCRIPT_UNREAD = "script_unread"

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

# The comments with which a tool's block begins and ends.
_BLOCKS = {
    "whenever": ("# Begin Whenever generated tasks", "# End Whenever generated tasks"),
    "Magento": ("#~ MAGENTO START", "#~ MAGENTO END"),
}
# In a comment above one job and its variables.
_LABELS = {"Puppet": "# Puppet Name: ", "Chef": "# Chef Name: ", "Salt": "SALT_CRON_IDENTIFIER:"}
_DJANGO_COMMENT = "# django-cronjobs for "
_FILE_HEADER = re.compile(r"(?:managed|generated) by (puppet|chef|salt|ansible)|(ansible) managed", re.I)


def harms_of(row: Row, reader: ScriptReader) -> list[Problem]:
    return [harm for harm in (_rewriting(row), _dispatching(row, reader)) if harm]


def problems_of_guarding(rows: Iterable[Row], reader: ScriptReader) -> Iterator[Problem]:
    """Of the lines that have a guard. These are warnings, as reading a script proves less than running it."""
    for row in rows:
        if row.locks and (row.is_enabled or row.is_paused):
            for harm in harms_of(row, reader):
                # A guard that is not ours, in another tool's block, was put there by that tool.
                if row.managed_job or harm.kind != REWRITTEN:
                    yield harm.about(describe(row))


def _rewriting(row: Row) -> Problem | None:
    tool = rewriter_of(row)
    if tool is None:
        return None
    return Problem(
        f"{tool} writes this line, and its next run would undo a guard or a pause",
        f"take the job out of {tool} and manage it with cron_guarded, or have {tool} write the guard's call",
        kind=REWRITTEN,
    )


def _dispatching(row: Row, reader: ScriptReader) -> Problem | None:
    try:
        call = dispatcher_of(row, reader)
    except TimeoutError as error:
        return Problem(
            f"it is not known whether a guard harms it, as {error}", "is a network mount down?", kind=SCRIPT_UNREAD
        )
    if call is None:
        return None
    return Problem(
        f"{call} starts other tasks as they fall due, and under a guard one long task makes it drop or delay the rest",
        "leave it unguarded, and use its own locks for each task, such as Laravel's withoutOverlapping()",
        kind=DISPATCHER,
    )


class ScriptReader(Protocol):
    def home_of(self, user: str) -> str:
        """Where cron starts that user's jobs."""

    def read(self, user: str, path: str) -> str:
        """The text of a shell script, or "" for any other path. Raises TimeoutError if its disk does not answer."""


def dispatcher_of(row: Row, reader: ScriptReader) -> str | None:
    """The call, and where it stands."""
    home = row.environment.get("HOME") or reader.home_of(row.user)
    job_env = row.managed_job.job_env if row.managed_job else ()
    variables = {"HOME": home, "PATH": _USUAL_PATH, **row.environment, **dict(job_env)}
    folder = _path_of(row.managed_job.chdir if row.managed_job else "", home, variables)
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


def rewriter_of(row: Row) -> str | None:
    """The tool's name."""
    if _DJANGO_COMMENT in row.written:
        return "django-crontab"
    return _writer_of_file(row.table) or _writers_of_lines(row.table).get(row.index)


@lru_cache(maxsize=32)
def _writer_of_file(table: Table) -> str | None:
    """In a user's table these tools leave others' lines alone, whatever its header says."""
    if table.owner:
        return None
    for line in table.lines:
        if line.strip() and (not line.startswith("#") or line.startswith(MARKER)):
            break
        header = _FILE_HEADER.search(line)
        if header:
            return (header[1] or header[2]).capitalize()
    return None


@lru_cache(maxsize=32)
def _writers_of_lines(table: Table) -> dict[int, str]:
    writers: dict[int, str] = {}
    begun: dict[str, int] = {}
    labelled_by = None
    for index, line in enumerate(table.lines):
        if labelled_by:
            writers[index] = labelled_by
        if not line.startswith("#"):
            labelled_by = labelled_by if labelled_by and ASSIGNMENT.match(line) else None
            continue
        labelled_by = next((tool for tool, label in _LABELS.items() if label in line), None)
        for tool, (first, last) in _BLOCKS.items():
            if line.startswith(first):
                begun[tool] = index
            elif line.startswith(last) and tool in begun:
                writers.update(dict.fromkeys(range(begun.pop(tool), index), tool))
    return writers
