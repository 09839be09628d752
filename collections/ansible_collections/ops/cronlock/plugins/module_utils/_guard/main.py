"""The program behind solo and cronlock: it runs a command under a lock, if that is due and the lock is free.

Most launches of a gated job have nothing due. They end here, before anything that runs a job is loaded.
"""

from __future__ import annotations

import os

from .._model.errors import EXIT_CODES, EarlyExit, GuardError
from .._model.job import CRONLOCK, SOLO
from .._model.options import is_on
from .._model.record import TYPE_CHECKING
from .._store.processes import hide_arguments
from .._store.record_files import JobFiles
from .._store.system import VERSION, on_terminal, reserve_standard_streams, restore_interrupt, say
from .command_line import SOLO_SYNOPSIS, CommandLine, usage
from .due import FOR_MISSED_TICK, Due, timing_of, what_is_due, why_nothing_is_due

if TYPE_CHECKING:
    from .._model.job import Guard
    from .due import Timing


def main(guard: Guard, arguments: list[str], state_folder: str) -> int:
    reserve_standard_streams()
    hide_arguments(guard)
    restore_interrupt()
    try:
        line = CommandLine(guard, arguments)
        if line.action:
            return _act(line, line.action)
    except (GuardError, OSError) as error:
        say(f"solo: {error}\n{SOLO_SYNOPSIS}" if guard == SOLO else f"cronlock: {error}")
        return EXIT_CODES[guard].usage
    return _launch_if_due(line, state_folder)


def _act(line: CommandLine, action: str) -> int:
    guard = line.job.guard
    if action in ("help", "version"):
        say(usage(guard) if action == "help" else f"{guard} (ops.cronlock) {VERSION}", 1)
        return 0
    from .redis.inspection import inspect
    from .redis.setup import read_settings

    try:
        inspect(action, read_settings(line)[0], line.words, is_on(line.flags, "json"))
    except EarlyExit as stop:
        return stop.code
    return 0


def _launch_if_due(line: CommandLine, state_folder: str) -> int:
    files = _files_of(line, state_folder)
    is_reset = line.job.guard == CRONLOCK and line.variables.get("CRONLOCK_RESET", "").strip().lower() == "yes"
    try:
        timing = _timing_of(line, files)
        due = Due() if is_reset else what_is_due(line.job, timing, line.asked, files)
    except (GuardError, OSError) as error:
        from .starting import report_failure

        return report_failure(line.job, state_folder, error, EXIT_CODES[line.job.guard].usage, line.asked)
    if due is None:
        if on_terminal():
            say(why_nothing_is_due(line.job, timing))
        return 0
    from .starting import start

    return start(line, state_folder, timing, files.journal if files else None, due)


def _files_of(line: CommandLine, state_folder: str) -> JobFiles | None:
    """None for a job that keeps no journal."""
    job = line.job
    is_recorded_solo_job = job.name and job.port and not job.norecord
    if not (job.is_gated or job.has_one_run_a_period or is_recorded_solo_job):
        return None
    if job.guard == CRONLOCK and not job.key:  # As far as it is known without the config file.
        from .._model.keys import default_key

        job = job.replace(key=os.environ.get("CRONLOCK_KEY") or default_key(line.words))
    return JobFiles(state_folder, os.geteuid(), job)


def _timing_of(line: CommandLine, files: JobFiles | None) -> Timing | None:
    job = line.job
    if job.guard == SOLO and line.caller == FOR_MISSED_TICK:
        if files is None:
            raise GuardError("-missed needs the job's records, to tell whether its tick has run: give it a -name")
        journal = files.journal.read()
        if journal and journal.spans and not job.schedule:  # A plain line does not tell its guard.
            job = job.replace(schedule=journal.spans[-1].schedule, zone=journal.spans[-1].zone)
    elif not job.follows_ticks:
        return None
    return timing_of(job)
