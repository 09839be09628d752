"""Waits until the runs of paused jobs have ended."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence

from .._core import states
from .._core.text import duration
from .._crontab.table import Row, Table, rows_in
from .._guard import zones
from .._host import cron_daemon
from .._host.job_facts import FactFinder
from .._host.launching import Launching, wait_out_launches
from .._host.probe import Held, Probe, Unknown
from .._refusal import Fix, Problem, shown

_PAUSE_BETWEEN_LOOKS = 0.5
_MOST_NAMED = 20


def wait_for_runs(rows: Sequence[Row], tables: Sequence[Table], seconds: float) -> dict[Row, str]:
    """Return the jobs that may still run when the time is up, each with why.

    `rows` must be paused already, and `tables` are all the host's."""
    deadline = time.monotonic() + seconds
    if not rows:
        return {}
    if cron_daemon.find().is_running is not False:
        wait_out_launches()
    last_fork = time.monotonic()  # What cron forks from now on is for jobs that are not paused.
    while True:
        # A process that turns from a shell into a guard during one look can escape it, but not the next as well.
        unfinished = _look(rows, tables, last_fork) or _look(rows, tables, last_fork)
        time_left = deadline - time.monotonic()
        if not unfinished or time_left <= 0:
            return unfinished
        time.sleep(min(_PAUSE_BETWEEN_LOOKS, time_left))


def why_wait_failed(unfinished: Mapping[Row, str], seconds: float) -> Problem:
    lines = [f"the jobs stay paused, but after {duration(seconds)} these have not been seen to end:"]
    lines += (f"job {shown(row.name)} of {row.user}: {why}" for row, why in list(unfinished.items())[:_MOST_NAMED])
    if len(unfinished) > _MOST_NAMED:
        lines.append(f"and {len(unfinished) - _MOST_NAMED} more")
    fix = Fix(
        "wait again, end a run with ops.cronlock.stop, or give up with ops.cronlock.resume",
        "wait again, end a run with `cronctl stop`, or give up with `cronctl resume`",
    )
    return Problem("\n".join([*lines, "To go on"]), fix)


def _look(rows: Sequence[Row], tables: Sequence[Table], last_fork: float) -> dict[Row, str]:
    """Processes come before locks, in the order in which a run has them."""
    launching = Launching()
    fork = launching.fork_of_cron(older_than=time.monotonic() - last_fork)
    probe = Probe(may_bind=True)
    probe.ask_redis(rows)
    finder = FactFinder(rows_in(tables), probe, time.time())
    unfinished = {}
    for row in rows:
        why = _what_its_lock_shows(row, probe, finder)
        process = launching.process_of(row)
        if why:
            unfinished[row] = why
        elif process:
            unfinished[row] = f"it has been launched, as pid {process.pid}"
    if fork and not unfinished:
        return dict.fromkeys(rows, f"cron's pid {fork.pid} is starting a job, which may be this one")
    return unfinished


def _what_its_lock_shows(row: Row, probe: Probe, finder: FactFinder) -> str | None:
    """None if the job does not hold it. One that waits for its group or its next attempt does."""
    lock = probe.state_of(row)
    if isinstance(lock, Unknown):
        return f"it may be running on another host, as Redis could not tell ({lock.reason})"
    if not isinstance(lock, Held):
        return None
    holder = finder.facts_of(row).holder
    if holder is None or row.job is None:  # The holder is another job, which shares its lock.
        return None
    return states.judge(states.Facts(job=row.job, holder=holder), time.time(), zones.cron_zone()).reason
