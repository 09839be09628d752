"""What solo does once its job is due."""

from __future__ import annotations

from ..._core import history
from ..._core.errors import GuardError
from ..._core.record import TYPE_CHECKING
from ..base import on_terminal, say
from ..launch import Context, Habits, Launch
from ..locks.port_claims import Claims
from ..locks.port_lock import PortLock
from ..reports.reporters import Reporters

if TYPE_CHECKING:
    from ..._core.job import Job
    from ..due import Due
    from ..locks.interface import Denied, Lock
    from ..reports.journal_file import JournalFile
    from ..timing import Timing

EXIT_CANNOT_LOCK = 13
EXIT_BUSY = 98
EXIT_TIMEOUT = 142
SHELL_CHARACTERS = frozenset(" \t\n$&*(){}[]'\";\\|?<>~`=#!")


class SoloHabits(Habits):
    timeout_code = EXIT_TIMEOUT
    not_run_code = EXIT_BUSY

    def __init__(self, job: Job, is_silent: bool) -> None:
        self._job = job
        self._is_silent = is_silent

    def exit_code_for(self, denied: Denied) -> int:
        return 0 if self._is_silent and denied.outcome == history.SKIPPED else EXIT_BUSY

    def explain(self, denied: Denied, was_reported: bool) -> None:
        busy = f"solo({self._job.port}): Address already in use"
        if denied.outcome == history.PORT_TAKEN:
            say(f"{busy}\n{self._job.label} did not run: {denied.reason()}")
        elif denied.outcome == history.SKIPPED and (not self._is_silent or on_terminal()):
            say(f"{busy}\nsolo: {denied.reason()}")


def launch(
    job: Job,
    command: list[str],
    environment: dict[bytes, bytes],
    timing: Timing | None,
    due: Due,
    journal: JournalFile | None,
    state_folder: str,
    is_silent: bool,
) -> int:
    reporters = Reporters(job, state_folder)
    context = Context(
        job=job,
        argv=_argv_of(command),
        environment=environment,
        timing=timing,
        due=due,
        lock=PortLock(job, Claims(job, journal, reporters)),
        group_lock=_group_lock(job),
        reporters=reporters,
        habits=SoloHabits(job, is_silent),
    )
    try:
        return Launch(context).run()
    except GuardError as error:
        say(f"solo({job.port}): {error}")
        reporters.report(history.FAILED, EXIT_CANNOT_LOCK, note=str(error))
        return EXIT_CANNOT_LOCK


def _group_lock(job: Job) -> Lock | None:
    if not job.lock_group:
        return None
    from ..locks.port_group import PortGroupLock  # Few jobs need it.

    return PortGroupLock(job)


def _argv_of(command: list[str]) -> list[str]:
    """As under the original, a single argument is a shell command."""
    if len(command) == 1 and not SHELL_CHARACTERS.isdisjoint(command[0]):
        return ["/bin/sh", "-c", command[0]]
    return command
