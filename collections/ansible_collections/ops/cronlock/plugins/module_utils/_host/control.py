"""Starts a job's run by hand, and ends one."""

from __future__ import annotations

import os
import pwd
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple

from .._crontab.entry import guard_at
from .._crontab.table import Row
from .._model.problems import Refusal
from .._store.processes import KILL_DELAY, STOP_SIGNAL, WATCHDOG_NAMES, GuardProcess, Process, owner_of, send
from . import users
from .activity import Activity
from .inspect.fleet import is_fleet_job
from .inspect.probe import Held, Probe
from .users import uid_of

_CHUNK = 1 << 16

LONGEST_WAIT = 45
LOOK_EVERY = 0.05


class Streams(NamedTuple):
    """Where a run by hand goes. Each run's output and errors end with an empty chunk."""

    output: Callable[[bytes], None]
    errors: Callable[[bytes], None]
    remark: Callable[[str], None]


def launch_by_hand(
    row: Row, settings: Mapping[str, str], streams: Streams, lets_it_finish: Callable[[], bool] = lambda: False
) -> int:
    """Return its exit code. Ctrl-C stops the job, unless `lets_it_finish` says otherwise, and a hang-up does not."""
    process = _start(row, settings)

    def stop_job(number: int, frame: object) -> None:
        if process.poll() is not None:
            raise KeyboardInterrupt  # Only what it left in the background is still printing.
        if not lets_it_finish():
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)

    handlers = {number: signal.signal(number, stop_job) for number in (signal.SIGINT, signal.SIGTERM)}
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    with selectors.DefaultSelector() as pipes:
        for pipe, receive in ((process.stdout, streams.output), (process.stderr, streams.errors)):
            if pipe:
                pipes.register(pipe, selectors.EVENT_READ, receive)
        _read_until_closed(pipes)
    status = process.wait()
    for number, handler in handlers.items():
        signal.signal(number, handler)
    return 128 - status if status < 0 else status


def _start(row: Row, settings: Mapping[str, str]) -> subprocess.Popen[bytes]:
    """In a session of its own, where another user's job cannot reach our terminal."""
    account = pwd.getpwnam(row.user)
    environment = users.environment_of(account, {**row.environment, **settings})
    with users.input_file(row.standard_input) as source:
        return subprocess.Popen(  # pylint: disable=ansible-bad-function  # The runtime runs without Ansible.
            [environment["SHELL"], "-c", row.without_delay],
            stdin=source,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment,
            preexec_fn=users.switch_to(account, environment),
            start_new_session=True,
        )


def _read_until_closed(pipes: selectors.BaseSelector) -> None:
    while pipes.get_map():
        for pipe in [key for key, events in pipes.select()]:
            chunk = os.read(pipe.fd, _CHUNK)
            pipe.data(chunk)
            if not chunk:
                pipes.unregister(pipe.fileobj)


def processes_of(row: Row) -> list[Process]:
    """Those that hold the line's lock. Only the job's own user's count, so nobody can point root at another's."""
    if is_fleet_job(row):
        return _processes_of_fleet_job(row)
    state = Probe(may_bind=True).state_on_this_host(row)
    if not isinstance(state, Held) or state.holder.name not in ("", row.name):
        return []
    if state.holder.pid is None and not row.holder_name:
        raise Refusal(f"the run of job {row.name!r} began under the original solo, which hides its pid: end it by hand")
    return [process for process in state.processes if owner_of(process) == uid_of(row.user)]


def processes_of_removed(name: str, user: str | None) -> list[Process]:
    """Those of the guards that still run for a job of that name, which no table has."""
    now = Activity()
    guards = [
        launch.process
        for launch in now.launches
        if launch.job.name == name and launch.job.is_entry and (user is None or launch.uid == uid_of(user))
    ]
    return [*_watchdogs_over(guards, now), *guards]


def _processes_of_fleet_job(row: Row) -> list[Process]:
    """A guard starts its watchdog only once it has the lock. One that can wait is without for an instant in between."""
    now = Activity()
    guards = [launch.process for launch in now.launches_of(row.user, row.locks[0]) if _is_of_job(launch, row)]
    can_wait = row.managed_job is not None and bool(row.managed_job.retries or row.managed_job.lock_group)
    holding = [guard for guard in guards if can_wait or now.watchdogs_of(guard)]
    return [*_watchdogs_over(holding, now), *holding]


def _is_of_job(launch: GuardProcess, row: Row) -> bool:
    """Jobs may share a key. A run from before its line was adopted has no name."""
    return launch.job.name in ("", row.name)


def stop_run(run: list[Process]) -> list[int]:
    """Returns the pids that are still there after the longest wait."""
    began = time.monotonic()
    is_supervised = any(process.name in WATCHDOG_NAMES or guard_at(process.name) for process in run)
    if not is_supervised:
        _signal(run, signal.SIGTERM)  # These are daemons that a run left behind, holding its lock.
    for process in run:
        send(process.pid, signal.SIGCONT)  # A frozen guard that has lost its watchdog has nobody else to wake it.
    told: set[tuple[int, float]] = set()
    while True:
        now = Activity()
        left = _left_of(run, now)
        waited = time.monotonic() - began
        if not left or waited > LONGEST_WAIT:
            return [process.pid for process in left]
        # Each attempt and each wait has a watchdog of its own, and the one that was told may have been ending.
        watchdogs = [watchdog for watchdog in _watchdogs_over(left, now) if _identity(watchdog) not in told]
        _signal(watchdogs, STOP_SIGNAL)
        told.update(map(_identity, watchdogs))
        if waited > KILL_DELAY and not is_supervised:  # A watchdog does its own killing.
            _signal(left, signal.SIGKILL)
        time.sleep(LOOK_EVERY)


def _watchdogs_over(run: list[Process], now: Activity) -> list[Process]:
    pids = {process.pid for process in run}
    return [watchdog for watchdog in now.watchdogs if watchdog.pid in pids or watchdog.parent in pids]


def _signal(processes: list[Process], number: int) -> None:
    for process in processes:
        send(process.pid, number)
        send(process.pid, signal.SIGCONT)  # It may be frozen.


def _left_of(run: list[Process], now: Activity) -> list[Process]:
    identities = set(map(_identity, run))
    return [process for process in now.processes if _identity(process) in identities]


def _identity(process: Process) -> tuple[int, float]:
    """The start time tells a process from a later one with the same pid."""
    return process.pid, process.started
