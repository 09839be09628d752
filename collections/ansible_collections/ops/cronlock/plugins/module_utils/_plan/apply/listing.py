"""A task's options as one dictionary for each job, whether it gives one job or a list."""

from __future__ import annotations

import difflib
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Dict

from ..._crontab.dialect import unescape
from ..._model.job import AUTO, CRONLOCK, SOLO
from ..._model.options import JOB_SPEC, YAML_OPTIONS
from ..._model.problems import Refusal, shown
from ..._model.schedule import FIELDS, REBOOT
from ..._model.secrets import HIDDEN, redacted
from . import values

MOST_JOBS = 10_000
TIME_FIELDS = tuple(field.name for field in FIELDS)
WHOLE_SCHEDULES = ("schedule", "special_time")

Options = Dict[str, Any]

_NAME_OF_ALIAS = {alias: name for name, spec in JOB_SPEC.items() for alias in spec.get("aliases", ())}


def listed_jobs(params: Mapping[str, Any]) -> list[Options]:
    """Each job's options, converted as Ansible converts a task's own, and with the defaults filled in."""
    own = {name: params[name] for name in JOB_SPEC if params.get(name) is not None}
    items = params.get("jobs")
    if items is None:
        return [{"guard": SOLO, **own}]
    if len(items) > MOST_JOBS:
        raise Refusal(f"jobs has {len(items)} items, and the limit is {MOST_JOBS}: split them into several job sets")
    defaults = _defaults(own, params.get("job_defaults") or {})
    jobs = []
    for number, item in enumerate(items, 1):
        try:
            jobs.append(_with_defaults(_converted(_given(item)), defaults))
        except Refusal as error:
            raise Refusal(f"{label_of(item, number)}: {error}") from error
    return jobs


def fleet_commands(jobs: Iterable[Mapping[str, Any]], defaults: Mapping[str, Any]) -> dict[str, str]:
    """Return each fleet job's command, by its name. Even a list that will be refused shows what was meant."""
    commands = {}
    for listed in jobs:
        given = {**defaults, **{option: value for option, value in listed.items() if value is not None}}
        job = defaultdict(str, {option: str(value).strip() for option, value in given.items()})
        if job["guard"].lower() == CRONLOCK and job["state"].lower() != "absent":
            commands[job["name"]] = redacted(unescape(job["job"] or job["value"], "%"))
    return commands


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


def _converted(given: Options) -> Options:
    converted = dict(given)
    for name, value in given.items():
        spec = JOB_SPEC[name]
        if "choices" in spec:
            converted[name] = values.choice(name, value, tuple(spec["choices"]))
        elif spec["type"] == "path":
            converted[name] = os.path.expanduser(os.path.expandvars(values.text(name, value)))
        elif spec["type"] == "bool":
            converted[name] = values.switch(name, value)
        elif spec["type"] == "dict":
            converted[name] = values.mapping(name, value)
    return converted


def _defaults(own: Options, job_defaults: object) -> Options:
    try:
        given = _converted(_given(job_defaults))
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
