"""The cronlock program: runs a command unless another host holds its lock in Redis, or has run this tick.

Most launches of a gated job have nothing due. They end here, before the config file and redis-py are loaded.
"""

from __future__ import annotations

import os

from ..._core.errors import GuardError
from ..._core.job import CRONLOCK
from ..._core.record import TYPE_CHECKING
from ..base import VERSION, on_terminal, reserve_standard_streams, restore_interrupt, say
from ..due import Due, caller_of, what_is_due, why_nothing_is_due
from ..process.kernel import hide_arguments
from ..reports.journal_file import JournalFile
from ..timing import timing_of
from .cronlock_exits import EXIT_ERROR
from .cronlock_flags import CommandLine, usage

if TYPE_CHECKING:
    from ..._core.job import Job


def main(arguments: list[str], state_folder: str) -> int:
    reserve_standard_streams()
    hide_arguments(CRONLOCK)
    restore_interrupt()
    try:
        line = CommandLine(arguments)
        if line.action is None:
            return _launch_if_due(line, state_folder)
        return _act(line, line.action)
    except (GuardError, OSError) as error:
        say(f"cronlock: {error}")
        return EXIT_ERROR


def _act(line: CommandLine, action: str) -> int:
    if action == "help":
        say(usage(), 1)
        return 0
    if action == "version":
        say(f"cronlock (ops.cronlock) {VERSION}", 1)
        return 0
    from .cronlock_launch import run_inspection

    return run_inspection(line, action)


def _launch_if_due(line: CommandLine, state_folder: str) -> int:
    job = line.job
    try:
        timing = timing_of(job)
    except (GuardError, OSError) as error:
        from .cronlock_launch import report_failure, reporters_of

        return report_failure(job, reporters_of(job, state_folder), error)
    journal = JournalFile(state_folder, os.geteuid(), _with_key(job, line.words)) if job.is_gated else None
    variables = {**os.environ, **line.settings}
    is_reset = variables.get("CRONLOCK_RESET", "").strip().lower() == "yes"
    due = Due() if is_reset else what_is_due(job, timing, caller_of(variables), journal)
    if due is None:
        if on_terminal():
            say(why_nothing_is_due(job, timing))
        return 0
    from .cronlock_launch import launch

    return launch(line, state_folder, timing, journal, due)


def _with_key(job: Job, command: list[str]) -> Job:
    """As far as it is known without the config file."""
    key = job.key or os.environ.get("CRONLOCK_KEY")
    if key:
        return job.replace(key=key)
    from ..._core.keys import default_key  # Managed lines name their key.

    return job.replace(key=default_key(command))
