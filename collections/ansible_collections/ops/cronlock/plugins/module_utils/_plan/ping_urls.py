"""A job's `ping` option, as the text of its secret file. No message here shows any part of a value."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from .._refusal import Refusal

LONGEST_URL = 2000
_EVENTS = ("start", "success", "failure")
_FOR_EVERY_EVENT = "url"
_WEB_ADDRESS = re.compile(
    r"https?://([^/?#]*@)?"  # With or without a user and a password
    r"([\w.-]+|\[[0-9a-f:.]+\])(:[0-9]{1,5})?"  # The host and its port
    r"([/?#].*)?",
    re.I,
)
_KUMA_PUSH = re.compile(r"[^?#]*/api/push/[\w-]+/?(?:\?(?P<query>[^#]*))?(?:#.*)?")
_WORDS_FOR_OFF = ("", "false", "no", "off", "0")


@dataclass(frozen=True)
class PingUrls:
    text: str = field(repr=False)


def read_ping(value: object) -> PingUrls | None:
    """None if the job is not to ping."""
    if _is_off(value):
        return None
    if not isinstance(value, dict):
        return PingUrls(f"{_FOR_EVERY_EVENT}={_url('ping', value)}\n")
    urls = {str(event).strip().lower(): url for event, url in value.items()}
    if not urls.keys() <= set(_EVENTS):
        raise Refusal("ping has a key other than start, success and failure: correct it")
    lines = [f"{event}={_url(f'ping.{event}', urls[event])}\n" for event in _EVENTS if not _is_off(urls.get(event))]
    return PingUrls("".join(lines)) if lines else None


def _is_off(value: object) -> bool:
    return value is None or str(value).strip().lower() in _WORDS_FOR_OFF


def _url(option: str, value: object) -> str:
    url = value.strip() if isinstance(value, str) else ""
    if not url.isprintable() or " " in url:
        raise Refusal(f"{option} has a blank or a line break inside it: give one URL, with %20 for a space")
    if len(url) > LONGEST_URL:
        raise Refusal(f"{option} is longer than {LONGEST_URL} characters: give a shorter URL")
    if not _WEB_ADDRESS.fullmatch(url):
        raise Refusal(f"{option} is not an http or https URL: start it with https:// and the monitor's host")
    if url.count("?") > 1:
        raise Refusal(
            f"{option} has a second ?, so the monitor would not see what follows it: remove the query that the URL "
            "came with, or join the two with &. Inside a value, write %3F"
        )
    _check_kuma_hears_failures(option, url)
    return url


def _check_kuma_hears_failures(option: str, url: str) -> None:
    """Uptime Kuma hands out a URL with status=up, and takes one with no status for up too."""
    push = _KUMA_PUSH.fullmatch(url)
    if not push:
        return
    if option == "ping":
        raise Refusal(
            "ping is a push URL of Uptime Kuma, which has no /start or /fail: give it as ping.success with "
            "?status=up, and as ping.failure with ?status=down"
        )
    statuses = {pair for pair in (push["query"] or "").split("&") if pair.startswith("status=")}
    if option == "ping.failure" and statuses <= {"status=up", "status="}:
        raise Refusal("ping.failure would tell Uptime Kuma that the job is up: make its query ?status=down")
