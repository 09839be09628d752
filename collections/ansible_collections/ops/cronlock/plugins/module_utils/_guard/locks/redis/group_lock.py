"""The lock of a group of cronlock jobs: a lease of its own, with no ticks and no grace period."""

from __future__ import annotations

from ...._core import history
from ...._core.errors import RedisTrouble
from ...._core.keys import key_for_group
from ...._core.record import TYPE_CHECKING
from ...._core.secrets import redacted_command
from ...._core.text import printable
from ..interface import Denied, Granted
from .leased_lock import LeasedLock
from .replies import Acquired, Held, Settling
from .request import new_request

if TYPE_CHECKING:
    from ...._core.job import Job
    from ...due import Due
    from .lock import RedisLock
    from .settings import Settings

NO_GRACE = -1


class RedisGroupLock(LeasedLock):
    def __init__(self, job: Job, argv: list[str], settings: Settings, member: RedisLock) -> None:
        self._member = member
        request = new_request(settings, None, job.name, redacted_command(argv)).replace(kind="group", grace=NO_GRACE)
        super().__init__(job, key_for_group(job.lock_group), settings, request)

    def acquire(self, due: Due) -> Granted | Denied:
        """It neither waits nor raises: the launch asks again, and renews the job's own lease in between."""
        try:
            reply = self._lease.acquire_at_once()
            if isinstance(reply, Acquired) and not self._member.may_start():
                self._lease.let_go_at_once()
                return self._denial("was free, but Redis did not confirm the job's own lock")
        except RedisTrouble as error:
            return self._denial(f"could not be locked: {error}")
        if isinstance(reply, Acquired):
            self._begin_to_hold(reply.fence)
            return Granted(fence=reply.fence)
        if isinstance(reply, Held) and reply.holder:
            job = f"job '{printable(reply.holder.name)}', " if reply.holder.name else ""
            holder = job + str(reply.holder)
            return self._denial(f"is held by {holder}").replace(holder=lambda: holder)
        if isinstance(reply, Settling):
            return self._denial("could not be locked: Redis has only just restarted, failed over or lost data")
        return self._denial("is held by a run that Redis cannot name")

    def _denial(self, why: str) -> Denied:
        return Denied(outcome=history.SKIPPED, reason=lambda: f"its group '{printable(self._job.lock_group)}' {why}")
