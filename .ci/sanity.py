"""Runs `ansible-test sanity` without a network. Call it from the collection's folder, with that command's arguments.

ansible-test gives each check a virtual environment of its own, and downloads a script to fill it. Here the checks use
the packages that are installed already. Their rules, the files that they cover and their verdicts are ansible-test's.
"""

import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

from ansible_test import _internal as ansible_test
from ansible_test._internal.commands import sanity
from ansible_test._internal.host_configs import VirtualPythonConfig

VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
# ansible-test's own environments lack this package, and its deprecation warnings would count as failures.
HIDE_CRYPTOGRAPHY = "import sys; sys.modules['cryptography'] = None"


def make_environment(folder: Path, startup_lines: list[str]) -> VirtualPythonConfig:
    venv.create(folder, symlinks=True)
    (folder / f"lib/python{VERSION}/site-packages/sanity.pth").write_text("\n".join(startup_lines))
    return VirtualPythonConfig(version=VERSION, path=str(folder / "bin/python"))


def main(scratch: Path) -> None:
    bare = make_environment(scratch / "bare", [])
    equipped = make_environment(scratch / "equipped", [sysconfig.get_path("purelib"), HIDE_CRYPTOGRAPHY])

    def environment_for(arguments: object, python: object, check: str, **options: bool) -> VirtualPythonConfig:
        # Modules must be importable on a host that has nothing installed, not even redis-py.
        return bare if check == "import.module" else equipped

    sanity.create_sanity_virtualenv = environment_for
    sanity.check_sanity_virtualenv_yaml = lambda python: True
    ansible_test.main(["ansible-test", "sanity", "--local", "--python", VERSION, *sys.argv[1:]])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
