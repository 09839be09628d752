"""The command that stands for a job in a crontab. `parse` undoes `render`."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING

from .._core.flags import DASHES, flags_of, job_of, split_flags
from .._core.job import GUARDS, SOLO, Job
from . import shell
from .delays import split_delay_of_guard

if TYPE_CHECKING:
    from .._core.job import Guard, Variables

ENV = "/usr/bin/env"
EXEC = "exec"  # Else cron's shell would stay, and a script that counts its own copies would count that too.
TABLES_SHELL = "$SHELL"


def render(job: Job) -> str:
    return f"{render_call(job)} {shell.quote_always(job.command)}"


def render_call(job: Job) -> str:
    """All but the last word, which is the job's command."""
    flags = flags_of(job)
    with_values = [f"{name}={shell.quote(value)}" for name, value in flags.items() if value is not None]
    switches = [name for name, value in flags.items() if value is None]
    words = [*_assignments(job.settings), EXEC, shell.quote(job.program)]
    words += [DASHES[job.guard] + flag for flag in with_values + switches]
    words.append("-silent" if job.guard == SOLO else "--")
    if job.job_env:
        words += [ENV, *_assignments(job.job_env)]
    own_shell = dict(job.job_env).get("SHELL")
    return " ".join([*words, shell.quote(own_shell) if own_shell else TABLES_SHELL, "-c"])


@lru_cache(maxsize=16384)  # A task reads the same lines before its plan, in it, and to verify them.
def parse(received: str, launch_times: str, user: str) -> Job | None:
    """The job that a command stands for, if the modules wrote it. `launch_times` are its line's fields."""
    if " -c " not in received or "-name=" not in received:
        return None
    delay, call = split_delay_of_guard(received.rstrip("\r"))
    commands = shell.commands(call)
    if len(commands) != 1 or commands[0].redirects:
        return None
    words = commands[0].after_assignments()
    settings = commands[0].words[: -len(words)]
    if words and words[0].raw == EXEC:
        words = words[1:]
    if len(words) < 4 or words[-2].raw != "-c":
        return None
    guard = guard_at(words[0].value)
    if guard is None:
        return None
    flags, before_shell = split_flags([word.value for word in words[1:-3]])
    # A flag that somebody has spoilt leaves the line ours, so that its task can repair it.
    job = job_of(guard, flags)[0]
    is_marked = job.name and (job.job_set or job.adopted)
    if not is_marked or not (job.port or job.key) or before_shell[:1] not in ([], [ENV]):
        return None
    job_env = variables_of(before_shell[1:])
    if words[-3].raw != TABLES_SHELL and ("SHELL", words[-3].value) not in job_env:
        return None
    if delay.before and not job.adopted:
        return None
    return job.replace(
        user=user,
        schedule=job.schedule if job.is_gated else launch_times,
        command=delay.around(words[-1].value),
        program=words[0].value,
        job_env=job_env,
        settings=variables_of(word.value for word in settings),
    )


def guard_at(path: str) -> Guard | None:
    for guard in GUARDS:
        if os.path.basename(path) == guard:
            return guard
    return None


def variables_of(assignments: Iterable[str]) -> Variables:
    parts = (text.partition("=") for text in assignments)
    return tuple((name, value) for name, equals, value in parts)


def _assignments(variables: Variables) -> list[str]:
    return [f"{name}={shell.quote(value)}" for name, value in variables]
