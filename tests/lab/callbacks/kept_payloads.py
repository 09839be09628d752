"""An Ansible plugin that halves the work of a short playbook, by keeping the modules that Ansible has packed.

Each run of Ansible packs every module anew with all that it imports, and each task then compiles all that on the host.
Here a payload is packed once for each version of the code, with bytecode beside the source. A host with another Python
ignores the bytecode, and tests/test_packaging.py runs without this plugin, as users do.
"""

import hashlib
import importlib.util
import marshal
import os
import shutil
import sys
from pathlib import Path

from ansible import constants, release
from ansible.executor import module_common
from ansible.plugins.callback import CallbackBase

STORE = Path(__file__).parents[3] / ".ansible/payloads"
UNCHECKED_HASH = (1).to_bytes(4, "little")  # The flags of a .pyc file that is not compared with its source.
add_module = module_common._add_module_to_zip


def add_module_and_bytecode(archive, *arguments):
    add_module(archive, *arguments)
    for name in archive.namelist():
        if name.endswith(".py"):
            source = archive.read(name)
            header = importlib.util.MAGIC_NUMBER + UNCHECKED_HASH + importlib.util.source_hash(source)
            archive.writestr(f"{name}c", header + marshal.dumps(compile(source, name, "exec", dont_inherit=True)))


def version_of_the_code():
    digest = hashlib.sha256(f"{release.__version__} {sys.version}".encode() + Path(__file__).read_bytes())
    for folder in constants.COLLECTIONS_PATHS:
        for path in sorted(Path(folder).glob("ansible_collections/*/*/plugins/module*/**/*.py")):
            digest.update(bytes(path.relative_to(folder)) + path.read_bytes())
    return digest.hexdigest()[:16]


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "kept_payloads"

    def v2_playbook_on_start(self, playbook):
        module_common._add_module_to_zip = add_module_and_bytecode
        self.version = version_of_the_code()
        self.cache = Path(constants.DEFAULT_LOCAL_TMP, "ansiballz_cache")
        if not self.cache.exists():
            self.cache.mkdir()
            for payload in (STORE / self.version).glob("ansible*"):
                (self.cache / payload.name).symlink_to(payload)

    def v2_playbook_on_stats(self, stats):
        if version_of_the_code() != self.version:
            return  # It was edited during the run.
        kept = STORE / self.version
        kept.mkdir(parents=True, exist_ok=True)
        for payload in self.cache.iterdir():
            if not payload.is_symlink() and not payload.name.endswith((".lock", "-part")):
                # Other runs read the store at the same time, and must not see half a file.
                draft = shutil.copy(payload, kept / f"draft-{os.getpid()}")
                os.replace(draft, kept / payload.name)
