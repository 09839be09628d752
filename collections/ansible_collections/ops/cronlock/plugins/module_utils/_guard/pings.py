"""Hands a launch's pings to a process that sends them in order, so that the launch never waits for a monitor."""

from __future__ import annotations

import marshal
import os

from .._model import history
from .._model.history import Tail
from .._model.job import CRONLOCK
from .._model.pings import EVENTS, FAILURE, HEALTHCHECKS, START, SUCCESS, Ping
from .._model.record import TYPE_CHECKING
from .._model.text import printable
from .._store.processes import SENDER_NAME
from .._store.record_files import open_own, ping_path
from .._store.system import socket
from .process.helper import start_helper

if TYPE_CHECKING:
    from collections.abc import Callable

    from .._model.job import Job


LARGEST_FILE = 1 << 16


class Pinger:
    def __init__(self, job: Job, state_folder: str | None, warn: Callable[[str], None]) -> None:
        self._job = job
        self._path = ping_path(state_folder, os.geteuid(), job) if state_folder else None
        self._warn = warn
        self._sender: socket.socket | None = None
        self._has_given_up = False
        self._has_started = False

    def start(self) -> None:
        self._has_started = True
        self._send(Ping(event=START))

    def end(self, run: history.Run, tail: Tail | None) -> None:
        may_have_run_elsewhere = run.cause == history.DOUBT and self._job.guard == CRONLOCK
        if run.outcome in history.GAVE_WAY or may_have_run_elsewhere or run.cause == history.HALT:
            return
        tail = tail or Tail()
        has_succeeded = run.outcome == history.RAN
        has_own_exit_code = self._has_started and run.outcome in (history.RAN, history.FAILED)
        summary = f"{self._job.label} on {run.host}: {run.outcome}, exit code {run.exit_code}"
        ping = Ping(
            event=SUCCESS if has_succeeded else FAILURE,
            exit_code=run.exit_code if has_own_exit_code else None,
            summary=f"{summary}: {run.note}" if run.note else summary,
            output=tail.data,
            cut=tail.cut,
        )
        self._send(ping)

    def alarm(self, text: str) -> None:
        self._send(Ping(event=FAILURE, summary=f"{self._job.label} {text}"))

    def _send(self, ping: Ping) -> None:
        if self._has_given_up:
            return
        try:
            self._sender = self._sender or self._start_sender()
            self._sender.send(marshal.dumps(ping.as_dict()), socket.MSG_DONTWAIT)
        except OSError as error:
            self._has_given_up = True
            self._warn(f"cannot ping its monitor: {printable(str(error))}")

    def _start_sender(self) -> socket.socket:
        urls = self._read_urls()

        def send_all(channel: socket.socket) -> None:
            from .ping_sender import Sender  # urllib takes longer to load than a whole launch.

            Sender(self._job, urls).run(channel)

        return start_helper(SENDER_NAME, send_all)

    def _read_urls(self) -> dict[str, str]:
        if self._path is None:
            raise OSError("only a job with a name has a file of URLs")
        try:
            with open(open_own(self._path, os.geteuid(), os.O_RDONLY), "rb") as file:
                lines = file.read(LARGEST_FILE).decode(errors="replace").split("\n")
        except OSError as error:
            raise OSError(f"cannot read {self._path} ({error.strerror}): apply the job again") from error
        fields = (line.partition("=") for line in lines if line.strip())
        urls = {name.strip(): url.strip() for name, equals, url in fields}
        are_urls = all(url.lower().startswith(("http://", "https://")) for url in urls.values())
        if not urls or not are_urls or not urls.keys() <= {HEALTHCHECKS, *EVENTS}:
            raise OSError(f"{self._path} is not a list of http or https URLs: apply the job again")
        return urls
