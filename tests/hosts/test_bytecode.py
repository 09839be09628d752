"""A task and the installer share compiled code, but only what is root's and comes from the very same source."""

import json
import zipfile

import pytest

from support import COLLECTION, COLLECTIONS
from support.modules import PYTHON, SITE_PACKAGES, module_command, module_input

pytestmark = pytest.mark.hosts
PACKAGE = "/usr/local/lib/cronlock/cronctl-*/cronlock_guard"
COMPILED_VERIFY = f"{PACKAGE}/_tasks/__pycache__/verify.*.pyc"
# Keeps the file's header, and has its code leave a mark as well.
PLANT = f"""
import glob, marshal
[path], [source] = glob.glob("{COMPILED_VERIFY}"), glob.glob("{PACKAGE}/_tasks/verify.py")
header = open(path, "rb").read(16)
code = compile(open(source).read() + "open('/shared/mark', 'w').close()", source, "exec")
open(path, "wb").write(header + marshal.dumps(code))
"""
# Prints each installed file, and whether its bytecode is what this Python makes of it.
COMPARE = """
import glob, importlib.util, marshal
for path in glob.glob("/usr/local/lib/cronlock/*/cronlock_guard/**/*.py", recursive=True):
    source = open(path, "rb").read()
    compiled = open(importlib.util.cache_from_source(path), "rb").read()
    header = importlib.util.MAGIC_NUMBER + bytes([1, 0, 0, 0]) + importlib.util.source_hash(source)
    print(path, compiled[:16] == header and marshal.loads(compiled[16:]) == compile(source, path, "exec"))
"""


@pytest.fixture
def run_zipped(lab, host):
    """Runs a module from a zip of source, as Ansible does."""
    with zipfile.ZipFile(lab.shared / "payload.zip", "w") as archive:
        plugins = COLLECTION.relative_to(COLLECTIONS) / "plugins"
        for package in [plugins / "modules", plugins / "module_utils", plugins, *plugins.parents[:-1]]:
            archive.writestr(f"{package}/__init__.py", "")
        for path in (COLLECTION / "plugins").glob("module*/**/*.py"):
            archive.write(path, path.relative_to(COLLECTIONS))

    def run(module, python=(PYTHON,)):
        env = {"PYTHONPATH": f"/shared/payload.zip:{SITE_PACKAGES}"}
        return json.loads(host.run([*python, *module_command(module)[1:]], input=module_input({}), env=env).stdout)

    return run


def test_a_task_takes_installed_code_only_if_it_can_be_trusted(host, run_zipped):
    def takes_it_after(command):
        host.run(f"rm -f /shared/mark; {command}")
        assert run_zipped("cron_guarded_verify")["msg"] == "no errors in 0 guarded jobs"
        return host.path("/shared/mark").exists()

    run_zipped("cronlock_guards")
    host.run([PYTHON, "-c", PLANT])
    host.run(f"cp {COMPILED_VERIFY} /srv/planted")
    restore = f"cp /srv/planted {COMPILED_VERIFY}"

    assert takes_it_after("true")
    assert not takes_it_after(f"chown alice {PACKAGE}")
    assert not takes_it_after(f"chown root {PACKAGE}; chmod g+w /usr/local/lib")
    assert not takes_it_after("chmod g-w /usr/local/lib; cd /usr/local/lib; mv cronlock moved; ln -s moved cronlock")
    assert takes_it_after("cd /usr/local/lib; rm cronlock; mv moved cronlock")
    for offset_in_header in (0, 8):  # Another Python, and another source.
        overwrite = f"printf other | dd of=$(echo {COMPILED_VERIFY}) bs=1 count=4 seek={offset_in_header} conv=notrunc"
        assert not takes_it_after(f"{restore}; {overwrite}")
    assert not takes_it_after(f"{restore}; truncate --size=100 {COMPILED_VERIFY}")


@pytest.mark.system_python
@pytest.mark.parametrize("python", [[PYTHON], [PYTHON, "-OO"], ["/srv/python"]], ids=["same", "optimising", "other"])
def test_whichever_python_installs_them_the_guards_get_their_own_bytecode(host, run_zipped, python):
    host.run(["cp", PYTHON, "/srv/python"])
    run_zipped("cronlock_guards", python)
    verdicts = dict(line.split() for line in host.run([PYTHON, "-c", COMPARE]).stdout.splitlines())
    assert set(verdicts.values()) == {"True"}, verdicts
