"""A guarded entry, and the command that stands for it in a crontab. `parse` undoes `render`."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from typing import NamedTuple

from .._guard.flags import split_flags
from . import shell

SOLO, CRONLOCK = GUARDS = ("solo", "cronlock")
AUTO = "auto"
ENV = "/usr/bin/env"
RUN_IN_SHELL = "$SHELL -c"
_TEXT_FLAGS = {
    "name": "name",
    "set": "job_set",
    "lease": "lease",
    "timeout": "timeout",
    "zone": "zone",
    "sleep": "sleep",
    "chdir": "chdir",
    "alert-after": "alert_after",
    "metrics": "metrics_dir",
    "was": "was",
}
_SWITCHES = {"pinned": "pinned", "lock-children": "lock_children", "verbose": "verbose", "adopted": "adopted"}


class Lock(NamedTuple):
    guard: str
    id: str  # A port's number, or a key without its prefix.

    def __str__(self) -> str:
        return f"port {self.id}" if self.guard == SOLO else f"key {self.id!r}"


@dataclass(frozen=True)
class Entry:
    name: str
    user: str
    schedule: str
    command: str
    program: str
    port: int = 0
    key: str = ""
    pinned: bool = False  # The key was asked for, so other jobs may share it.
    job_set: str = ""
    lease: str = ""
    timeout: str = ""
    zone: str = ""
    lock_children: bool = False
    chdir: str = ""
    job_env: tuple[tuple[str, str], ...] = ()
    alert_after: str = ""
    metrics_dir: str = ""
    adopted: bool = False
    # What adoption keeps of a hand-written guard call: the line up to its end, and its settings.
    was: str = ""
    settings: tuple[tuple[str, str], ...] = ()
    sleep: str = ""
    verbose: bool = False

    @property
    def guard(self) -> str:
        return os.path.basename(self.program)

    @property
    def lock(self) -> Lock:
        return Lock(self.guard, str(self.port) if self.guard == SOLO else self.key)


def render(entry: Entry) -> str:
    return f"{render_call(entry)} {shell.quote_always(entry.command)}"


def render_call(entry: Entry) -> str:
    """All but the last word, which is the job."""
    is_solo = entry.guard == SOLO
    values = {"port": str(entry.port)} if is_solo else {"key": entry.key, "schedule": entry.schedule}
    values.update((flag, getattr(entry, field)) for flag, field in _TEXT_FLAGS.items())
    if entry.timeout == AUTO:
        values["schedule"] = entry.schedule
    flags = [f"{flag}={shell.quote(value)}" for flag, value in values.items() if value]
    flags += [flag for flag, field in _SWITCHES.items() if getattr(entry, field)]
    words = [*_assignments(entry.settings), shell.quote(entry.program)]
    words += [f"-{flag}" for flag in (*flags, "silent")] if is_solo else [f"--{flag}" for flag in (*flags, "")]
    if entry.job_env:
        words += [ENV, *_assignments(entry.job_env)]
    return " ".join([*words, RUN_IN_SHELL])


def parse(received: str, schedule: str, user: str) -> Entry | None:
    """The entry that a command stands for, if it is one of ours."""
    commands = shell.commands(received.rstrip("\r")) if RUN_IN_SHELL in received else []
    if len(commands) != 1 or commands[0].redirects:
        return None
    words = commands[0].after_assignments()
    if [word.raw for word in words[-3:-1]] != RUN_IN_SHELL.split() or os.path.basename(words[0].value) not in GUARDS:
        return None
    flags, job_env = split_flags([word.value for word in words[1:-3]])
    is_marked = flags.get("name") and (flags.get("set") or "adopted" in flags)
    port = flags.get("port") or ""
    has_lock = re.fullmatch(r"[0-9]{1,5}", port) if words[0].value.endswith(SOLO) else flags.get("key") and not port
    if not is_marked or not has_lock or job_env[:1] not in ([], [ENV]):
        return None
    return Entry(
        user=user,
        schedule=schedule,
        command=words[-1].value,
        program=words[0].value,
        port=int(port or 0),
        key=flags.get("key") or "",
        job_env=_pairs(job_env[1:]),
        settings=_pairs([word.value for word in commands[0].words[: -len(words)]]),
        **{field: flags.get(flag) or "" for flag, field in _TEXT_FLAGS.items()},  # type: ignore[arg-type]
        **{field: flag in flags for flag, field in _SWITCHES.items()},  # type: ignore[arg-type]
    )


def _assignments(pairs: tuple[tuple[str, str], ...]) -> list[str]:
    return [f"{name}={shell.quote(value)}" for name, value in pairs]


def _pairs(assignments: list[str]) -> tuple[tuple[str, str], ...]:
    return tuple(text.partition("=")[::2] for text in assignments)
