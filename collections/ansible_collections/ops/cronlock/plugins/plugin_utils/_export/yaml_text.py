"""Writes jobs as a person would."""

from __future__ import annotations

import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterator

import yaml

from ...module_utils._core.text import printable
from .jobs import Job
from .layout import ALL, GROUP_VARS, JobFile

_FIRST_OPTIONS = ("name", "schedule", "user", "cron_file", "job", "guard")
_JINJA = re.compile(r"\{[{%#]")


def text_of(file: JobFile) -> str:
    lines = ["---", *(f"# {printable(comment)}" for comment in _comments(file))]
    lines += ["cronlock_merge_jobs: true", "", f"{file.variable}:"]
    return "\n".join(lines) + "\n" + "\n".join(_job_text(job, file) for job in file.jobs)


def scalar(value: object, is_quoted: bool = False) -> str:
    """On one line. Without `!unsafe`, Ansible would take `docker ps --format '{{.ID}}'` for a template."""
    if isinstance(value, dict):
        return "".join(f"\n      {scalar(name)}: {scalar(item)}" for name, item in value.items())
    if not isinstance(value, str):
        return json.dumps(value)
    if _JINJA.search(value):
        return f"!unsafe {_quoted(value)}"
    is_plain = value.isprintable() and _dumped(value, style=None) == value
    return value if is_plain and not is_quoted else _quoted(value)


def _quoted(text: str) -> str:
    has_escapes = '"' in text or "\\" in text
    return _dumped(text, style="'" if has_escapes and text.isprintable() else '"')


def _dumped(text: str, style: str | None) -> str:
    return yaml.safe_dump(text, default_style=style, width=sys.maxsize, allow_unicode=True).partition("\n")[0]


def _comments(file: JobFile) -> list[str]:
    owner = file.scope.name
    if file.scope.folder == GROUP_VARS:
        owner = "every host" if file.scope.name == ALL else f"the group {owner}"
    comments = [f"Cron jobs of {owner}, from ops.cronlock.export."]
    tasks = list(_tasks_for_variables(file))
    if tasks:
        comments += ["Cron reads these from the table, so a new host needs these tasks before the role:", *tasks]
    return comments


def _tasks_for_variables(file: JobFile) -> Iterator[str]:
    values: dict[tuple[str, str], dict[str | None, list[str]]] = defaultdict(lambda: defaultdict(list))
    for job in file.jobs:
        line = job.lines[min(file.hosts)]
        place = {option: line.options[option] for option in ("user", "cron_file") if option in line.options}
        table = "".join(f", {option}: {scalar(value, is_quoted=True)}" for option, value in place.items())
        for name, value in line.variables.items():
            values[table, name][value].append(job.name)
    for (table, name), jobs_by_value in sorted(values.items()):
        for value, jobs in jobs_by_value.items():
            text = f'"{{{{ vault_{name.lower()} }}}}"' if value is None else scalar(value, is_quoted=True)
            yield f"- ansible.builtin.cron: {{env: true, name: {name}, job: {text}{table}}}"
            if value is None:
                yield "  no_log: true"
            if len(jobs_by_value) > 1:
                yield f"  # Only for {', '.join(jobs)}. A table has one such task, so give them a cron_file."


def _job_text(job: Job, file: JobFile) -> str:
    options = {**file.spelt_out, **job.options}
    order = dict.fromkeys([*(name for name in _FIRST_OPTIONS if name in options), *options])
    lines = [f"{name}: {scalar(options[name], is_quoted=name == 'schedule')}" for name in order]
    text = "  - " + "\n    ".join(lines).replace(": \n", ":\n") + "\n"
    if "name" in job.first.options:
        return "  # Remove the ansible.builtin.cron task of this name, which would unguard it again.\n" + text
    return text
