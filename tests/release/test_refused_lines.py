"""The released guards would run a nightly job at every launch, so they must refuse a line with a later option."""

import shlex

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._core.flags import DASHES, flags_of
from ansible_collections.ops.cronlock.plugins.module_utils._core.job import Job
from ansible_collections.ops.cronlock.plugins.module_utils._core.options import LATER_OPTIONS

pytestmark = pytest.mark.hosts
VALUES = {"timezone": "UTC", "lock_group": "db", "rerun_if_lost": True, "release_on_exit": True}


@pytest.mark.parametrize(("guard", "refusal"), [("solo", 255), ("cronlock", 201)])
def test_a_released_guard_refuses_each_later_option_and_runs_nothing(host, old, guard, refusal):
    def launch(job):
        flags = [
            DASHES[guard] + (flag if value is None else f"{flag}={value}") for flag, value in flags_of(job).items()
        ]
        done = host.run(shlex.join([f"/usr/local/bin/{guard}", *flags, "echo", "ran"]), check=False)
        return done.returncode, done.stdout

    old.cronlock_guards()
    plain = Job(guard=guard, name="billing", schedule="* * * * *", port=20001, key="billing")
    options = [option.name for option in LATER_OPTIONS if option.applies_to(guard)]
    answers = {name: launch(plain.replace(**{name: VALUES.get(name, 60)})) for name in options}
    assert answers == dict.fromkeys(options, (refusal, ""))
    assert launch(plain) == (0, "ran\n")
