"""The process that sends a launch's pings. A URL is a secret, so nothing that it logs has any part of one."""

from __future__ import annotations

import base64
import http.client
import marshal
import signal
import ssl
import string
import urllib.error
import urllib.parse
import urllib.request
import uuid

from .._core.output import Tail
from .._core.record import TYPE_CHECKING
from .base import VERSION, WARNING, pause, syslog
from .pings import FAILURE, HEALTHCHECKS, START, Ping
from .process.detached import LARGEST_MESSAGE

if TYPE_CHECKING:
    from .._core.job import Job
    from .base import socket

LONGEST_SILENCE = 5
LONGEST_ATTEMPT = 10  # For a monitor that answers a byte at a time.
PAUSES_BEFORE_ATTEMPTS = (0, 1, 2)
WORTH_RETRYING = (408, 429, *range(500, 600))
LARGEST_BODY = 10_000  # By default, healthchecks keeps only so many of a body's first bytes.


class Sender:
    def __init__(self, job: Job, urls: dict[str, str]) -> None:
        self._job = job
        self._urls = urls
        self._run_id: str | None = None  # Between a run's start and its end. The monitor pairs them by it.

    def run(self, channel: socket.socket) -> None:
        signal.signal(signal.SIGALRM, _time_out)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
        for message in iter(lambda: channel.recv(LARGEST_MESSAGE), b""):
            self._send(Ping(**marshal.loads(message)))
        if self._run_id:
            self._send(Ping(event=FAILURE, summary=f"{self._job.label} lost its whole guard in mid-run"))

    def _send(self, ping: Ping) -> None:
        run_id = str(uuid.uuid4()) if ping.event == START else self._run_id
        self._run_id = run_id if ping.event == START else None
        try:
            if HEALTHCHECKS in self._urls:
                _deliver(_healthchecks_url(self._urls[HEALTHCHECKS], ping, run_id), _body(ping))
            elif ping.event in self._urls:
                _deliver(self._urls[ping.event], None)
        except (OSError, ValueError, http.client.HTTPException) as error:
            text = f"warning: job {self._job.name!r} could not send its {ping.event} ping: {_cause(error)}"
            syslog(self._job.guard, WARNING, text)


def _healthchecks_url(url: str, ping: Ping, run_id: str | None) -> str:
    if ping.event == START:
        action = "start"
    elif ping.exit_code is None:
        action = "fail"
    else:
        action = str(ping.exit_code)
    parts = urllib.parse.urlsplit(url)
    query = [parts.query] if parts.query else []
    if run_id:
        query.append(f"rid={run_id}")
    return parts._replace(path=f"{parts.path.rstrip('/')}/{action}", query="&".join(query)).geturl()


def _body(ping: Ping) -> bytes:
    output = Tail(data=ping.output, cut=ping.cut).text()
    if output and not output.endswith("\n"):
        output += "\n"
    text = output + Tail(data=ping.summary.encode(errors="replace")).text()
    return text.encode()[-LARGEST_BODY:].decode(errors="ignore").encode()  # Whole characters only.


def _deliver(url: str, body: bytes | None) -> None:
    """Raises the error of its last attempt."""
    for attempt, seconds in enumerate(PAUSES_BEFORE_ATTEMPTS, 1):
        pause(seconds)
        try:
            _ask(_request(url, body))
            return
        except (OSError, http.client.HTTPException) as error:
            is_refused = isinstance(error, urllib.error.HTTPError) and error.code not in WORTH_RETRYING
            if is_refused or attempt == len(PAUSES_BEFORE_ATTEMPTS):
                raise


def _request(url: str, body: bytes | None) -> urllib.request.Request:
    """A POST if it has a body. urllib takes neither a password nor a bare space or accent in a URL."""
    parts = urllib.parse.urlsplit(url)
    credentials, has_credentials, server = parts.netloc.rpartition("@")
    path, query = (urllib.parse.quote(part, safe=string.punctuation) for part in (parts.path, parts.query))
    request = urllib.request.Request(urllib.parse.urlunsplit((parts.scheme, server, path, query, "")), body)
    request.add_header("User-Agent", f"ops.cronlock/{VERSION}")
    if body is not None:
        request.add_header("Content-Type", "text/plain; charset=utf-8")
    if has_credentials:
        token = base64.b64encode(urllib.parse.unquote_to_bytes(credentials)).decode()
        request.add_unredirected_header("Authorization", f"Basic {token}")
    return request


def _ask(request: urllib.request.Request) -> None:
    """Guards run without Ansible, and so without its `open_url`."""
    context = ssl.create_default_context()
    # From Python 3.13 this refuses a private CA with no key usage, which curl accepts.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    opener = urllib.request.build_opener(urllib.request.HTTPSHandler(context=context))
    signal.alarm(LONGEST_ATTEMPT)
    try:
        opener.open(request, timeout=LONGEST_SILENCE).close()
    finally:
        signal.alarm(0)


def _time_out(number: int, frame: object) -> None:
    raise TimeoutError


def _cause(error: object) -> str:
    """Never the error's own text, which may quote the URL."""
    if isinstance(error, urllib.error.HTTPError):
        return f"the monitor answered {error.code}"
    if isinstance(error, urllib.error.URLError):
        return _cause(error.reason)
    if isinstance(error, ssl.SSLError):
        return f"TLS failed with {error.reason}"
    if isinstance(error, OSError):
        return error.strerror or "no answer"
    return f"the URL or the answer is not valid ({type(error).__name__})"
