"""What both guards ask of their flags."""

from __future__ import annotations

from ..._core.errors import GuardError
from ..._core.flags import DASHES, job_of
from ..._core.job import AUTO
from ..._core.record import TYPE_CHECKING

if TYPE_CHECKING:
    from ..._core.flags import Flags
    from ..._core.job import Guard, Job


def checked_job(guard: Guard, flags: Flags) -> Job:
    job, mistakes = job_of(guard, flags)
    if mistakes:
        raise GuardError(mistakes[0])
    dashes = DASHES[guard]
    if job.schedule.strip().lower() in ("", "@reboot"):
        if job.timeout == AUTO:
            raise GuardError(f"{dashes}timeout=auto needs a {dashes}schedule with a next run: or give it in seconds")
        if job.is_gated:
            raise GuardError(f"{dashes}timezone and {dashes}catch-up need a {dashes}schedule with a next run")
    if job.rerun_if_lost and not job.catch_up:
        raise GuardError(f"{dashes}rerun-if-lost needs {dashes}catch-up, which says how late a tick may start again")
    return job
