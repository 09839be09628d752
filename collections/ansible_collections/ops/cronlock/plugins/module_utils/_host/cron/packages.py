"""Which files belong to a package, as dpkg, rpm and apk tell it."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from ..._model.problems import Problem
from .. import users


class _Answer(NamedTuple):
    """The paths that a package manager placed, one way or the other. Of any other path, nothing is known."""

    owned: set[str]
    unowned: set[str]
    complaint: str


def owned_by_packages(paths: Iterable[str]) -> frozenset[str] | Problem:
    """Those of the files that a package owns, or that are links to such a file. A missing file is not among them."""
    return _owned_among(frozenset(paths))


@lru_cache(maxsize=None)  # An audit asks, and so does the adoption that it forecasts.
def _owned_among(paths: frozenset[str]) -> frozenset[str] | Problem:
    targets = {path: os.path.realpath(path) for path in paths if os.path.exists(path)}
    if not targets:
        return frozenset()
    managers = [ask for databases, ask in _MANAGERS if _has_content(databases)]
    if not managers:
        return Problem("this host has no database of dpkg, rpm or apk")
    asked = sorted({*targets, *targets.values()})
    owned: set[str] = set()
    for ask in managers:
        answer = ask(asked)
        unplaced = set(asked) - answer.owned - answer.unowned
        if unplaced:
            return Problem(f"the package manager did not say who owns {min(unplaced)}: {answer.complaint}")
        owned |= answer.owned
    return frozenset(path for path, target in targets.items() if path in owned or target in owned)


def _has_content(patterns: Sequence[str]) -> bool:
    """A host may have another distribution's package manager installed, with nothing in its database."""
    return any(os.path.isfile(path) and os.path.getsize(path) for each in patterns for path in glob.glob(each))


def _ask_dpkg(paths: Sequence[str]) -> _Answer:
    patterns = {re.sub(r"([][*?\\])", r"\\\1", path): path for path in paths}
    done = users.run(["dpkg-query", "--search", *patterns])
    owned = re.findall(r"^.*?: (/.*)", done.stdout, re.M)
    unowned = [path for pattern, path in patterns.items() if f"matching pattern {pattern}\n" in f"{done.stderr}\n"]
    return _Answer(set(owned), set(unowned), done.last_error)


def _ask_rpm(paths: Sequence[str]) -> _Answer:
    done = users.run(["rpm", "--query", "--queryformat", r"[%{FILENAMES}\n]", "--file", *paths])
    if "error:" in done.stderr:  # With a database that it cannot open, rpm goes on to call every file unowned.
        return _Answer(set(), set(), done.complaint)
    unowned = re.findall(r"^file (.*) is not owned by any package$", done.stdout, re.M)
    return _Answer(set(done.stdout.splitlines()), set(unowned), done.last_error)


def _ask_apk(paths: Sequence[str]) -> _Answer:
    done = users.run(["apk", "info", "--who-owns", *paths])
    said = f"{done.stdout}\n{done.stderr}"
    owned = re.findall(r"^(/.*?) (?:symlink target )?is owned by ", said, re.M)
    unowned = re.findall(r"^ERROR: (.*): Could not find owner package$", said, re.M)
    return _Answer(set(owned), set(unowned), done.last_error)


_MANAGERS: list[tuple[Sequence[str], Callable[[Sequence[str]], _Answer]]] = [
    (["/var/lib/dpkg/status"], _ask_dpkg),
    (["/var/lib/rpm/*", "/usr/lib/sysimage/rpm/*"], _ask_rpm),
    (["/lib/apk/db/installed", "/usr/lib/apk/db/installed"], _ask_apk),
]
