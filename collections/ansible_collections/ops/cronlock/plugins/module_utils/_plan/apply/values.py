"""Option values as people type them in YAML, turned into what a job holds."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..._model.options import HIGHEST_PORT, OPTION_NAMED, BadValue, Count, Kind
from ..._model.pings import EVENTS, HEALTHCHECKS
from ..._model.problems import Refusal, shown
from ..._model.text import parse_switch

if TYPE_CHECKING:
    from ..._model.job import Variables


_SHORT_SWITCHES = {"y": True, "t": True, "1.0": True, "n": False, "f": False, "0.0": False}
_MAY_BE_TURNED_OFF = ("timezone", "catch_up", "retries", "lock_group", "timeout")

LONGEST_URL = 2000
_WEB_ADDRESS = re.compile(
    r"https?://([^/?#]*@)?"  # With or without a user and a password
    r"([\w.-]+|\[[0-9a-f:.]+\])(:[0-9]{1,5})?"  # The host and its port
    r"([/?#].*)?",
    re.I,
)
_KUMA_PUSH = re.compile(r"[^?#]*/api/push/[\w-]+/?(?:\?(?P<query>[^#]*))?(?:#.*)?")
_WORDS_FOR_OFF = ("", "false", "no", "off", "0")

_SHORTEST_MISTYPED_CITY = 5  # Among shorter names, one letter makes another place.


def text(option: str, value: object) -> str:
    """One line of text, without the blanks and line ends around it."""
    if not isinstance(value, (str, int, float)):
        raise Refusal(f"{option} {shown(value)} is not text: put it in quotes")
    given = str(value).lower() if isinstance(value, bool) else str(value)
    line = given.strip()
    if line.endswith("\\") and given.lstrip().startswith(line + " "):
        line += " "  # That space is escaped.
    if re.search(r"[\n\r\0]", line):
        fix = "join the commands with ; or &&, or move them into a script" if option == "job" else "remove it"
        raise Refusal(f"{option} {shown(line)} has a line break or NUL, which a crontab cannot hold: {fix}")
    return line


def is_off(name: str, value: object) -> bool:
    """Whether the value means "without this option", which is how one job turns a default off."""
    if name in _MAY_BE_TURNED_OFF:
        return text(name, value).lower() in ("", "0", "false")
    return value == ""


def of_option(name: str, value: object) -> Any:
    """The value of an option of the table."""
    return of_kind(name, value, OPTION_NAMED[name].kind)


def of_kind(name: str, value: object, kind: Kind) -> Any:
    try:
        return kind.from_yaml(text(name, value))
    except BadValue as complaint:
        raise Refusal(f"{name} {shown(value)} {complaint}") from complaint


def choice(option: str, value: object, choices: tuple[str, ...]) -> str:
    word = text(option, value).lower()
    if word not in choices:
        raise Refusal(f"{option} {shown(value)} is not valid: give one of {', '.join(choices)}")
    return word


def switch(option: str, value: object) -> bool:
    """Read any of the words that Ansible takes for true and false."""
    word = str(value).strip().lower()
    is_on = _SHORT_SWITCHES.get(word, parse_switch(word))
    if is_on is None or not word:
        raise Refusal(f"{option} {shown(value)} is not valid: give true or false")
    return is_on


def mapping(option: str, value: object) -> dict[str, Any]:
    """Read a dictionary, or the text that Ansible takes for one. No message shows it, as it may hold secrets."""
    if isinstance(value, dict):
        return value
    try:
        if isinstance(value, str) and value.startswith("{"):
            return dict(json.loads(value))
        if isinstance(value, str) and "=" in value:
            return dict(word.rstrip(",").split("=", 1) for word in shlex.split(value))
    except ValueError:
        pass
    raise Refusal(f"{option} is not valid: write NAME: value on a line each")


def names(option: str, value: object) -> tuple[str, ...]:
    """One name, or a list. A name may hold a comma, so text is never split."""
    items = value if isinstance(value, list) else [value]
    given = (text(option, item) for item in items)
    return tuple(dict.fromkeys(name for name in given if name))


def time_field(option: str, value: object) -> str:
    items = value if isinstance(value, list) else [value]
    whole_numbers = (re.sub(r"\.0$", "", text(option, item)) for item in items)
    field = re.sub(r"\s*([,/-])\s*", r"\1", ",".join(whole_numbers))
    if len(field.split()) != 1:
        raise Refusal(f"{option} {shown(value)} is not one field: write a list as 1,2,3, or * for every {option}")
    return field


def port_range(value: object) -> range:
    ends = value if isinstance(value, list) else text("port_range", value).split("-")
    if len(ends) == 2:
        low, high = (of_kind("port_range", end, Count("ports", 1, HIGHEST_PORT)) for end in ends)
        if low <= high:
            return range(low, high + 1)
    raise Refusal(f"port_range {shown(value)} is not a range: write LOW-HIGH, as in 62000-64999")


def variables(value: object) -> Variables:
    if not isinstance(value, dict):
        raise Refusal("job_env is not a dictionary: write NAME: value on a line each")
    return tuple(sorted((str(name), _variable(str(name), content)) for name, content in value.items()))


def _variable(name: str, content: object) -> str:
    """No message here shows the value, which may be a secret."""
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.A):
        raise Refusal(f"job_env {shown(name)} is not a variable's name: use letters, digits and _")
    if name.startswith("CRONLOCK_"):
        raise Refusal(f"job_env {name} would reach the job but not its guard: put it in /etc/cronlock.conf")
    if isinstance(content, (list, dict)) or re.search(r"[\n\r\0]", str(content).rstrip("\r\n")):
        raise Refusal(f"job_env {name} is not one line of text: have the job read it from a file")
    if content is None:
        return ""
    if isinstance(content, str):
        return content.rstrip("\r\n")
    return text(name, content)


@dataclass(frozen=True)
class SecretText:
    text: str = field(repr=False)


def read_ping(value: object) -> SecretText | None:
    """None if the job is not to ping."""
    if _is_ping_off(value):
        return None
    if not isinstance(value, dict):
        return SecretText(f"{HEALTHCHECKS}={_url('ping', value)}\n")
    urls = {str(event).strip().lower(): url for event, url in value.items()}
    if not urls.keys() <= set(EVENTS):
        raise Refusal("ping has a key other than start, success and failure: correct it")
    lines = [f"{event}={_url(f'ping.{event}', urls[event])}\n" for event in EVENTS if not _is_ping_off(urls.get(event))]
    return SecretText("".join(lines)) if lines else None


def _is_ping_off(value: object) -> bool:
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


def folded(name: str) -> str:
    """Equal for the ways in which people type one name."""
    return "_".join(name.lower().split())


def zone_named(name: str, zones: Mapping[str, str]) -> str:
    """`zones` has the host's name for each zone, by the folded form of each name that stands for it."""
    if folded(name) in zones:
        return zones[folded(name)]
    raise Refusal(f"timezone {shown(name)} is not a zone that this host knows: {_fix_for_zone(folded(name), zones)}")


