"""The folder on the controller. An export adds files to it, and never changes one."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ...module_utils._refusal import Refusal
from .._fleet.job_lists import MAIN_LIST, list_names
from .hosts import Options
from .layout import GROUP_VARS, HOST_VARS, JobFile, Scope
from .yaml_text import text_of

_INVENTORY = "inventory.yml"
_NO_HOSTS = "---\n# No hosts. This lets -i take the folder, and so its variables, beside your own inventory.\nall: {}\n"
_VARS_SUFFIXES = ("", ".yml", ".yaml", ".json")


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
