"""The folder on the controller, with jobs written as a person would. An export adds files, and changes none."""

from __future__ import annotations

import contextlib
import json
import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import yaml

from ...module_utils._model.problems import Refusal
from ...module_utils._model.text import printable
from .._job_lists import MAIN_LIST, list_names
from .jobs import Options, SharedJob
from .layout import ALL, GROUP_VARS, HOST_VARS, JobFile, Scope

_INVENTORY = "inventory.yml"
_NO_HOSTS = "---\n# No hosts. This lets -i take the folder, and so its variables, beside your own inventory.\nall: {}\n"
_VARS_SUFFIXES = ("", ".yml", ".yaml", ".json")

_FIRST_OPTIONS = ("name", "schedule", "user", "cron_file", "job", "guard")
_JINJA = re.compile(r"\{[{%#]")


class EarlierFile(NamedTuple):
    path: Path
    scope: Scope
    lists: Mapping[str, list[Options]]


def job_lists(variables: Mapping[str, object]) -> dict[str, list[Options]]:
    """Those of the variables that the role merges. What is not a job is for the role to refuse."""
    lists: dict[str, list[Options]] = {}
    for name in list_names(map(str, variables)):
        items = variables[name]
        lists[name] = [_outline(job) for job in items if isinstance(job, Mapping)] if isinstance(items, list) else []
    return lists


def _outline(job: Options) -> Options:
    """Enough to find its line. Its other options may need facts, or a vault's password."""
    return {option: job[option] for option in ("name", "state", "user", "job", "value", "replaces") if option in job}


def earlier_files(dest: Path, load: Callable[[Path], object]) -> Iterator[EarlierFile]:
    """They count whether or not the inventory has them yet."""
    for folder in (GROUP_VARS, HOST_VARS):
        for path in sorted((dest / folder).glob(f"*/{MAIN_LIST}_*.yml")):
            variables = load(path)
            lists = job_lists(variables) if isinstance(variables, Mapping) else {}
            # A file's name is taken even if its variable has been renamed.
            yield EarlierFile(path, Scope(folder, path.parent.name), {path.stem: [], **lists})


def new_texts(dest: Path, files: Iterable[JobFile]) -> dict[Path, str]:
    texts = {}
    for file in files:
        _check_hides_nothing(dest / file.scope.path)
        texts[dest / file.path] = text_of(file)
    is_new_folder = not dest.exists() or not any(dest.iterdir())
    if texts and is_new_folder:
        texts[dest / _INVENTORY] = _NO_HOSTS
    return texts


def write_all(texts: Mapping[Path, str]) -> None:
    """All of the files, or none. They hold root's commands, so only their owner may read them."""
    with contextlib.ExitStack() as undo:
        drafts = {path: path.with_name(f".{path.name}.{os.getpid()}") for path in texts}  # Ansible skips hidden files.
        for path, draft in drafts.items():
            _make_folder(path.parent, undo)
            draft.touch(0o600, exist_ok=False)
            undo.callback(draft.unlink, missing_ok=True)
            draft.write_text(texts[path], encoding="utf-8")
        for path, draft in drafts.items():
            if os.path.lexists(path):
                raise Refusal(f"{path} has appeared in the meantime: export again")
            draft.rename(path)
            undo.callback(path.unlink)
        undo.pop_all()


def _make_folder(folder: Path, undo: contextlib.ExitStack) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent, undo)
        folder.mkdir()
        undo.callback(folder.rmdir)


def _check_hides_nothing(folder: Path) -> None:
    """Once there is a folder group_vars/web, Ansible no longer reads group_vars/web.yml."""
    if folder.is_dir():
        return
    for suffix in _VARS_SUFFIXES:
        file = folder.with_name(folder.name + suffix)
        if file.exists():
            raise Refusal(
                f"a folder {folder} would hide {file} from Ansible: move that file to {folder}/vars.yml, or choose "
                "another cronlock_export_dest"
            )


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


def _job_text(job: SharedJob, file: JobFile) -> str:
    options = {**file.spelt_out, **job.options}
    order = dict.fromkeys([*(name for name in _FIRST_OPTIONS if name in options), *options])
    lines = [f"{name}: {scalar(options[name], is_quoted=name == 'schedule')}" for name in order]
    text = "  - " + "\n    ".join(lines).replace(": \n", ":\n") + "\n"
    comments = [job.lines[host].comment for host in sorted(file.hosts)]
    comment = list(next(filter(None, comments), ()))
    if "name" in job.first.options:
        comment.append("Remove the ansible.builtin.cron task of this name, which would unguard it again.")
    return "".join(f"  # {printable(line)}\n" for line in comment) + text
