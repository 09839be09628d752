"""Launches a job's line as cron would, and hands on its output as it comes."""

from __future__ import annotations

import os
import pwd
import selectors
import signal
import subprocess
from collections.abc import Callable, Mapping
from contextlib import suppress

from .._crontab.table import Row
from . import users

_CHUNK = 1 << 16


def launch(
    row: Row, settings: Mapping[str, str], output: Callable[[bytes], None], errors: Callable[[bytes], None]
) -> int:
    """Return its exit code. Each stream ends with an empty chunk. Ctrl-C stops the job, and a hang-up does not."""
    process = _start(row, settings)

    def stop_job(number: int, frame: object) -> None:
        if process.poll() is not None:
            raise KeyboardInterrupt  # Only what it left in the background is still printing.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)

    signal.signal(signal.SIGINT, stop_job)
    signal.signal(signal.SIGTERM, stop_job)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    with selectors.DefaultSelector() as pipes:
        for pipe, receive in ((process.stdout, output), (process.stderr, errors)):
            if pipe:
                pipes.register(pipe, selectors.EVENT_READ, receive)
        _read_until_closed(pipes)
    status = process.wait()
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
