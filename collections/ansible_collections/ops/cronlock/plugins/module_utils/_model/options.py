"""The table of a job's options. It drives YAML, the flags of both guards, and their usage."""

from __future__ import annotations

from .job import AUTO, CRONLOCK, GUARDS, KEEP, MAIL, QUIET, SOLO, Job
from .record import TYPE_CHECKING
from .schedule import DAY
from .text import parse_number, parse_switch, printable

if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from .job import Guard, Timeout

    Flags = Mapping[str, "str | None"]  # None for a flag that stands alone.

UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}

YEAR = 366 * DAY
HIGHEST_PORT = 65535
DEFAULT_PORT_RANGE = "62000-64999"

DASHES = {SOLO: "-", CRONLOCK: "--"}
# It means what -port does, but the original solo refuses it. A gated entry has it, as the original would run that
# at each of its many launches, if another playbook put the original back.
OTHER_PORT_FLAG = "lock"


class BadValue(Exception):
    """The rest of a sentence that starts with the option and its value."""


class Kind:
    """Text, unless a subclass says otherwise."""

    placeholder = "TEXT"
    ansible_type = "str"

    def argument_spec(self) -> dict[str, Any]:
        return {"type": self.ansible_type}

    def from_flag(self, text: str) -> Any:
        return text

    def from_yaml(self, text: str) -> Any:
        return self.from_flag(text)

    def to_flag(self, value: Any) -> str:
        return str(value)


class Text(Kind):
    def __init__(self, placeholder: str = "TEXT") -> None:
        self.placeholder = placeholder


class Fields(Kind):
    """A flag has 1:2 for the weekday 1#2, as busybox cuts a line at its first #."""

    placeholder = "FIELDS"

    def from_flag(self, text: str) -> str:
        return text.replace(":", "#")

    def to_flag(self, value: str) -> str:
        return value.replace("#", ":")


class Names(Kind):
    """A flag has commas between them, and a name's own written as in a URL."""

    def from_flag(self, text: str) -> tuple[str, ...]:
        return tuple(name.replace("%2C", ",").replace("%25", "%") for name in text.split(",") if name)

    def to_flag(self, value: tuple[str, ...]) -> str:
        return ",".join(name.replace("%", "%25").replace(",", "%2C") for name in value)


class Key(Kind):
    placeholder = "KEY"

    def argument_spec(self) -> dict[str, Any]:
        return {"type": "str", "no_log": False}  # Ansible takes any key for a secret.


class Folder(Kind):
    placeholder = "FOLDER"

    def __init__(self, may_start_at_home: bool = False) -> None:
        # Ansible would take a ~ for the home of the task's user, so the job's user's has to pass as plain text.
        self._starts = ("/", "~") if may_start_at_home else ("/",)
        self.ansible_type = "str" if may_start_at_home else "path"

    def from_yaml(self, text: str) -> str:
        if not text.startswith(self._starts):
            raise BadValue("is not an absolute path: start it with /")
        return text


class Choice(Kind):
    """Ansible is not told the words, as it would insist on their letter case."""

    def __init__(self, *words: str) -> None:
        self.words = words
        self.placeholder = "|".join(words)

    def from_flag(self, text: str) -> str:
        if text.lower() not in self.words:
            raise BadValue(f"is not valid: give one of {', '.join(self.words)}")
        return text.lower()


class Switch(Kind):
    """As a flag it stands alone, and `=0` or `=no` turns it off."""

    def argument_spec(self) -> dict[str, Any]:
        return {"type": "bool", "default": False}

    def from_flag(self, text: str) -> bool:
        return parse_switch(text) is not False

    def from_yaml(self, text: str) -> bool:
        return text == "true"  # Ansible has read `yes`, `on` and their like already.


class Count(Kind):
    ansible_type = "raw"

    def __init__(self, noun: str, lowest: int, highest: int, placeholder: str = "N") -> None:
        self.noun = noun
        self.lowest = lowest
        self.highest = highest
        self.placeholder = placeholder

    def from_flag(self, text: str) -> int:
        number = parse_number(text.strip() or "0")
        if number is None or "." in text:
            raise BadValue(f"is not {self.noun}")
        return int(number)

    def from_yaml(self, text: str) -> int:
        number = parse_number(text)
        if number is None or not number.is_integer() or not self.lowest <= number <= self.highest:
            raise BadValue(f"is not valid: give {self.noun} from {self.lowest} to {self.highest}")
        return int(number)


