"""Shows what a job last printed on this host, and says when that is not the run that the reader is after."""

from __future__ import annotations

import os
import time
from typing import Final

from .._core import history
from .._core.job import MAIL
from .._core.status import JobStatus, State
from .._refusal import Refusal, shown
from .screen import Screen, Style
from .wording import name_of, relative, result_of

_FAILURES: Final = (history.FAILED, history.TIMED_OUT, history.STOPPED, history.LOCK_LOST)
_SAME_RUN_WITHIN = 2  # Redis times a run by its own clock.


def show_output(job: JobStatus, only_failure: bool, screen: Screen, remarks: Screen) -> None:
    kept = job.last_failure_output if only_failure else job.last_output
    noun = "failure" if only_failure else "run"
    latest = history.latest(list(job.runs), _FAILURES if only_failure else history.STARTED_THE_JOB)
    if kept is None:
        raise Refusal(_why_none_is_kept(job, latest, noun))
    remarks.line(f"{name_of(job)}: {_described(kept)}", Style.BOLD)
    if kept.is_output_cut:
        remarks.line("(Only the end is kept.)")
    if kept.output:
        screen.text(kept.output if kept.output.endswith("\n") else f"{kept.output}\n")
    else:
        remarks.line("(It printed nothing.)")
    if latest and _is_later(latest, kept):
        advice = _where_to_look(latest) or "its output was not kept"
        remarks.line(f"That is not its last {noun}, which {_described(latest)}: {advice}", Style.YELLOW)
    elif job.redis_error:
        remarks.line(f"Another host may have a later {noun}: {job.redis_error}", Style.YELLOW)


def _why_none_is_kept(job: JobStatus, latest: history.Run | None, noun: str) -> str:
    subject = f"job {shown(name_of(job))}"
    if job.job is None or job.job.output == MAIL:
        last = f" Its last {noun} {_described(latest)}." if latest else ""
        return f"{subject} keeps no output: set `output: keep` or `output: quiet` on it, and apply it again.{last}"
    absent = f"{subject} has no output of a {noun} on this host"
    if latest:
        advice = _where_to_look(latest) or "was that before it had the option `output`?"
        return f"{absent}. Its last {noun} {_described(latest)}: {advice}"
    return f"{absent}, and {job.reason}" if job.state is State.UNKNOWN else f"{absent}, and no {noun} is on record"


def _is_later(run: history.Run, kept: history.Run) -> bool:
    if run.host != kept.host:
        return run.ended > kept.ended
    return run.started > kept.ended + _SAME_RUN_WITHIN


def _described(run: history.Run) -> str:
    return f"{result_of(run)} on {run.host}, {relative(run.ended, time.time())}"


def _where_to_look(run: history.Run) -> str | None:
    return None if run.host == os.uname().nodename else f"run this command on {run.host}"
