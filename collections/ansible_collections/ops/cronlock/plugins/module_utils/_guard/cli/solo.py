"""The solo program: runs a command unless its loopback port is taken."""

from __future__ import annotations

import os

from ..._core.errors import GuardError
from ..._core.flags import LATER_PORT_FLAG, is_on, known_flags, split_flags, usage_of
from ..._core.job import SOLO
from ..._core.options import HIGHEST_PORT
from ..._core.record import TYPE_CHECKING
from ..._core.text import printable
from ..base import VERSION, given_environment, on_terminal, reserve_standard_streams, restore_interrupt, say
from ..due import CRON, FOR_MISSED_TICK, caller_of, what_is_due, why_nothing_is_due
from ..process.kernel import hide_arguments
from ..reports.journal_file import JournalFile
from .arguments import checked_job

if TYPE_CHECKING:
    from ..._core.flags import Flags
    from ..._core.job import Job
    from ..due import Caller
    from ..timing import Timing

EXIT_USAGE = 255
SYNOPSIS = "Usage: solo -port=PORT [FLAG]... COMMAND [ARGUMENT]..."
OWN_FLAGS = {
    "noport": "run without a lock",
    "silent": "if the port is busy, exit 0 and say nothing, instead of exit 98",
    "missed": "run the latest tick, unless it has run",
    "help": "show this",
    "version": "show the version",
}


def main(arguments: list[str], state_folder: str) -> int:
    reserve_standard_streams()
    hide_arguments(SOLO)
    restore_interrupt()
    flags, command = split_flags(arguments)
    if is_on(flags, "help"):
        say(_usage(), 1)
        return 0
    if is_on(flags, "version"):
        say(f"solo (ops.cronlock) {VERSION}", 1)
        return 0
    environment = given_environment()
    try:
        job = _job_of(flags, command)
        has_journal = job.is_gated or (job.name and job.port and not job.norecord)
        journal = JournalFile(state_folder, os.geteuid(), job) if has_journal else None
        caller = _caller(job, flags)
        timing = _timing_of(job, caller, journal)
        due = what_is_due(job, timing, caller, journal)
    except GuardError as error:
        say(f"solo: {error}\n{SYNOPSIS}")
        return EXIT_USAGE
    if due is None:
        if on_terminal():
            say(why_nothing_is_due(job, timing))
        return 0
    from .solo_launch import launch  # Most launches of a gated job end above.

    # Whoever runs a job by hand wants to hear that it did not run.
    is_silent = is_on(flags, "silent") and caller == CRON
    return launch(job, command, environment, timing, due, journal, state_folder, is_silent)


def _usage() -> str:
    purpose = "Runs COMMAND unless this user already runs something on that loopback port."
    return f"{SYNOPSIS}\n{purpose}\n\n{usage_of(SOLO, OWN_FLAGS)}\n\nExit: the job's own code; 98 busy; 142 timeout."


def _job_of(flags: Flags, command: list[str]) -> Job:
    job = checked_job(SOLO, flags)
    if job.port > HIGHEST_PORT:
        raise GuardError(f"-port={job.port} is too high: give a port from 1 to {HIGHEST_PORT}")
    if not (flags.get("port") or flags.get(LATER_PORT_FLAG) or is_on(flags, "noport")):
        raise GuardError("no port: give -port=PORT, or -noport to run without a lock")
    if not command:
        raise GuardError("no command to run")
    if job.is_gated and not job.port:
        raise GuardError("-timezone and -catch-up claim each tick under the lock: give a port from 1 up")
    if job.lock_group and not 0 < job.group_port <= HIGHEST_PORT:
        raise GuardError("-lock-group needs its lock: give -group-port=PORT")
    unknown = [name for name in flags if name not in (*OWN_FLAGS, LATER_PORT_FLAG, *known_flags(SOLO))]
    if unknown and LATER_PORT_FLAG in flags:
        raise GuardError(f"this line needs a newer solo, which knows -{printable(unknown[0])}: upgrade the guards")
    for name in unknown:
        say(f"solo: ignoring unknown flag -{printable(name)}")
    return job


def _caller(job: Job, flags: Flags) -> Caller:
    variables = dict(os.environ) if job.name or job.is_gated else {}  # Else, as under the original, only flags count.
    if "missed" in flags:
        variables["CRONLOCK_MISSED"] = "yes" if flags["missed"] is None else flags["missed"]
    return caller_of(variables)


def _timing_of(job: Job, caller: Caller, file: JournalFile | None) -> Timing | None:
    if caller == FOR_MISSED_TICK:
        if file is None:
            raise GuardError("-missed needs the job's records, to tell whether its tick has run: give it a -name")
        journal = file.read()
        if journal and not job.schedule:  # A plain line does not tell its guard.
            job = job.replace(schedule=journal.schedule, zone=journal.zone)
    elif not job.follows_ticks:
        return None
    from ..timing import timing_of  # Few jobs need it.

    return timing_of(job)