class Duration(Kind):
    placeholder = "SECONDS"
    ansible_type = "raw"
    noun = "seconds or a duration,"

    def __init__(self, shortest: int, longest: int) -> None:
        self.shortest = shortest
        self.longest = longest

    def from_flag(self, text: str) -> Timeout:
        seconds = parse_number(text.strip() or "0")
        if seconds is None:
            raise BadValue("is not a number of seconds")
        return seconds

    def from_yaml(self, text: str) -> Timeout:
        seconds = _seconds_in(text)
        if seconds is None or not self.shortest <= seconds <= self.longest:
            span = f"from {self.shortest}s to {self.longest // UNITS['d']}d"
            raise BadValue(f"is not valid: give {self.noun} such as 90, 30m or 1h30m, {span}")
        return seconds

    def to_flag(self, value: Timeout) -> str:
        return AUTO if value == AUTO else f"{value:.6f}".rstrip("0").rstrip(".")


class DurationOrAuto(Duration):
    noun = "auto, seconds or a duration,"

    def from_flag(self, text: str) -> Timeout:
        return AUTO if text == AUTO else super().from_flag(text)

    def from_yaml(self, text: str) -> Timeout:
        return AUTO if text.lower() == AUTO else super().from_yaml(text)


def _seconds_in(text: str) -> int | None:
    """Of `90`, or of numbers with units from the largest down, as in `1h30m`."""
    plain = parse_number(text)
    if plain is not None:
        return int(plain) if plain.is_integer() else None
    rest = text.lower()
    seconds = 0.0
    for unit, size in UNITS.items():
        amount, found, after = rest.partition(unit)
        if found:
            number = parse_number(amount.strip())
            if number is None:
                return None
            seconds += number * size
            rest = after
    return round(seconds) if text and not rest else None


class Option:
    def __init__(
        self,
        name: str,
        kind: Kind,
        usage: str = "",
        flag: str = "",
        guard: Guard | None = None,
        in_yaml: bool = True,
    ) -> None:
        self.name = name  # Of its field in Job, and in YAML.
        self.kind = kind
        self.usage = usage  # Empty for a flag that only the modules write.
        self.flag = flag or name.replace("_", "-")
        self.guard = guard  # The only guard that has it.
        self.in_yaml = in_yaml  # Else the modules work it out, or only a person writes it.

    def applies_to(self, guard: Guard) -> bool:
        return self.guard in (None, guard)


# In the order in which an entry has them. That order is stored in crontabs, so a new option moves no other.
OPTIONS = (
    Option("port", Count("a port", 1, HIGHEST_PORT, "PORT"), "the lock; 0 runs without one", guard=SOLO),
    Option("key", Key(), "the lock; by default a hash of the command", guard=CRONLOCK),
    Option("schedule", Fields(), "the job's cron schedule", in_yaml=False),
    Option("name", Text("NAME"), "the job's name in records and messages", in_yaml=False),
    Option("job_set", Text(), flag="set", in_yaml=False),
    Option("lease", Duration(1, DAY), "how long the lock outlives a host that falls silent", guard=CRONLOCK),
    Option("timeout", DurationOrAuto(0, YEAR), "stop the job and all that it started"),
    Option("zone", Text("ZONE"), "cron's time zone, if that is not the host's", in_yaml=False),
    Option("sleep", Duration(0, YEAR), "wait after taking the lock", guard=SOLO, in_yaml=False),
    Option("chdir", Folder(may_start_at_home=True), "run the job there"),
    Option("alert_after", Count("a number of skips", 0, 1_000_000), "report the holder after N skips in a row"),
    Option("metrics_dir", Folder(), "write a Prometheus textfile there", flag="metrics"),
    Option("original_call", Text(), flag="was", in_yaml=False),
    Option("pinned", Switch(), guard=CRONLOCK, in_yaml=False),
    Option("lock_children", Switch(), "keep the lock until the job's last descendant has ended"),
    Option("verbose", Switch(), "say what the guard does", in_yaml=False),
    Option("adopted", Switch(), in_yaml=False),
    Option("norecord", Switch(), "write no syslog line, history or metrics", in_yaml=False),
    Option("timezone", Text("ZONE"), "run only when the schedule is due in that zone"),
    Option("catch_up", Duration(1, YEAR), "run only when due, and start a tick up to so late"),
    Option("rerun_if_lost", Switch(), "when catching up, start a tick again if its run was lost"),
    Option("retries", Count("a number of retries", 0, 100), "try so many more times after a failure or a timeout"),
    Option("retry_delay", Duration(0, DAY), "wait so long before each of those; 30 by default"),
    Option("lock_group", Text("NAME"), "take turns with the other jobs of that group"),
    Option("group_port", Count("a port", 1, HIGHEST_PORT, "PORT"), "that group's lock", guard=SOLO, in_yaml=False),
    Option("release_on_exit", Switch(), "end the lock with the command, whatever that leaves running"),
    Option("output", Choice(MAIL, KEEP, QUIET), "keep the end of the output; quiet shows it only on failure"),
    Option("ping", Switch(), "tell the monitor in the job's .ping file how runs go", in_yaml=False),
    Option("after", Names(), in_yaml=False),
    Option("secret_env", Names(), flag="stored-env", in_yaml=False),  # With `secret` in its name, it would be masked.
)