def _fix_for_zone(name: str, zones: Mapping[str, str]) -> str:
    meant = {zone for known, zone in zones.items() if _may_mean(name, known)}
    if len(meant) == 1:
        return f"did you mean {meant.pop()}? If not, install or update tzdata"
    return "give a name such as America/New_York, or install or update tzdata"


def _may_mean(typed: str, known: str) -> bool:
    """Whether `typed` is that name with a part left out, or with one slip. Names that merely look alike are not."""
    if any(map(str.isdigit, typed + known)):
        return False  # One digit is another offset, and Etc/GMT+2 is two hours behind GMT.
    *area, city = typed.split("/")
    *known_area, known_city = known.split("/")
    if city == known_city and area in ([], known_area[:1]):
        return True
    is_longer_word = city != known_city and city.startswith(known_city)  # Eastern is not Easter.
    if not area or is_longer_word or (city != known_city and len(city) < _SHORTEST_MISTYPED_CITY):
        return False
    return _is_one_slip(typed, known)


def _is_one_slip(typed: str, known: str) -> bool:
    """Whether one letter is wrong, missing or extra, or two have changed places."""
    while typed and known and typed[0] == known[0]:
        typed, known = typed[1:], known[1:]
    is_swap = typed[:2] == known[:2][::-1] and typed[2:] == known[2:]
    return is_swap or typed[1:] == known[1:] or typed == known[1:] or typed[1:] == known
