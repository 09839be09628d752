"""Proves that newly written code works, before any launcher points to it."""

from __future__ import annotations

from collections.abc import Sequence

from .._core.job import SOLO
from .._guard.base import VERSION
from . import files, launchers, users
from .launchers import Launcher, Layout

_JOB_OUTPUT = "the trial job ran"


class TrialFailed(Exception):
    """What the new code could not do."""


def prove(guards: Sequence[Launcher], layout: Layout) -> None:
    """The guards share their code. cronlock runs no job without a Redis, so solo tries that code on each Python."""
    for guard in guards:
        start(guard, layout)
    job = ["-noport", "-norecord", "/bin/sh", "-c", f"echo {_JOB_OUTPUT}"]
    for solo in dict.fromkeys(guard._replace(name=SOLO) for guard in guards):
        _launch(solo, layout, job, "run a job", expected=_JOB_OUTPUT)


def start(launcher: Launcher, layout: Layout) -> None:
    _launch(launcher, layout, ["--version"], "start", expected=VERSION)


def _launch(launcher: Launcher, layout: Layout, arguments: Sequence[str], purpose: str, expected: str) -> None:
    candidate = layout.program(f".{launcher.name}.trial")
    try:
        files.replace_file(candidate, launchers.launcher_text(launcher, layout), 0o700)
        run([candidate, *arguments], purpose, expected)
    finally:
        files.remove(candidate)


def run(argv: Sequence[str], purpose: str, expected: str = "", stdin: str = "") -> None:
    done = users.run(argv, stdin)
    if not done.succeeded or expected not in done.stdout:
        reason = done.last_error or f"exit code {done.exit_code}, and the output {done.stdout!r}"
        raise TrialFailed(f"{purpose} ({reason})")
