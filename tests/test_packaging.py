"""The collection installs, and runs outside the checkout."""

import shutil
import subprocess

import pytest
import yaml
from ansible_collections.ops.cronlock.plugins.module_utils._guard.base import VERSION
from ansible_collections.ops.cronlock.plugins.module_utils._host.guard_source import sources

from support import COLLECTION, ROOT
from support.playbooks import ansible


def test_every_file_of_the_guards_is_shipped():
    assert set(sources()) == {path.name for path in (COLLECTION / "plugins/module_utils/_guard").glob("*.py")}


def test_the_guards_know_the_collections_version():
    assert yaml.safe_load((COLLECTION / "galaxy.yml").read_text())["version"] == VERSION


def test_the_roles_defaults_are_the_documented_ones():
    role = COLLECTION / "roles/cronlock"
    options = yaml.safe_load((role / "meta/argument_specs.yml").read_text())["argument_specs"]["main"]["options"]
    assert {name: option["default"] for name, option in options.items()} == yaml.safe_load(
        (role / "defaults/main.yml").read_text()
    )


@pytest.mark.parametrize("form", ["tarball", "git"])
def test_it_installs_and_runs_outside_the_checkout(tmp_path, form):
    installed = {"ANSIBLE_COLLECTIONS_PATH": str(tmp_path / "installed"), "ANSIBLE_REMOTE_TMP": str(tmp_path / "tmp")}
    if form == "tarball":
        ansible("ansible-galaxy", "collection", "build", COLLECTION, cwd=tmp_path, env=installed)
        [source] = tmp_path.glob("*.tar.gz")
    else:
        shutil.copytree(
            ROOT, tmp_path / "repository", symlinks=True, ignore=shutil.ignore_patterns(".*", "__pycache__", "build")
        )
        script = "git init -q && git add -A && git -c user.name=test -c user.email=test@example.org commit -qm copy"
        subprocess.run(script, shell=True, cwd=tmp_path / "repository", check=True)
        source = f"git+file://{tmp_path}/repository"
    ansible("ansible-galaxy", "collection", "install", source, cwd=tmp_path, env=installed)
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
