"""Runs a job by hand: with no tick, for one tick, or for each tick of a gap."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from .._crontab.table import Row, Table, cron_file_place, rows_in
from .._host import users
from .._host.control import Streams, launch_by_hand
from .._host.cron.tables import Crontabs
from .._model import history, ledger, states
from .._model.errors import EXIT_CODES
from .._model.job import AGAIN, PERIOD
from .._model.ledger import Tick
from .._model.moments import in_zone
from .._model.problems import BECOME, Fix, Problem, Refusal, about_job, shown
from .._model.text import utc
from .._plan.ticks import gap_between, is_to_fill, latest_missed, needs_a_tick, tick_named
from .inspect import facts_of

_RUN_MISSED = Fix(
    "to run that tick, set missed: true, or give run_now -e cronlock_missed=true", "to run that tick, add --missed"
)
_NAME_A_TICK = Fix("set tick, or give run_now -e cronlock_tick=DATE", "add --tick DATE")
_RUN_AGAIN = Fix(
    "to run it all the same, set again: true, or give run_now -e cronlock_again=true",
    "to run it all the same, add --again",
)
_PAUSE_BETWEEN_LOOKS = 0.5
_MOST_TRIES = 3  # Another run can take the lock and end between two looks, but hardly so often.


class TickIsTaken(Refusal):
    """The run would double a tick: one that has started, or one that is yet to be caught up."""

    def __init__(self, cause: str, fix: Fix, tick: Tick) -> None:
        super().__init__(cause, fix)
        self.tick = tick


@dataclass
class RunResult:
    exit_code: int = 0  # Of the first run that failed.
    has_started: bool = False
    ticks: list[Tick] = field(default_factory=list)  # Those that were run, or would be, as they are now.
    failure: str = ""  # Why a backfill stopped.
    warnings: list[Problem] = field(default_factory=list)


class Runner:
    """Each method first refuses what must not be run. In check mode, it then only says what it would run."""

    def __init__(self, rows: Sequence[Row], tables: Sequence[Table], streams: Streams, check_mode: bool) -> None:
        self._row = rows[0]
        self._job = f"job {shown(self._row.name)}"
        if len({(row.user, row.locks[0]) for row in rows}) > 1:
            places = " and ".join(row.where for row in rows[:2])
            fix = Fix("set user, or rename one", "add --user, or rename one")
            raise Refusal(f"{places} both have a {self._job}", fix)
        if not users.can_act_as(self._row.user):
            raise Refusal(f"only root can run a job of {self._row.user}", BECOME)
        self._streams = streams
        self._check_mode = check_mode
        self._outcome = RunResult()
        self._is_interrupted = False
        self.facts = self._first_facts = facts_of(self._row, tables, history.MOST_LINES)

    def run_without_tick(self) -> RunResult:
        facts = self.facts
        present = None if facts.why_disabled or facts.holder else states.present_tick(facts.ledger)
        if present and present.outcome == ledger.WAITING:
            waits = f"its tick of {utc(present.tick)} waits to be caught up"
            raise TickIsTaken(f"{self._job} did not run, as {waits}, and would then run twice", _RUN_MISSED, present)
        if needs_a_tick(facts.job):
            raise Refusal(f"{self._job} uses CRONLOCK_TICK, which is empty in a run that names no tick", _NAME_A_TICK)
        if present and present.outcome == ledger.MISSED:
            cause = f"{self._job} missed its tick of {utc(present.tick)}, and a plain run does not claim that tick"
            self._outcome.warnings.append(Problem(cause, _RUN_MISSED))
        if not self._check_mode:
            self._outcome.exit_code = launch_by_hand(self._row, {"CRONLOCK_NOW": "yes"}, self._streams)
            self._outcome.has_started = self._outcome.exit_code != EXIT_CODES[facts.job.guard].not_run
        return self._outcome

    def run_missed(self) -> RunResult:
        tick = None if self.facts.why_disabled else latest_missed(self.facts.ledger)
        if tick is None:
            found = states.judge(self.facts)
            raise Refusal(f"{self._job} has no missed tick to run. Its state is {found.state.value}: {found.reason}")
        return self._run_one(tick, "")

    def run_tick(self, typed: object, again: bool) -> RunResult:
        self._require_ledger()
        with about_job(self._row.name):
            tick = tick_named(self.facts.ledger, typed)
        if not tick.is_free and not again:
            became = f"{tick.outcome}: {tick.reason}" if tick.reason else tick.outcome
            cause = f"{self._job} did not run, as its tick of {self.time_of(tick)} is on record as {became}"
            raise TickIsTaken(cause, _RUN_AGAIN, tick)
        return self._run_one(tick, AGAIN if again else "")

    def backfill(self, since: object, until: object, with_failed: bool) -> RunResult:
        self._require_ledger()
        with about_job(self._row.name):
            gap = gap_between(self.facts.ledger, since, until)
        self._warn_of_ticks_left(gap, with_failed)
        # One that is running is another backfill's, whose end decides whether this one may go on.
        wanted = [tick for tick in gap if is_to_fill(tick, with_failed) or tick.outcome == ledger.RUNNING]
        if self._check_mode:
            self._outcome.ticks = [tick for tick in wanted if tick.outcome != ledger.RUNNING]
            return self._outcome
        for tick in wanted:
            if not self._fill(tick):
                break
        self._make_up_for_displaced_ticks()
        return self._outcome

    def time_of(self, tick: Tick) -> str:
        return in_zone(tick.tick, self.facts.ledger.zone)

    def _require_ledger(self) -> None:
        if self.facts.why_unknown:
            raise Refusal(f"{self._job} did not run, as {self.facts.why_unknown}")

    def _warn_of_ticks_left(self, gap: Sequence[Tick], with_failed: bool) -> None:
        failed = [tick for tick in gap if tick.outcome in ledger.FAILURES and not with_failed]
        unknown = [tick for tick in gap if tick.outcome == ledger.UNKNOWN]
        for ticks, kind, fix in (
            (failed, "started and did not succeed", Fix("set failed: true to run them", "add --failed to run them")),
            (unknown, "may have run", Fix("run each with tick and again", "run each with --tick and --again")),
        ):
            if ticks:
                cause = f"ticks that {kind} are left out ({len(ticks)}, from {self.time_of(ticks[0])})"
                self._outcome.warnings.append(Problem(cause, fix, self._job))

    def _run_one(self, tick: Tick, again: str) -> RunResult:
        if self._check_mode:
            self._outcome.ticks = [tick]
            return self._outcome
        self._outcome.exit_code = self._launch(tick, again, is_patient=False)
        self._make_up_for_displaced_ticks()
        return self._outcome

    def _fill(self, planned: Tick) -> bool:
        """Run the tick, unless somebody else has. Return whether to go on."""
        exit_code = 0
        for _try in range(_MOST_TRIES):
            why_stop = self._wait_for_lock()
            tick = self.facts.ledger.tick(planned.tick)
            has_run_since = tick.last_start and (planned.outcome == ledger.RUNNING or _has_run_since(tick, planned))
            if has_run_since and tick.outcome != ledger.RAN:
                return self._stop_at(tick, f"its outcome is {tick.outcome}", exit_code)
            if has_run_since or tick.outcome == ledger.SUPERSEDED:
                return True
            if why_stop or tick.outcome == ledger.UNKNOWN:
                return self._stop_at(tick, why_stop or tick.reason, 0)
            again = f"{AGAIN}={tick.last_start.started:.3f}" if tick.last_start else ""
            runs_before = self.facts.ledger.evidence.runs[-1:]
            exit_code = self._launch(tick, again, is_patient=True)
            was_busy = self.facts.holder or self.facts.ledger.evidence.runs[-1:] != runs_before
            if not was_busy:
                break
        tick = self.facts.ledger.tick(planned.tick)
        why = f"its outcome is {tick.outcome}" if _has_run_since(tick, planned) else "its guard did not run it"
        return tick.outcome == ledger.RAN or self._stop_at(tick, why, exit_code)

    def _stop_at(self, tick: Tick, why: str, exit_code: int) -> bool:
        if not self._outcome.failure:
            self._outcome.failure = f"{self._job} stopped at its tick of {self.time_of(tick)}, as {why}"
            self._outcome.exit_code = self._outcome.exit_code or exit_code or 1
        return False

    def _wait_for_lock(self) -> str | None:
        """Return why nothing more is to start, if that is so."""
        while True:
            facts = self.facts
            before = self._first_facts
            if self._is_interrupted:
                return "it was interrupted"
            if facts.why_unknown:
                return facts.why_unknown
            if not set(facts.pauses) <= set(before.pauses) or facts.why_disabled != before.why_disabled:
                return "it was paused, disabled or removed meanwhile"
            if facts.holder is None:
                return None
            if states.is_silent(facts.holder):
                return states.while_held(facts.job, facts.holder, facts.ledger.now).reason
            time.sleep(_PAUSE_BETWEEN_LOOKS)
            self._look()

    def _make_up_for_displaced_ticks(self) -> None:
        """Run those that cron launched while an earlier one had the lock.

        They may displace more in their turn. Of those only the latest is run, or a slow job would never be done.
        """
        for most in (ledger.MOST_TICKS, 1):
            book = self.facts.ledger
            since = self._first_facts.ledger.latest or 0
            displaced = [book.tick(tick) for tick in sorted(book.moments()) if tick >= since]
            for tick in [tick for tick in displaced if tick.was_displaced][-most:]:
                if not self._fill(tick):
                    return

    def _launch(self, tick: Tick, again: str, is_patient: bool) -> int:
        self._streams.remark(f"Running {self._row.name} for its tick of {self.time_of(tick)}.")
        settings = {"CRONLOCK_MISSED": f"{tick.tick}{PERIOD}{self.facts.ledger.timeline.mark(tick.tick)}{again}"}
        exit_code = launch_by_hand(self._row, settings, self._streams, lambda: self._take_interrupt(is_patient))
        self._look()
        now = self.facts.ledger.tick(tick.tick)
        was_refused = exit_code == EXIT_CODES[self.facts.job.guard].not_run and now.outcome != ledger.FAILED
        if not was_refused and (_has_run_since(now, tick) or not exit_code):
            self._outcome.has_started = True
            self._outcome.ticks.append(now)
        return exit_code

    def _take_interrupt(self, is_patient: bool) -> bool:
        """Return whether the run may finish. A backfill's may, so that it can go on later with nothing half done."""
        may_finish = is_patient and not self._is_interrupted
        self._is_interrupted = True
        if may_finish:
            self._streams.remark("No further tick will start. Interrupt again to stop this run too.")
        return may_finish

    def _look(self) -> None:
        table = self._row.table
        tables = Crontabs().read_all([] if table.owner else [cron_file_place(table.path)])
        rows = [row for row in rows_in(tables) if row.managed_job and row.name == self._row.name]
        same = [row for row in rows if row.user == self._row.user]
        self._row = next((row for row in same if row.schedule == self._row.schedule), same[0] if same else self._row)
        self.facts = facts_of(self._row, tables, history.MOST_LINES)
        if not same:
            self.facts = self.facts.replace(why_disabled="it was removed")


def _has_run_since(tick: Tick, seen: Tick) -> bool:
    return tick.last_start is not None and (
        seen.last_start is None or tick.last_start.started > seen.last_start.started
    )
