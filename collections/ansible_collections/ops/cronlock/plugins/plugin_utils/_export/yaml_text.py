"""Writes jobs as a person would."""

from __future__ import annotations

import json
import re
import sys
from collections import defaultdict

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
    variables: dict[str, set[str]] = defaultdict(set)
    for job in file.jobs:
        for line in (job.lines[host] for host in file.hosts):
            variables[line.table].update(line.variables)
    for table, names in sorted(variables.items()):
        if names:
            comments.append(f"A new host also needs {', '.join(sorted(names))} in {table}.")
    return comments


def _job_text(job: Job, file: JobFile) -> str:
    options = {**file.spelt_out, **job.options}
    order = dict.fromkeys([*(name for name in _FIRST_OPTIONS if name in options), *options])
    lines = [f"{name}: {scalar(options[name], is_quoted=name == 'schedule')}" for name in order]
    text = "  - " + "\n    ".join(lines) + "\n"
    if "name" in job.first.options:
        return "  # Remove the ansible.builtin.cron task of this name, which would unguard it again.\n" + text
    return text
