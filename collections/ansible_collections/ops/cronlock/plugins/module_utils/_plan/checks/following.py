"""Finds each job's leaders, which it names in `after`, and the reasons why it could never follow them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Callable

from ..._crontab.faults import schedule_of
from ..._crontab.table import Row, listed
from ..._model.job import Job
from ..._model.problems import ERROR, Problem, shown
from ..._model.schedule import NO_PERIOD
from ..._model.timeline import Timeline

TimelineOf = Callable[[Job], Timeline]
UNKNOWN_LEADER = "unknown_leader"
_TICKS_TRIED = 40
_PERIODS = ("", "hour", "day", "week", "month")


class Following:
    def __init__(self, rows: Sequence[Row]) -> None:
        """`rows` are all the host's."""
        self._jobs = {row: row.effective_job for row in rows if row.managed_job and row.effective_job}
        self.followers = [row for row, job in self._jobs.items() if job.after]
        self._named: dict[str, list[Row]] = defaultdict(list)
        for row in self._jobs:
            self._named[row.name].append(row)

    def names_followed_by(self, row: Row) -> tuple[str, ...]:
        return self._jobs[row].after

    def leaders_of(self, row: Row) -> list[Row]:
        candidates = (self._candidates(row, name) for name in self._jobs[row].after)
        return [rows[0] for rows in candidates if len(rows) == 1]

    def problems(self, followers: Sequence[Row], timeline_of: TimelineOf, now: float) -> Iterator[Problem]:
        outside_circles: set[Row] = set()
        for row in followers:
            found = [self._why_cannot_follow(row, name, timeline_of, now) for name in self._jobs[row].after]
            found.append(self._circle_from(row, outside_circles))
            for problem in filter(None, found):
                yield problem.found(ERROR, problem.kind or "cannot_follow", f"job {shown(row.name)}")

    def _candidates(self, row: Row, name: str) -> list[Row]:
        """Of two users' jobs with one name, the follower's own user's is meant."""
        rows = self._named.get(name, [])
        return [each for each in rows if each.user == row.user] or rows

    def _why_cannot_follow(self, row: Row, name: str, timeline_of: TimelineOf, now: float) -> Problem | None:
        after = f"after {shown(name)}"
        candidates = self._candidates(row, name)
        if not candidates:
            fix = "correct the name, or add that job first. To remove or rename it, change `after` in the same task"
            return Problem(f"{after} names no job that this host would have", fix, kind=UNKNOWN_LEADER)
        job = self._jobs[row]
        leader = self._jobs[candidates[0]]
        if leader.adopted:
            return Problem(f"{after} names an adopted line", "make that a managed job, with `replaces`")
        if len(candidates) > 1:
            return Problem(f"{after} could be {listed(candidates)}", "rename one")
        if leader.guard != job.guard:
            return Problem(f"{after} has guard: {leader.guard}, and this job {job.guard}", "give both the same")
        if schedule_of(leader.schedule) is None:
            return Problem(f"{after} has the schedule {shown(leader.schedule)}, and so no ticks", "give it a time")
        period = _period_in_which_it_is_early(job, leader, timeline_of, now)
        if period:
            return Problem(
                f"its schedule {shown(job.schedule)} is earlier in the {period} than {shown(leader.schedule)} of "
                f"{after}, so it would follow the run of the {period} before",
                "give it the same time or a later one, as it waits for as long as that job takes",
            )
        return None

    def _circle_from(self, row: Row, outside_circles: set[Row]) -> Problem | None:
        """Adds to `outside_circles`, so that a long chain is walked once."""
        path = [row]
        while path:
            ahead = [leader for leader in self.leaders_of(path[-1]) if leader not in outside_circles]
            if not ahead:
                outside_circles.add(path.pop())
            elif ahead[0] in path:
                circle = " after ".join(shown(each.name) for each in (*path[path.index(ahead[0]) :], ahead[0]))
                return Problem(f"after makes a circle, {circle}, in which none could start", "take one out")
            else:
                path.append(ahead[0])
        return None


def _period_in_which_it_is_early(job: Job, leader: Job, timeline_of: TimelineOf, now: float) -> str:
    """Both jobs' ticks go by the follower's zone."""
    period = min(
        schedule.period() if schedule else NO_PERIOD for schedule in map(schedule_of, (job.schedule, leader.schedule))
    )
    if period == NO_PERIOD or (job.schedule, job.own_zone) == (leader.schedule, leader.own_zone):
        return ""
    own, leaders = timeline_of(job), timeline_of(leader)

    def number_of(tick: int | None) -> str:
        return own.mark(tick or 0, own.spans[0]).split(",")[period]

    tick = int(now)
    for _try in range(_TICKS_TRIED):
        tick = own.tick_after(tick) or 0
        if number_of(leaders.latest(tick)) != number_of(tick) == number_of(leaders.tick_after(tick)):
            return _PERIODS[period]
    return ""
