"""The first release, taken from the project's history, for today's code to be tried against."""

import compileall
import io
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from support import ROOT
from support.modules import SITE_PACKAGES, Modules

COMMIT = "2c9dd9e"
ON_HOSTS = "/shared/release"


def unpack_release(folder):
    """Returns a path for ANSIBLE_COLLECTIONS_PATH."""
    missing = f"commit {COMMIT} cannot be read: these tests need git, and a clone with the whole history"
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    if not shutil.which("git"):
        give_up(missing)
    archive = subprocess.run(["git", "archive", COMMIT, "collections"], cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        give_up(f"{missing}: {archive.stderr.decode()}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        tar.extractall(folder)
    compileall.compile_dir(folder, quiet=1)  # Else each lab would compile its own copy.
    return folder / "collections"


def share_release(collections, lab):
    shutil.copytree(collections, lab.shared / Path(ON_HOSTS).name)


def release_modules(host):
    """Like `Modules(host)`, in a lab that the release was shared with."""
    return Modules(_HostWithRelease(host))


class _HostWithRelease:
    def __init__(self, host):
        self._host = host

    def run(self, command, user, stdin, env, **options):
        return self._host.run(command, user, stdin, env | {"PYTHONPATH": f"{ON_HOSTS}:{SITE_PACKAGES}"}, **options)


def facts_in(value, path=""):
    """Each value that is no dictionary or list, by its path, such as `.jobs[0].holder.pid`."""
    if isinstance(value, dict):
        parts = {f"{path}.{key}": item for key, item in value.items()}
    elif isinstance(value, list):
        parts = {f"{path}[{index}]": item for index, item in enumerate(value)}
    else:
        return {path: value}
    return {place: fact for part, item in parts.items() for place, fact in facts_in(item, part).items()}


def keys_in(value, path=""):
    """The path of each key at any depth, such as `.jobs[].holder.pid`."""
    keys = set()
    if isinstance(value, dict):
        for key, item in value.items():
            keys |= {f"{path}.{key}", *keys_in(item, f"{path}.{key}")}
    elif isinstance(value, list):
        for item in value:
            keys |= keys_in(item, f"{path}[]")
    return keys
