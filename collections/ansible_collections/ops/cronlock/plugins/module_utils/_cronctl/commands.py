"""What each of cronctl's commands does. Each returns the exit code."""

from __future__ import annotations

from argparse import Namespace
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from .._crontab.table import Row, cron_file_place
from .._host.control import Streams
from .._host.cron.tables import Crontabs
from .._host.inspect.probe import STATE_DEPTH
from .._model import history
from .._model.problems import Problem, Refusal
from .._model.status import tick_to_dict
from .._model.text import duration
from .._operations.inspect import facts_of, with_outputs
from .._operations.pause import JobChoice, PauseResult, pause, resume, wait_for_runs, why_wait_failed
from .._operations.run import Runner, RunResult
from .._operations.stop import stop, stop_removed
from .._operations.verify import verdict
from .._plan.ticks import ticks_between
from . import views
from .jobs import HostJobs, NoSuchJob
from .screen import Screen, Style
from .views import show_output

DONE = 0
FAILED = 1


class Commands:
    def __init__(self, options: Namespace, screen: Screen, errors: Screen) -> None:
        self._options = options
        self._screen = screen
        self._errors = errors  # Also for remarks, which must not get into a pipe.

    def carry_out(self) -> int:
        commands = {
            "list": self._list,
            "show": self._show,
            "ticks": self._ticks,
            "output": self._output,
            "run": self._run,
            "backfill": self._backfill,
            "stop": self._stop,
            "pause": self._pause,
            "resume": self._resume,
            "verify": self._verify,
        }
        return commands[self._options.command]()

    def _list(self) -> int:
        jobs = self._jobs.statuses_of(self._jobs.guarded(), STATE_DEPTH)
        if self._options.json:
            self._screen.json({"jobs": [replace(job, runs=()).to_dict() for job in jobs]})
            return DONE
        if jobs:
            views.show_list(self._screen, jobs)
        else:
            self._errors.line(f"{self._jobs.user or 'This host'} has no guarded jobs.")
        unguarded = len(self._jobs.rows) - len(jobs)
        if unguarded:
            self._errors.line(f"Cron lines without solo or cronlock, and so not listed: {unguarded}")
        return DONE

    def _show(self) -> int:
        [job] = self._jobs.statuses_of([self._jobs.the_one_named(self._options.name)])
        if self._options.json:
            self._screen.json(replace(job, runs=job.runs[-history.SHOWN :]).to_dict())
        else:
            views.show_job(self._screen, job)
        return DONE

    def _ticks(self) -> int:
        row = self._jobs.the_one_named(self._options.name)
        facts = facts_of(row, self._jobs.tables, history.MOST_LINES)
        ticks = ticks_between(facts.ledger, self._options.since, self._options.until)
        if facts.why_unknown:
            self._warn(facts.why_unknown)
        if self._options.json:
            self._screen.json({"ticks": [tick_to_dict(tick) for tick in ticks]})
        elif ticks:
            views.show_ticks(self._screen, ticks, facts.ledger.zone)
        else:
            self._errors.line(f"{self._options.name} has no ticks on record for that time.")
        return DONE

    def _output(self) -> int:
        row = self._jobs.the_one_named(self._options.name)
        [job] = self._jobs.statuses_of([row])
        show_output(with_outputs(job, row), self._options.failed, self._screen, self._errors)
        return DONE

    def _run(self) -> int:
        runner = self._runner(is_dry=False)
        if self._options.tick is not None:
            return self._ended(runner.run_tick(self._options.tick, self._options.again))
        return self._ended(runner.run_missed() if self._options.missed else runner.run_without_tick())

    def _backfill(self) -> int:
        options = self._options
        runner = self._runner(options.dry_run)
        outcome = runner.backfill(options.since, options.until, options.failed)
        if outcome.ticks:
            # What the job printed has the other stream.
            screen = self._screen if options.dry_run else self._errors
            views.show_ticks(screen, outcome.ticks, runner.facts.ledger.zone)
        elif not outcome.failure:
            self._errors.line(f"{options.name} has no tick left to run in that time.")
        return self._ended(outcome)

    def _runner(self, is_dry: bool) -> Runner:
        row = self._jobs.the_one_named(self._options.name)
        _require_entry(row)
        streams = Streams(self._screen.stream(), self._errors.stream(), self._remark)
        return Runner([row], self._jobs.tables, streams, is_dry)

    def _remark(self, text: str) -> None:
        with suppress(OSError):  # A backfill goes on when its terminal has gone.
            self._errors.line(text, Style.BOLD)

    def _ended(self, outcome: RunResult) -> int:
        self._warn(*outcome.warnings)
        if outcome.failure:
            self._errors.line(f"cronctl: {outcome.failure}")
        return outcome.exit_code

    def _stop(self) -> int:
        name = self._options.name
        try:
            row = self._jobs.the_one_named(name)
            _require_entry(row)
            stopped = stop([row], self._jobs.tables, self._options.force)
        except NoSuchJob:
            stopped = stop_removed(name, self._jobs.user)
            if not stopped.pids:
                raise
        self._warn(*stopped.warnings)
        if stopped.freed_from:
            self._screen.line(f"Freed {name} from {stopped.freed_from}.")
        else:
            self._screen.line(f"Stopped {name}." if stopped.pids else f"{name} is not running on this host.")
        if stopped.running_on:
            self._errors.line(f"It runs on {stopped.running_on}: stop it there, or add --force.")
        return DONE

    def _pause(self) -> int:
        outcome = pause(self._choice(), self._options.reason, self._options.cron_files)
        views.show_paused(self._screen, outcome)
        self._remark_on(outcome)
        seconds = self._options.wait
        if seconds is None or outcome.failures:
            return FAILED if outcome.failures else DONE
        self._errors.line(f"Waiting up to {duration(seconds)} for their runs to end.")
        unfinished = wait_for_runs(outcome.rows, outcome.tables, seconds)
        if unfinished:
            self._errors.text(f"cronctl: {why_wait_failed(unfinished, seconds).at_prompt}\n")
            return FAILED
        self._screen.line("None of them is running.", Style.GREEN)
        return DONE

    def _resume(self) -> int:
        outcome = resume(self._choice(), self._options.reason, self._options.cron_files)
        views.show_resumed(self._screen, outcome)
        self._remark_on(outcome)
        return FAILED if outcome.failures else DONE

    def _verify(self) -> int:
        result = verdict(Crontabs(), [cron_file_place(name) for name in self._options.cron_files])
        if self._options.json:
            self._screen.json(result.to_dict())
        else:
            views.show_verdict(self._screen, result)
        return FAILED if result.errors else DONE

    @cached_property
    def _jobs(self) -> HostJobs:
        jobs = HostJobs(self._options.user, self._options.cron_files)
        self._warn(*jobs.unreadable)
        return jobs

    def _choice(self) -> JobChoice:
        """A slip in a name or set changes nothing, so that a deploy does not go ahead with a job left running."""
        options = self._options
        for name in options.names:
            for row in self._jobs.named(name):
                _require_entry(row)
        if options.job_set is not None:
            self._jobs.require_set(options.job_set)
        return JobChoice(options.names, options.job_set, options.all, self._jobs.user, options.fleet)

    def _remark_on(self, outcome: PauseResult) -> None:
        if not outcome.rows:
            self._errors.line(f"{self._jobs.user or 'This host'} has no managed or adopted jobs.")
        self._warn(*outcome.warnings)
        for problem in outcome.failures:
            self._errors.line(f"cronctl: {problem.at_prompt}")

    def _warn(self, *warnings: str | Problem) -> None:
        for warning in warnings:
            text = warning.at_prompt if isinstance(warning, Problem) else warning
            self._errors.line(f"cronctl: warning: {text}", Style.YELLOW)


def _require_entry(row: Row) -> None:
    if row.managed_job is None:
        raise Refusal(f"{row.where} was written by hand: adopt it with ops.cronlock.cron_guarded_adopt first")
