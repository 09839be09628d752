"""Recognises a guard among the host's processes."""

from __future__ import annotations

import os

from ..._core.flags import job_of, split_flags
from ..._core.holders import Holder
from ..._core.job import CRONLOCK, SOLO, Job
from ..._core.record import TYPE_CHECKING, Record
from ..._core.text import printable
from .kernel import hidden_arguments
from .processes import Process

if TYPE_CHECKING:
    from ..._core.job import Guard

LONGEST_COMMAND = 300


class GuardProcess(Record):
    """Any user can make one up, so it counts only for jobs of that user's."""

    process: Process
    uid: int
    job: Job  # As its flags describe it.
    argv: list[str]  # Of its command.

    def holder(self) -> Holder:
        return holder_of(self.process, self.argv).replace(name=self.job.name)


def guard_of(process: Process) -> GuardProcess | None:
    """Return what a guard was started for. Its watchdog knows that too."""
    argv = hidden_arguments(process)
    uid = owner_of(process)
    if uid is None or len(argv) < 3 or argv[1] not in ("-I", "-IS"):  # From the launcher's first line.
        return None
    guard: Guard = SOLO if argv[1] == "-IS" else CRONLOCK
    flags, command = split_flags(argv[3:])
    job = job_of(guard, flags)[0].replace(program=argv[2])
    if guard == CRONLOCK and not job.key:
        from ..._core.keys import default_key  # solo must start quickly.

        job = job.replace(key=default_key(command))
    return GuardProcess(process=process, uid=uid, job=job, argv=command)


def holder_of(process: Process, argv: list[str]) -> Holder:
    from ..._core.secrets import redacted_command  # A quiet skip does not need `re`, and solo must start quickly.

    command = printable(redacted_command(argv))[:LONGEST_COMMAND]
    return Holder(host=os.uname().nodename, pid=process.pid, age=round(process.age(), 1), command=command)


def owner_of(process: Process) -> int | None:
    try:
        return os.stat(f"/proc/{process.pid}").st_uid
    except OSError:
        return None
