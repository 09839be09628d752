"""Launches a job's line as cron would, and shows its output as it comes."""

from __future__ import annotations

import codecs
import io
import os
import pwd
import selectors
import signal
import subprocess
from contextlib import suppress

from .._crontab.table import Row
from .._host import users
from .screen import Screen

_CHUNK = 1 << 16


class _Stream:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8")("replace"), translate=True)

    def show(self, chunk: bytes) -> None:
        with suppress(OSError):  # The job goes on when its reader has gone.
            self._screen.text(self._decoder.decode(chunk, final=not chunk))


def run_live(row: Row, missed: bool, output: Screen, errors: Screen) -> int:
    """Returns its exit code. Ctrl-C stops the job, but a dropped connection does not."""
    process = _start(row, "CRONLOCK_MISSED" if missed else "CRONLOCK_NOW")

    def stop_job(number: int, frame: object) -> None:
        if process.poll() is not None:
            raise KeyboardInterrupt  # Only what it left in the background is still printing.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)

    signal.signal(signal.SIGINT, stop_job)
    signal.signal(signal.SIGTERM, stop_job)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    with selectors.DefaultSelector() as pipes:
        for pipe, screen in ((process.stdout, output), (process.stderr, errors)):
            if pipe:
                pipes.register(pipe, selectors.EVENT_READ, _Stream(screen))
        _show_until_closed(pipes)
    status = process.wait()
    return 128 - status if status < 0 else status


def _start(row: Row, switch: str) -> subprocess.Popen[bytes]:
    """In a session of its own, where another user's job cannot reach our terminal."""
    account = pwd.getpwnam(row.user)
    environment = users.environment_of(account, {**row.environment, switch: "yes"})
    with users.input_file(row.standard_input) as source:
        return subprocess.Popen(  # pylint: disable=ansible-bad-function  # cronctl runs without Ansible.
            [environment["SHELL"], "-c", row.without_delay],
            stdin=source,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment,
            preexec_fn=users.switch_to(account, environment),
            start_new_session=True,
        )


def _show_until_closed(pipes: selectors.BaseSelector) -> None:
    while pipes.get_map():
        for pipe in [key for key, events in pipes.select()]:
            chunk = os.read(pipe.fd, _CHUNK)
            pipe.data.show(chunk)
            if not chunk:
                pipes.unregister(pipe.fileobj)
