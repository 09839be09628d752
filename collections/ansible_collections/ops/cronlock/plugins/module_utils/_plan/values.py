"""Option values as people type them in YAML, turned into what a job holds."""

from __future__ import annotations

import json
import re
import shlex
from typing import TYPE_CHECKING, Any

from .._core.kinds import BadValue, Count, Kind
from .._core.options import HIGHEST_PORT, OPTION_NAMED
from .._core.text import parse_switch
from .._refusal import Refusal, shown

if TYPE_CHECKING:
    from .._core.job import Variables

_SHORT_SWITCHES = {"y": True, "t": True, "1.0": True, "n": False, "f": False, "0.0": False}
_MAY_BE_TURNED_OFF = ("timezone", "catch_up", "retries", "lock_group", "timeout")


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
