"""Runs Ansible itself."""

import itertools
import os
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path

import yaml

from support import COLLECTIONS


def ansible(program, *arguments, cwd, check=True, env=None, timeout=600, stderr=subprocess.STDOUT):
    variables = {
        **os.environ,
        "ANSIBLE_COLLECTIONS_PATH": str(COLLECTIONS),
        "ANSIBLE_HOME": str(Path(cwd, ".ansible")),
        "ANSIBLE_NOCOLOR": "1",
        "ANSIBLE_FORCE_COLOR": "0",
        **(env or {}),
    }
    argv = [str(Path(sys.executable).with_name(program)), *map(str, arguments)]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": stderr}
    done = subprocess.run(argv, cwd=cwd, env=variables, text=True, timeout=timeout, check=False, **streams)
    assert not (check and done.returncode), done.stdout
    done.words = " ".join(done.stdout.split())  # Ansible wraps its warnings.
    return done


class Playbooks:
    def __init__(self, lab, folder):
        self._lab, self.folder = lab, folder
        self._numbers = itertools.count()

    def run(self, playbook, *arguments, **options):
        return self.prepared(playbook, *arguments, **options)()

    def prepared(self, playbook, *arguments, check=True, env=None, **variables):
        """A function that runs `playbook`: the name of one of the collection's, or a list of plays."""
        number = next(self._numbers)
        self._lab.inventory(self.folder / "inventory.yml")
        (self.folder / f"variables{number}.yml").write_text(yaml.safe_dump(variables))
        if not isinstance(playbook, str):
            (self.folder / f"playbook{number}.yml").write_text(yaml.safe_dump(playbook))
        target = f"ops.cronlock.{playbook}" if isinstance(playbook, str) else f"playbook{number}.yml"
        arguments = ("-i", "inventory.yml", "-e", f"@variables{number}.yml", target, *arguments)
        return partial(ansible, "ansible-playbook", *arguments, cwd=self.folder, check=check, env=env)

    def typed(self, command):
        """Runs a command line of the manual. It names its own inventory."""
        return ansible(*shlex.split(command, comments=True), cwd=self.folder)

    def role(self, *arguments, **options):
        return self.run(
            [{"hosts": "all", "gather_facts": False, "roles": ["ops.cronlock.cronlock"]}], *arguments, **options
        )

    def tasks(self, *tasks):
        return self.run([{"hosts": "all", "gather_facts": False, "tasks": list(tasks)}])

    def host_vars(self, host, **variables):
        (self.folder / "host_vars").mkdir(exist_ok=True)
        (self.folder / "host_vars" / f"{host}.yml").write_text(yaml.safe_dump(variables))