OPTION_NAMED = {option.name: option for option in OPTIONS}

YAML_OPTIONS = tuple(option for option in OPTIONS if option.in_yaml)


# The argument spec of one job: where its entry goes, what it runs and when, and then the table's options.
JOB_SPEC: dict[str, dict[str, Any]] = {
    "name": {"type": "str"},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "user": {"type": "str"},
    "cron_file": {"type": "path"},
    "disabled": {"type": "bool", "default": False},
    "backup": {"type": "bool", "default": False},
    "replaces": {"type": "raw"},
    "after": {"type": "raw"},
    "env": {"type": "bool", "default": False},
    "job": {"type": "str", "aliases": ["value"]},
    "job_env": {"type": "dict"},
    "needs_env": {"type": "raw"},
    "minute": {"type": "raw"},
    "hour": {"type": "raw"},
    "day": {"type": "raw", "aliases": ["dom"]},
    "month": {"type": "raw"},
    "weekday": {"type": "raw", "aliases": ["dow"]},
    "special_time": {"type": "str"},
    "schedule": {"type": "str"},
    "guard": {"type": "str", "choices": list(GUARDS), "default": SOLO},
    "port_range": {"type": "raw", "default": DEFAULT_PORT_RANGE},
    "ping": {"type": "raw", "no_log": True},
    **{option.name: option.kind.argument_spec() for option in YAML_OPTIONS},
}


def split_flags(arguments: list[str]) -> tuple[dict[str, str | None], list[str]]:
    """The leading `-name` and `-name=value` words, of which the last repeat wins, and the rest."""
    flags: dict[str, str | None] = {}
    for index, word in enumerate(arguments):
        if word == "--":
            return flags, arguments[index + 1 :]
        if not word.startswith("-") or word == "-":
            return flags, arguments[index:]
        name, equals, value = word.lstrip("-").partition("=")
        flags[name] = value if equals else None
    return flags, []


def is_on(flags: Flags, name: str) -> bool:
    return flags.get(name, "") not in ("", "0")


def job_of(guard: Guard, flags: Flags) -> tuple[Job, list[str]]:
    """The job, and what is wrong with any flags that had to be left out of it. Unknown flags are passed over."""
    if guard == SOLO and OTHER_PORT_FLAG in flags and "port" not in flags:
        flags = {**flags, "port": flags[OTHER_PORT_FLAG]}
    fields: dict[str, Any] = {}
    mistakes = []
    for option in OPTIONS:
        if option.flag not in flags or not option.applies_to(guard):
            continue
        text = flags[option.flag]
        written = DASHES[guard] + option.flag
        if text is None and not isinstance(option.kind, Switch):
            mistakes.append(f"{written} has no value: write {written}=VALUE, with no space")
            continue
        try:
            fields[option.name] = True if text is None else option.kind.from_flag(text)
        except BadValue as complaint:
            mistakes.append(f"{written}={printable(text or '')} {complaint}")
    return Job(guard=guard, **fields), mistakes


def flags_of(job: Job) -> dict[str, str | None]:
    flags: dict[str, str | None] = {}
    for option in OPTIONS:
        value = getattr(job, option.name)
        is_default = value == getattr(Job, option.name)
        if is_default or not option.applies_to(job.guard):
            continue
        flag = OTHER_PORT_FLAG if option.name == "port" and job.is_gated else option.flag
        flags[flag] = None if isinstance(option.kind, Switch) else option.kind.to_flag(value)
    if not job.follows_ticks:
        flags.pop("schedule", None)
    return flags


def known_flags(guard: Guard) -> set[str]:
    return {option.flag for option in OPTIONS if option.applies_to(guard)}


def usage_of(guard: Guard, own_flags: dict[str, str]) -> str:
    """A line for each flag. `own_flags` are those that say nothing about the job."""
    meanings = {}
    for option in OPTIONS:
        if option.usage and option.applies_to(guard):
            value = "" if isinstance(option.kind, Switch) else f"={option.kind.placeholder}"
            meanings[option.flag + value] = option.usage
    meanings.update(own_flags)
    width = max(map(len, meanings))
    return "\n".join(f"  {DASHES[guard]}{flag.ljust(width)}  {meaning}" for flag, meaning in meanings.items())
