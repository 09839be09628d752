"""Copies of the runtime for hosts to install from: the first, its upgrades, and any that is broken on purpose."""

import json
import shutil
from itertools import count

from ansible_collections.ops.cronlock.plugins.plugin_utils._runtime import RUNTIME_FOLDER

from support.modules import MODULE_ENV, module_command, module_input, runtime_in

# A file of the runtime, a piece of it, and what replaces that piece.
BREAKAGES = {
    "ignores_holder": ("_guard/redis/lua/acquiring.py", "then\n  return skip()", "then\n  return grant()"),
    "ignores_port": ("_store/ports.py", "lock.bind((address, port))", "lock.bind((address, 0))"),
    "forgets_ticks": ("_guard/redis/lua/acquiring.py", "is_claimed(request.tick) and not may_share_claim", "false"),
    "lowers_fence": ("_guard/launch.py", 'b"%d" % granted.fence', 'b"%d" % -granted.fence'),
    "never_releases": ("_guard/redis/lock.py", "self._lease.release(run.outcome, run.exit_code, run.attempts)", "pass"),
    "ignores_group": ("_guard/launch.py", "if self._context.group_lock is None:", "if True:"),
    "retries_too_often": (
        "_guard/launch.py",
        "self._attempts > self._job.retries",
        "self._attempts > 2 * self._job.retries",
    ),
    "solo_never_catches_up": (
        "_guard/due.py",
        "if late and late.tick:",
        'if late and late.tick and job.guard != "solo":',
    ),
    # The rest do no harm until a fault comes.
    "outlives_lease": ("_guard/redis/lease.py", "if not self._settings.stops_on_loss:", "if True:"),
    "outlives_guard": (
        "_guard/process/watchdog.py",
        "self._begin_stop(GUARD_DIED)",
        "self._tripwire.disarm(); os._exit(0)",
    ),
    "cronlock_needs_no_proof": ("_guard/due.py", "is_late=True", 'is_late=job.guard == "solo"'),
    "ignores_periods": ("_model/job.py", "return self.is_managed and self.claims_ticks", "return False"),
    "never_doubts": ("_model/ledger.py", "or self._is_in_doubt(tick, span)", ""),
    "stretches_lease": ("_guard/redis/messages.py", "int(settings.lease * 1000)", "int(settings.lease * 4000)"),
}


class Releases:
    def __init__(self, shared, breakages):
        self._folder, self._numbers = shared / "releases", count(1)
        self.latest = 0
        shutil.copytree(RUNTIME_FOLDER, self._folder / "0", ignore=shutil.ignore_patterns("__pycache__"))
        for name, piece, replacement in (BREAKAGES[kind] for kind in breakages):
            path = self._folder / "0" / name
            if piece not in path.read_text():
                raise LookupError(f"cannot break {name}, which no longer has {piece!r}")
            path.write_text(path.read_text().replace(piece, replacement))

    def publish(self):
        """Any change to the source makes the installer write a new folder and swap the launchers."""
        number = next(self._numbers)
        shutil.copytree(self._folder / "0", self._folder / str(number))
        with (self._folder / str(number) / "_guard/main.py").open("a") as file:
            file.write(f"# Release {number}\n")
        self.latest = number

    def run_module(self, host, module, environment, **options):
        stdin = module_input({**options, "runtime": runtime_in(self._folder / str(self.latest))})
        done = host.run(module_command(module), input=stdin, env=MODULE_ENV | environment, check=False)
        return json.loads(done.stdout) if done.stdout else {"failed": True, "msg": done.stderr}
