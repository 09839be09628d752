"""The jobs that whoever runs cronctl may see, and the one that they mean by a name."""

from __future__ import annotations

import difflib
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

from .._crontab.table import Row, cron_file_place, rows_in
from .._host import users
from .._host.cron.tables import Crontabs
from .._host.inspect import fleet
from .._host.inspect.fleet import by_caller, is_fleet_job
from .._host.inspect.probe import Probe
from .._model import history
from .._model.problems import Problem, Refusal, shown
from .._model.status import JobStatus
from .._operations.inspect import Survey
from .._plan.apply.matching import set_of

_USUAL_TIME = 1.0
_TIME_FOR_ONE_KEY = 2.0
_MOST_AT_ONCE = 64
_NO_ANSWER = fleet.RedisAnswer("", Problem(f"Redis did not answer within {_USUAL_TIME + _TIME_FOR_ONE_KEY:.0f} s"))


class NoSuchJob(Refusal):
    """No job has that name, or is in that set."""


class HostJobs:
    """Root's are all the host's, unless `user` narrows them. Anyone else's are their own."""

    def __init__(self, user: str | None, cron_files: Sequence[str]) -> None:
        self.user = _whose_jobs(user)
        crontabs = Crontabs()
        self.tables = crontabs.read_all(map(cron_file_place, cron_files))
        self.rows = [row for row in rows_in(self.tables) if self._is_visible(row)]
        if user is not None and not self.rows and not users.user_exists(user):
            raise Refusal(f"this host has no user {shown(user)}")
        self.unreadable = crontabs.unreadable if users.is_root() else []  # A user is not told of others' tables.

    def guarded(self) -> list[Row]:
        return [row for row in self.rows if row.locks]

    def named(self, name: str) -> list[Row]:
        """At least one line, and all of one user."""
        rows = [row for row in self.guarded() if _name_of(row) == name]
        if not rows:
            raise self._not_found("job", name, map(_name_of, self.guarded()))
        owners = sorted({row.user for row in rows})
        if len(owners) > 1:
            raise Refusal(f"{' and '.join(owners)} each have a job {shown(name)}: choose with --user")
        return rows

    def the_one_named(self, name: str) -> Row:
        rows = self.named(name)
        if len({row.locks[0] for row in rows}) > 1:
            raise Refusal(f"{rows[0].where} and {rows[1].where} both have a job {shown(name)}: rename one")
        return rows[0]

    def require_set(self, job_set: str) -> None:
        sets = [found for found in map(set_of, self.rows) if found is not None]
        if job_set not in sets:
            raise self._not_found("job in the set", job_set, filter(None, sets))

    def statuses_of(self, rows: Sequence[Row], depth: int = history.SHOWN) -> list[JobStatus]:
        """Report on guarded lines, in the order of their names."""
        probe = ImpatientProbe(depth=depth)
        probe.ask_redis(rows)
        survey = Survey(self.tables, probe)
        return [survey.status_of(row) for row in sorted(rows, key=lambda row: (_name_of(row).casefold(), row.user))]

    def _is_visible(self, row: Row) -> bool:
        return self.user in (None, row.user) and (row.is_enabled or row.managed_job is not None)

    def _not_found(self, what: str, name: str, known: Iterable[str]) -> NoSuchJob:
        near_miss = _nearest(name, known)
        if near_miss:
            advice = f"did you mean {shown(near_miss)}?"
        elif users.is_root():
            advice = "see `cronctl list`"
        else:
            advice = "see `cronctl list`, or use sudo for other users' jobs"
        return NoSuchJob(f"{self.user or 'this host'} has no {what} {shown(name)}: {advice}")


def _name_of(row: Row) -> str:
    """A hand-written line may have no name, and then goes by its port or key."""
    return row.name or row.locks[0].id


def _nearest(typed: str, names: Iterable[str]) -> str | None:
    by_folded = {name.casefold(): name for name in sorted(names)}
    similar = difflib.get_close_matches(typed.casefold(), by_folded, n=1)
    containing = [folded for folded in by_folded if typed.casefold() in folded]
    candidates = similar + containing
    return by_folded[candidates[0]] if candidates else None


def _whose_jobs(user: str | None) -> str | None:
    if users.is_root():
        return user
    if user is not None and users.uid_of(user) != os.geteuid():
        raise Refusal(f"only root can see the jobs of {shown(user)}: use sudo")
    return user or users.current_user()


class ImpatientProbe(Probe):
    def ask_redis(self, rows: Iterable[Row]) -> None:
        """Each user's cronlock asks at the same time. One that is left behind ends at its own timeout."""
        pool = ThreadPoolExecutor(_MOST_AT_ONCE)
        groups = by_caller(filter(is_fleet_job, rows)).values()
        questions = {pool.submit(fleet.ask_redis, group, self.depth): group for group in groups}
        slow = wait(questions, _USUAL_TIME).not_done
        # Many keys take long on a distant Redis too. A question about one tells that from a Redis that hangs.
        samples = {question: pool.submit(fleet.ask_redis, questions[question][:1], 0) for question in slow}
        wait(samples.values(), _TIME_FOR_ONE_KEY)
        for question, group in questions.items():
            if question.done() or samples[question].done():
                self._redis_answers.update(question.result())
            else:
                self._redis_answers.update(dict.fromkeys(group, _NO_ANSWER))
        pool.shutdown(wait=False)
