"""What each of cronctl's commands does. Each returns the exit code."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace
from functools import cached_property

from .._crontab.table import Row, cron_file_place
from .._host.control import launch_by_hand
from .._host.cron.tables import Crontabs
from .._host.inspect.probe import STATE_DEPTH
from .._model import history
from .._model.problems import Problem, Refusal
from .._model.status import tick_to_dict
from .._model.text import duration
from .._operations.inspect import survey_of, with_outputs
from .._operations.pause import JobChoice, PauseResult, pause, resume, wait_for_runs, why_wait_failed
from .._operations.run import prepare_run, stop
from .._operations.verify import verdict
from .._plan.ticks import ticks_between
from . import views
from .jobs import HostJobs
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
        facts = survey_of(row, self._jobs.tables, history.MOST_LINES).facts_of(row)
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
        row = self._jobs.the_one_named(self._options.name)
        _require_entry(row)
        run = prepare_run([row], self._jobs.tables, self._options.missed)
        self._warn(*run.warnings)
        return launch_by_hand(row, run.settings, self._screen.stream(), self._errors.stream())

    def _stop(self) -> int:
        row = self._jobs.the_one_named(self._options.name)
        _require_entry(row)
        stopped = stop([row], self._jobs.tables, check_mode=False)
        self._warn(*stopped.warnings)
        self._screen.line(f"Stopped {row.name}." if stopped.pids else f"{row.name} is not running on this host.")
        return DONE

    def _pause(self) -> int:
        outcome = pause(self._choice(), self._options.reason, self._options.cron_files)
        views.show_paused(self._screen, outcome)
        self._remark_on(outcome)
        seconds = self._options.wait
        if seconds is None or outcome.out_of_reach:
            return FAILED if outcome.out_of_reach else DONE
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
        return FAILED if outcome.out_of_reach else DONE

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
        return JobChoice(options.names, options.job_set, options.all, self._jobs.user)

    def _remark_on(self, outcome: PauseResult) -> None:
        if not outcome.rows:
            self._errors.line(f"{self._jobs.user or 'This host'} has no managed or adopted jobs.")
        self._warn(*outcome.warnings)
        for problem in outcome.out_of_reach:
            self._errors.line(f"cronctl: {problem.at_prompt}")

    def _warn(self, *warnings: str | Problem) -> None:
        for warning in warnings:
            text = warning.at_prompt if isinstance(warning, Problem) else warning
            self._errors.line(f"cronctl: warning: {text}", Style.YELLOW)


def _require_entry(row: Row) -> None:
    if row.managed_job is None:
        raise Refusal(f"{row.where} was written by hand: adopt it with ops.cronlock.cron_guarded_adopt first")
