"""A guard that was held up between getting its lease and starting its job."""

import subprocess
import sys

from support.modules import MODULE_ENV

# No signal can be timed to land in that instant, so this hands the real supervisor a lease that has just ended.
START_TOO_LATE = """
from ansible_collections.ops.cronlock.plugins.module_utils._store import system as base
from ansible_collections.ops.cronlock.plugins.module_utils._guard.process import command
from ansible_collections.ops.cronlock.plugins.module_utils._guard.process import supervisor
job = command.Command(
    guard="cronlock", argv=["echo", "ran"], environment={}, directory="", inherited_fd=None,
    awaited="group", locked_for="group", timeout_at=base.NEVER,
)
ending = supervisor.Supervisor(job, print, base.clock(), base.clock() + 1).wait()
print(ending.outcome, ending.exit_code)
"""


def test_a_lease_that_ended_before_the_job_could_start_is_trouble_with_the_lock():
    assert subprocess.check_output([sys.executable, "-c", START_TOO_LATE], env=MODULE_ENV) == b"lock_lost 201\n"
