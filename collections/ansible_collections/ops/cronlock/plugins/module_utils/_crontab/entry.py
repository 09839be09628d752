"""The text that stands for a job in a crontab: its pauses, a leading sleep, and the guard's call."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from .._model.job import GUARDS, SOLO, Job
from .._model.options import DASHES, flags_of, job_of, split_flags
from .._model.pauses import Pause
from .._model.problems import Refusal
from .._model.text import parse_number, printable
from . import shell

if TYPE_CHECKING:
    from .._model.job import Guard, Variables


ENV = "/usr/bin/env"
EXEC = "exec"  # Else cron's shell would stay, and a script that counts its own copies would count that too.
TABLES_SHELL = "$SHELL"

_SLEEP = r"(?:/bin/|/usr/bin/)?sleep[ \t]+(?P<count>[0-9]{1,6}(?:\.[0-9]+)?)(?P<unit>[smh]?)[ \t]*(?:;|&&)[ \t]*"
_PLAIN = re.compile(rf"(?P<before>{_SLEEP})(?P<command>[^\s;&|#].*)(?P<after>)", re.S)
_IN_BRACKETS = re.compile(rf"(?P<before>\([ \t]*{_SLEEP})(?P<command>[^\s;&|#()][^#()]*)(?P<after>(?<!\\)\)[ \t]*)")
_IN_BRACES = re.compile(rf"\{{ (?P<before>[ \t]*{_SLEEP})(?P<call>.*)\((?P<rest>[^()]*)\)'; \}}(?P<after>[ \t]*)")
_SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600}

LONGEST_REASON = 200
PAUSES = r"(?:#PAUSED (?:\[[^\]]*\] )?)+"
_PAUSE = re.compile(r"#PAUSED (?:\[(?P<since>[^\] ]*) ?(?P<reason>[^\]]*)\] )?")
# So that a reason cannot end its brackets, these are written as in a URL.
_ESCAPES = str.maketrans({"%": "%25", "]": "%5D"})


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
    return " ".join([*words, render_shell(job)])


def render_shell(job: Job) -> str:
    """The words that start a shell with the job's variables. Its command follows them."""
    words = [ENV, *_assignments(job.job_env)] if job.job_env else []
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


class Delay(NamedTuple):
    """The text on each side of the command. By default there is none."""

    before: str = ""
    after: str = ""
    seconds: float = 0

    def around(self, command: str) -> str:
        return self.before + command + self.after

    def around_guard(self, call: str, quoted_command: str) -> str:
        """Brackets move into the guard, which could not take the place of cron's shell from inside them."""
        if not self.after:
            return self.around(f"{call} {quoted_command}")
        return f"{{ {self.before[1:]}{call} '({quoted_command[1:-1]})'; }}{self.after[1:]}"


def split_delay(text: str) -> tuple[Delay, str]:
    """Only a fixed time counts, as nobody could say when a run after a random one is missed."""
    found = _PLAIN.fullmatch(text) or _IN_BRACKETS.fullmatch(text)
    if found is None:
        return Delay(), text
    return Delay(found["before"], found["after"], _seconds(found)), found["command"]


def split_delay_of_guard(text: str) -> tuple[Delay, str]:
    """Undoes `Delay.around_guard`."""
    found = _IN_BRACES.fullmatch(text)
    if found is None:
        return split_delay(text)
    return Delay("(" + found["before"], ")" + found["after"], _seconds(found)), f"{found['call']}{found['rest']}'"


def _seconds(found: re.Match[str]) -> float:
    return float(found["count"]) * _SECONDS_IN[found["unit"]]


def new_pause(reason: str, now: float) -> Pause:
    """`reason` is empty, or has been through `clean_reason`."""
    inside = f"{int(now)} {reason.translate(_ESCAPES)}".rstrip()
    return Pause(reason, int(now), f"#PAUSED [{inside}] ")


def clean_reason(typed: str) -> str:
    """Blanks and line breaks become single spaces, and what else cannot be printed a question mark."""
    reason = printable(" ".join(typed.split()))
    if not reason:  # As from an unset variable. Taken for no reason, it would resume every pause.
        raise Refusal("the reason is empty: give one, or leave it out")
    if len(reason) > LONGEST_REASON:
        raise Refusal(f"the reason has {len(reason)} characters: shorten it to {LONGEST_REASON}")
    return reason


def parse_pauses(prefix: str) -> tuple[Pause, ...]:
    """Oldest first."""
    return tuple(
        Pause(_unescaped(found["reason"] or ""), parse_number(found["since"] or ""), found[0])
        for found in _PAUSE.finditer(prefix)
    )


def render_pauses(pauses: Iterable[Pause]) -> str:
    return "".join(pause.text for pause in pauses)


def one_for_each_reason(pauses: Iterable[Pause]) -> list[Pause]:
    kept: list[Pause] = []
    for pause in pauses:
        if not any(earlier.is_for(pause.reason) for earlier in kept):
            kept.append(pause)
    return kept


def _unescaped(text: str) -> str:
    return text.replace("%5D", "]").replace("%25", "%")
