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
from contextlib import suppress

from .._model.history import Tail
from .._model.pings import FAILURE, HEALTHCHECKS, START, Ping
from .._model.record import TYPE_CHECKING
from .._store.system import VERSION, WARNING, pause, syslog
from .process.helper import LARGEST_MESSAGE

if TYPE_CHECKING:
    from .._model.job import Job
    from .._store.system import socket


LONGEST_SILENCE = 5
LONGEST_ATTEMPT = 10  # For a monitor that answers a byte at a time.
PAUSES_BEFORE_ATTEMPTS = (0, 1, 2)
WORTH_RETRYING = (408, 429, *range(500, 600))
LARGEST_BODY = 10_000  # By default, healthchecks keeps only so many of a body's first bytes.
REDIRECTS = (301, 302, 303, 307, 308)
MOST_REDIRECTS = 5
USUAL_PORTS = {"http": 80, "https": 443}
# healthchecks says these with the status 200.
UNKNOWN_CHECK = b"OK (not found)"
RATE_LIMITED = b"OK (rate limited)"
LONGEST_ANSWER = 64


class NotDelivered(Exception):
    """The monitor answered, but did not take the ping. The text has nothing of a URL."""

    def __init__(self, cause: str, is_worth_retrying: bool = False) -> None:
        super().__init__(cause)
        self.is_worth_retrying = is_worth_retrying


class _EveryAnswer(urllib.request.HTTPErrorProcessor):
    """Hands back redirects and errors as they are. urllib would drop a redirected body, or go on to FTP."""

    def http_response(
        self, request: urllib.request.Request, response: http.client.HTTPResponse
    ) -> http.client.HTTPResponse:
        return response

    https_response = http_response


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
        except (NotDelivered, OSError, ValueError, http.client.HTTPException) as error:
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
            _attempt(url, body)
            return
        except (NotDelivered, OSError, http.client.HTTPException) as error:
            is_refused = isinstance(error, NotDelivered) and not error.is_worth_retrying
            if is_refused or attempt == len(PAUSES_BEFORE_ATTEMPTS):
                raise


def _attempt(url: str, body: bytes | None) -> None:
    """Sends the ping once, and the same again to wherever the monitor redirects it."""
    opener = _opener()
    redirects = 0
    signal.alarm(LONGEST_ATTEMPT)
    try:
        while redirects <= MOST_REDIRECTS:
            with opener.open(_request(url, body), timeout=LONGEST_SILENCE) as answer:
                if answer.status not in REDIRECTS or "Location" not in answer.headers:
                    _check_delivered(answer)
                    return
                url = _redirected(url, answer.headers["Location"])
            redirects += 1
    finally:
        signal.alarm(0)
    raise NotDelivered(f"the monitor redirected it more than {MOST_REDIRECTS} times")


def _check_delivered(answer: http.client.HTTPResponse) -> None:
    if not 200 <= answer.status < 300:
        raise NotDelivered(f"the monitor answered {answer.status}", answer.status in WORTH_RETRYING)
    text = b""
    with suppress(OSError, http.client.HTTPException):  # The status stands, and a second ping might count twice.
        text = answer.read(LONGEST_ANSWER).strip()
    if text == UNKNOWN_CHECK:
        raise NotDelivered("the monitor knows no such check: correct the job's ping")
    if text == RATE_LIMITED:
        raise NotDelivered("the monitor dropped it, as it gets too many", is_worth_retrying=True)


def _redirected(url: str, location: str) -> str:
    """Returns the URL that a redirect leads to. It keeps the user and password only on the same server."""
    location = urllib.parse.quote(location.strip(), safe=string.punctuation, encoding="latin-1")  # As it was decoded.
    old = urllib.parse.urlsplit(url)
    new = urllib.parse.urlsplit(urllib.parse.urljoin(url, location))
    if new.scheme not in (old.scheme, "https"):
        raise NotDelivered("the monitor redirected it to a URL that is not https")
    credentials = old.netloc.rpartition("@")[0]
    if credentials and "@" not in new.netloc and _is_same_server(old, new):
        new = new._replace(netloc=f"{credentials}@{new.netloc}")
    return new.geturl()


def _is_same_server(old: urllib.parse.SplitResult, new: urllib.parse.SplitResult) -> bool:
    """Another port may be another service, except in the move from http to https."""
    old_port, new_port = (url.port or USUAL_PORTS[url.scheme] for url in (old, new))
    return old.hostname == new.hostname and (old_port == new_port or old.scheme != new.scheme)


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
        request.add_header("Authorization", f"Basic {token}")
    return request


def _opener() -> urllib.request.OpenerDirector:
    """Guards run without Ansible, and so without its `open_url`."""
    context = ssl.create_default_context()
    # From Python 3.13 this refuses a private CA with no key usage, which curl accepts.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return urllib.request.build_opener(urllib.request.HTTPSHandler(context=context), _EveryAnswer)


def _time_out(number: int, frame: object) -> None:
    raise TimeoutError


def _cause(error: object) -> str:
    """Never the text of a library's error, which may quote the URL."""
    if isinstance(error, NotDelivered):
        return str(error)
    if isinstance(error, urllib.error.URLError):
        return _cause(error.reason)
    if isinstance(error, ssl.SSLError):
        return f"TLS failed with {error.reason}"
    if isinstance(error, OSError):
        return error.strerror or "no answer"
    return f"the URL or the answer is not valid ({type(error).__name__})"
