"""Finds the scripts in /etc/cron.daily and its like that run-parts passes over without a word."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from functools import lru_cache

from .._crontab.table import Table
from .._plan.checks import LEFTOVER_NAME
from .._refusal import Problem
from . import files, users

_FOLDERS = tuple(f"/etc/cron.{period}" for period in ("hourly", "daily", "weekly", "monthly", "yearly"))
_NOT_A_SCRIPT = re.compile(r"[.#].*|(?i:readme).*|.*\.(txt|md)|jobs\.(allow|deny)|whitelist", re.S)
_DEBIAN_NAME = re.compile(r"[A-Za-z0-9_-]+")


def skipped_scripts(tables: Sequence[Table]) -> Iterator[Problem]:
    for folder in _FOLDERS:
        failures = {}
        run = set()
        for path in _scripts_in(folder):
            failure = _why_skipped(path, tables)
            if failure:
                failures[path] = failure
            else:
                run.add(os.path.realpath(path))
        for path, failure in failures.items():
            runs_anyway = os.path.realpath(path) in run or _is_called(path, tables)
            if not runs_anyway and not _is_denied(path):
                yield failure


def _scripts_in(folder: str) -> list[str]:
    try:
        names = sorted(os.listdir(folder))
    except OSError:  # Without root, verification already says that it has not seen everything.
        return []
    paths = [f"{folder}/{name}" for name in names if not _NOT_A_SCRIPT.fullmatch(name)]
    return [path for path in paths if not LEFTOVER_NAME.search(path) and os.path.isfile(path) and os.path.getsize(path)]


def _why_skipped(path: str, tables: Sequence[Table]) -> Problem | None:
    """Red Hat's run-parts and busybox's take any name but a leftover's."""
    folder, name = os.path.split(path)
    causes = []
    cures = []
    if not _DEBIAN_NAME.fullmatch(name) and _is_debians() and not _has_own_rule(folder, tables):
        causes.append("its name has more than letters, digits, _ and -")
        cures.append("rename it")
    if not os.stat(path).st_mode & 0o111:
        causes.append("it is not executable")
        cures.append("run chmod +x on it")
    if not causes:
        return None
    cure = f"{' and '.join(cures)}, or end its name in .disabled"
    return Problem(f"run-parts skips {path}, as {' and '.join(causes)}", cure)


@lru_cache(maxsize=None)
def _is_debians() -> bool:
    program = shutil.which("run-parts", path=users.CRON_PATH)
    return "lsbsysinit" in (files.text_or_none(program or "") or "")


def _has_own_rule(folder: str, tables: Sequence[Table]) -> bool:
    texts = [files.text_or_none("/etc/anacrontab") or "", *(table.text for table in tables)]
    calls = [line for text in texts if folder in text for line in text.split("\n") if folder in line]
    return any(re.match(r"[^#]*--(regex|lsbsysinit)", line) for line in calls)


def _is_called(path: str, tables: Sequence[Table]) -> bool:
    return any(row.is_enabled and path in row.written for table in tables if path in table.text for row in table.rows)


def _is_denied(path: str) -> bool:
    """Red Hat's way to switch a script off."""
    folder, name = os.path.split(path)
    return not _is_debians() and name in (files.text_or_none(f"{folder}/jobs.deny") or "").split("\n")
