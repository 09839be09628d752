"""A task's options as one dictionary for each job, whether it gives one job or a list."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Mapping
from typing import Any, Dict, Protocol

from .._core.job import AUTO, GUARDS, SOLO
from .._core.options import YAML_OPTIONS
from .._core.schedule import FIELDS, REBOOT
from .._core.secrets import HIDDEN
from .._refusal import Refusal, shown
from . import values

MOST_JOBS = 10_000
DEFAULT_PORT_RANGE = "62000-64999"
TIME_FIELDS = tuple(field.name for field in FIELDS)
WHOLE_SCHEDULES = ("schedule", "special_time")

Options = Dict[str, Any]

# The argument spec of one job: where its entry goes, what it runs and when, and then the table's options.
JOB_SPEC: dict[str, dict[str, Any]] = {
    "name": {"type": "str"},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "user": {"type": "str"},
    "cron_file": {"type": "path"},
    "disabled": {"type": "bool", "default": False},
    "backup": {"type": "bool", "default": False},
    "replaces": {"type": "raw"},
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
_NAME_OF_ALIAS = {alias: name for name, spec in JOB_SPEC.items() for alias in spec.get("aliases", ())}
_FIXES = {"bool": "give true or false", "dict": "write NAME: value on a line each"}


class Validator(Protocol):
    """Ansible's ArgumentSpecValidator, which the module hands in."""

    def __call__(self, argument_spec: dict[str, dict[str, Any]]) -> Any: ...


def listed_jobs(params: Mapping[str, Any], validator: Validator) -> list[Options]:
    """Each job's options, converted by Ansible just as a task's own are, and with the defaults filled in."""
    own = {name: params[name] for name in JOB_SPEC if params.get(name) is not None}
    items = params.get("jobs")
    if items is None:
        return [{"guard": SOLO, **own}]
    if len(items) > MOST_JOBS:
        raise Refusal(f"jobs has {len(items)} items, and the limit is {MOST_JOBS}: split them into several job sets")
    defaults = _defaults(own, params.get("job_defaults") or {}, validator)
    jobs = []
    for number, item in enumerate(items, 1):
        try:
            jobs.append(_with_defaults(_converted(_given(item), validator), defaults))
        except Refusal as error:
            raise Refusal(f"{label_of(item, number)}: {error}") from error
    return jobs


def without_secrets(params: Mapping[str, Any], known: Collection[str]) -> Options:
    """A task's options, to be logged or echoed. Any job may hold a ping URL, and so may a misspelt option."""
    shown_options: Options = {}
    for name, value in params.items():
        if name == "jobs" and isinstance(value, list):
            shown_options[name] = f"({len(value)} jobs)"
        elif value is not None and (name in ("jobs", "job_defaults", "ping", "config") or name not in known):
            shown_options[name] = HIDDEN
        else:
            shown_options[name] = value
    return shown_options


def label_of(item: object, number: int) -> str:
    if isinstance(item, dict) and item.get("name"):
        return f"job {shown(item['name'])}"
    return f"job number {number}"


def _given(item: object) -> Options:
    if not isinstance(item, dict):
        raise Refusal(f"{_shown_without_pings(item)} is not a dictionary: give it a name and a job")
    given = {_NAME_OF_ALIAS.get(name, str(name)): value for name, value in item.items() if value is not None}
    for name in given:
        if name not in JOB_SPEC:
            near = difflib.get_close_matches(name.lower(), JOB_SPEC, 1)
            fix = f"did you mean {near[0]}?" if near else f"use {', '.join(JOB_SPEC)}"
            raise Refusal(f"{shown(name)} is not an option of a job: {fix}")
    return given


def _shown_without_pings(item: object) -> str:
    """For what stands in the place of a job, and may have a ping URL anywhere in it."""
    if isinstance(item, list):
        return "a list"
    return shown(re.sub(r"(://|\bping\b).*", rf"\1{HIDDEN}", item, flags=re.S) if isinstance(item, str) else item)


def _converted(given: Options, validator: Validator) -> Options:
    converted = dict(given)
    for name, value in given.items():
        spec = JOB_SPEC[name]
        if "choices" in spec:
            converted[name] = values.choice(name, value, tuple(spec["choices"]))
        elif spec["type"] == "path":
            converted[name] = _validated(name, values.text(name, value), validator)
        # Text is left to `values`: Ansible would turn a command that YAML took for a dictionary into text.
        elif spec["type"] in _FIXES:
            converted[name] = _validated(name, value, validator)
    return converted


def _validated(name: str, value: object, validator: Validator) -> object:
    kind = JOB_SPEC[name]["type"]
    result = validator({name: {"type": kind}}).validate({name: value})
    if result.error_messages:
        what = name if kind == "dict" else f"{name} {shown(value)}"  # Variables may be secrets.
        raise Refusal(f"{what} is not valid: {_FIXES[kind]}")
    return result.validated_parameters[name]


def _defaults(own: Options, job_defaults: object, validator: Validator) -> Options:
    try:
        given = _converted(_given(job_defaults), validator)
        if "name" in given:
            raise Refusal(f"name {shown(given['name'])} cannot be the name of every job: remove it")
    except Refusal as error:
        raise Refusal(f"job_defaults: {error}") from error
    return {**_without(own, _other_ways_to_schedule(given)), **given}


def _with_defaults(given: Options, defaults: Options) -> Options:
    """A default that cannot apply to this job gives way. The same option on the job itself is an error."""
    kept = {"guard": SOLO, **_without(defaults, _other_ways_to_schedule(given))}
    return {**_without(kept, _inapplicable(given, {**kept, **given})), **given}


def _without(options: Options, names: Collection[str]) -> Options:
    return {name: value for name, value in options.items() if name not in names}


def _other_ways_to_schedule(given: Options) -> tuple[str, ...]:
    if any(name in given for name in WHOLE_SCHEDULES):
        return WHOLE_SCHEDULES + TIME_FIELDS
    return WHOLE_SCHEDULES if any(name in given for name in TIME_FIELDS) else ()


def _inapplicable(given: Options, merged: Options) -> set[str]:
    names = {option.name for option in YAML_OPTIONS if not option.applies_to(merged["guard"])}
    words = {str(merged.get(name, "")).strip().lstrip("@").lower() for name in WHOLE_SCHEDULES}
    if REBOOT.lstrip("@") in words:
        names.update(("timezone", "catch_up", "rerun_if_lost"))
        if str(merged.get("timeout")).strip().lower() == AUTO:
            names.add("timeout")
    if values.is_off("catch_up", merged.get("catch_up", "")):
        names.add("rerun_if_lost")
    if given.get("release_on_exit"):
        names.add("lock_children")
    if given.get("lock_children"):
        names.add("release_on_exit")
    return names
