"""The collection installs, and runs outside the checkout."""

import ast
import hashlib
import re
import shutil
import subprocess
import sys

import pytest
import yaml
from ansible_collections.ops.cronlock.plugins.module_utils._guard.command_line import OWN_FLAGS
from ansible_collections.ops.cronlock.plugins.module_utils._host.install.launchers import REVISION
from ansible_collections.ops.cronlock.plugins.module_utils._model import history
from ansible_collections.ops.cronlock.plugins.module_utils._model.options import known_flags
from ansible_collections.ops.cronlock.plugins.module_utils._store import settings
from ansible_collections.ops.cronlock.plugins.module_utils._store.system import VERSION

from support import COLLECTION, COLLECTIONS, ROOT
from support.modules import MODULE_ENV, PACKAGE, module_input
from support.playbooks import ansible

MODULE_UTILS = COLLECTION / "plugins/module_utils"
WORDS_BY_REVISION = {1: "c9aabebfe894", 2: "4440d2130fe8", 3: "ced76144545c"}
HOST_MODULES = sorted(path.stem for path in COLLECTION.glob("plugins/modules/*.py") if "def main" in path.read_text())
REQUIRED_OPTIONS = {"cron_guarded": {"name": "a"}, "cron_guarded_control": {"name": "a", "action": "run"}}


def test_a_task_sends_none_of_the_runtime_to_a_host_that_has_it(tmp_path):
    """A bad option keeps the module from looking at this machine."""
    tasks = [{"ops.cronlock.cron_guarded": {"nonsense": True}, "ignore_errors": True}]
    (tmp_path / "play.yml").write_text(yaml.safe_dump([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]))
    env = {"ANSIBLE_COLLECTIONS_PATH": str(COLLECTIONS), "ANSIBLE_PIPELINING": "true"}
    output = ansible("ansible-playbook", "-vvvvv", "play.yml", cwd=tmp_path, env=env).stdout
    folders = set(re.findall(r"Including module_utils file .*/cronlock/plugins/module_utils/(\w+)/", output))
    assert folders == {"_model", "_store"}


def test_the_revision_rises_when_the_guards_learn_a_word():
    """An older checkout replaces guards of its own revision, so those must understand the same lines and records."""
    words = [
        OWN_FLAGS["solo"],
        known_flags("solo"),
        known_flags("cronlock"),
        OWN_FLAGS["cronlock"],
        settings.DEFAULTS,
        history.OUTCOMES,
    ]
    digest = hashlib.sha256(repr([sorted(group) for group in words]).encode()).hexdigest()[:12]
    assert WORDS_BY_REVISION.get(REVISION) == digest, f"raise launchers.REVISION, and list it here with {digest}"


@pytest.mark.parametrize("name", HOST_MODULES)
def test_each_module_tells_an_old_python_what_to_install(name):
    """A newer Python stands in for 3.6, and may import only what 3.6 could."""
    for path in (COLLECTION / f"plugins/modules/{name}.py", MODULE_UTILS / "_python.py"):
        ast.parse(path.read_text(), feature_version=(3, 6))
        assert "from __future__ import annotations" not in path.read_text()
    script = (
        "import runpy, sys, ansible.module_utils.basic; sys.version_info = (3, 6, 8);"
        f"sys.modules['{PACKAGE.replace('modules', 'module_utils._module')}'] = None;"
        f"runpy.run_module('{PACKAGE}.{name}', run_name='__main__')"
    )
    stdin = module_input(REQUIRED_OPTIONS.get(name, {}), check_mode=True)
    done = subprocess.run([sys.executable, "-c", script], input=stdin, env=MODULE_ENV, capture_output=True, text=True)
    assert "is Python 3.6: install a newer one" in done.stdout, done.stderr


def test_the_guards_know_the_collections_version():
    assert yaml.safe_load((COLLECTION / "galaxy.yml").read_text())["version"] == VERSION


def test_the_roles_defaults_are_the_documented_ones():
    role = COLLECTION / "roles/cronlock"
    options = yaml.safe_load((role / "meta/argument_specs.yml").read_text())["argument_specs"]["main"]["options"]
    assert {name: option["default"] for name, option in options.items()} == yaml.safe_load(
        (role / "defaults/main.yml").read_text()
    )


def install(source, folder):
    """Returns the content of each file that Ansible runs."""
    folder.mkdir()
    env = {"ANSIBLE_COLLECTIONS_PATH": str(folder)}
    ansible("ansible-galaxy", "collection", "install", source, cwd=folder, env=env)
    collection = folder / "ansible_collections/ops/cronlock"
    paths = [path for part in ("meta", "playbooks", "plugins", "roles") for path in (collection / part).rglob("*")]
    return {path.relative_to(folder): path.read_bytes() for path in paths if path.is_file()}


def test_it_installs_alike_from_git_and_a_tarball_and_runs_outside_the_checkout(tmp_path):
    ansible("ansible-galaxy", "collection", "build", COLLECTION, cwd=tmp_path)
    [tarball] = tmp_path.glob("*.tar.gz")
    ignored = shutil.ignore_patterns(".*", "__pycache__", "build", "output")
    shutil.copytree(ROOT, tmp_path / "repository", symlinks=True, ignore=ignored)
    script = "git init -q && git add -A && git -c user.name=test -c user.email=test@example.org commit -qm copy"
    subprocess.run(script, shell=True, cwd=tmp_path / "repository", check=True)
    from_git = install(f"git+file://{tmp_path}/repository", tmp_path / "installed")
    assert from_git == install(tarball, tmp_path / "unpacked")
    installed = {"ANSIBLE_COLLECTIONS_PATH": str(tmp_path / "installed"), "ANSIBLE_REMOTE_TMP": str(tmp_path / "tmp")}
    job = {
        "name": "hello",
        "job": "echo guarded",
        "user": "{{ lookup('pipe', 'id -un') }}",
        "cron_file": f"{tmp_path}/table",
    }
    variables = {"cronlock_jobs": [job], "cronlock_bin_dir": f"{tmp_path}/bin", "cronlock_job_set": "packaging-test"}
    variables |= {"cronlock_manage_packages": False, "cronlock_manage_service": False}
    play = {"hosts": "localhost", "gather_facts": False, "vars": variables, "roles": ["ops.cronlock.cronlock"]}
    (tmp_path / "play.yml").write_text(yaml.safe_dump([play]))
    ansible("ansible-playbook", "play.yml", cwd=tmp_path, env=installed)
    command = (tmp_path / "table").read_text().splitlines()[1].split(None, 6)[-1]
    assert (
        subprocess.run(command, shell=True, env={"SHELL": "/bin/sh"}, capture_output=True, text=True).stdout
        == "guarded\n"
    )
    ansible(
        "ansible-playbook",
        "ops.cronlock.audit",
        "-e",
        "cronlock_hosts=localhost cronlock_become=no",
        cwd=tmp_path,
        env=installed,
    )
    assert "<h1>Cron audit</h1>" in (tmp_path / "cronlock-audit.html").read_text()
