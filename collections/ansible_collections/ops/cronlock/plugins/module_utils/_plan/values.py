"""Option values as people type them in YAML, turned into what an entry holds."""

from __future__ import annotations

import re

from ansible.module_utils.parsing.convert_bool import boolean

from .._refusal import Refusal, shown

HIGHEST_PORT = 65535


def text(option: str, value: object) -> str:
    """One line of text, without the blanks and line ends around it."""
    if not isinstance(value, (str, int, float)):
        raise Refusal(f"{option} {shown(value)} is not text: put it in quotes")
    given = str(value).lower() if isinstance(value, bool) else str(value)
    line = given.strip()
    if line.endswith("\\") and given.lstrip().startswith(line + " "):
        line += " "  # That space is escaped.
    return one_line(option, line)


def one_line(option: str, value: str) -> str:
    if "\n" in value or "\r" in value or "\0" in value:
        fix = "join the commands with ; or &&, or move them into a script" if option == "job" else "remove it"
        raise Refusal(f"{option} {shown(value)} has a line break or NUL, which a crontab cannot hold: {fix}")
    return value


def whole_number(option: str, value: object, low: int, high: int, wanted: str) -> int:
    match = re.fullmatch(r"(\d{1,9})(\.0*)?", text(option, value), re.A)
    if match is None or not low <= int(match[1]) <= high:
        raise Refusal(f"{option} {shown(value)} is not valid: give {wanted} from {low} to {high}")
    return int(match[1])


def alert_after(option: str, value: object) -> str:
    return str(whole_number(option, value, 0, 1_000_000, "a number of skips"))


def switch(option: str, value: object) -> bool:
    try:
        return bool(boolean(value))
    except TypeError as error:
        raise Refusal(f"{option} {shown(value)} is not valid: give true or false") from error


def choice(option: str, value: object, choices: tuple[str, ...]) -> str:
    word = text(option, value).lower()
    if word not in choices:
        raise Refusal(f"{option} {shown(value)} is not valid: give one of {', '.join(choices)}")
    return word


def time_field(option: str, value: object) -> str:
    items = value if isinstance(value, list) else [value]
    field = re.sub(r"\s*([,/-])\s*", r"\1", ",".join(re.sub(r"\.0$", "", text(option, item)) for item in items))
    if len(field.split()) != 1:
        raise Refusal(f"{option} {shown(value)} is not one field: write a list as 1,2,3, or * for every {option}")
    return field


def folder(option: str, value: object) -> str:
    path = text(option, value)
    if not path.startswith(("/", "~") if option == "chdir" else "/"):
        raise Refusal(f"{option} {shown(value)} is not an absolute path: start it with /")
    return path


def port_range(value: object) -> range:
    ends = value if isinstance(value, list) else text("port_range", value).split("-")
    if len(ends) == 2:
        low, high = (whole_number("port_range", end, 1, HIGHEST_PORT, "ports") for end in ends)
        if low <= high:
            return range(low, high + 1)
    raise Refusal(f"port_range {shown(value)} is not a range: write LOW-HIGH, as in 62000-64999")


def variables(value: object) -> tuple[tuple[str, str], ...]:
    if not isinstance(value, dict):
        raise Refusal("job_env is not a dictionary: write NAME: value on a line each")
    pairs = []
    for name, content in value.items():
        if not re.fullmatch(r"[A-Za-z_]\w*", str(name), re.A):
            raise Refusal(f"job_env {shown(name)} is not a variable's name: use letters, digits and _")
        if name.startswith("CRONLOCK_"):
            raise Refusal(f"job_env {name} would reach the job but not its guard: put it in /etc/cronlock.conf")
        # No message here shows the value, which may be a secret.
        if isinstance(content, (list, dict)) or re.search(r"[\n\r\0]", str(content).rstrip("\r\n")):
            raise Refusal(f"job_env {name} is not one line of text: have the job read it from a file")
        line = content.rstrip("\r\n") if isinstance(content, str) else "" if content is None else text(name, content)
        pairs.append((str(name), line))
    return tuple(sorted(pairs))
