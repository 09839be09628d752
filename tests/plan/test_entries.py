"""Which lines are ours, and how a guard's flags are read."""

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._crontab.entry import parse, render
from ansible_collections.ops.cronlock.plugins.module_utils._model.job import Job
from ansible_collections.ops.cronlock.plugins.module_utils._model.options import is_on, job_of, split_flags, usage_of

from support.planning import PaperHost

ENTRY = "exec /usr/local/bin/solo -port=3000 -name=backup -set=default -silent $SHELL -c 'dump'"


def test_an_entry_is_read_and_written_back():
    job = parse(ENTRY, "@daily", "root")
    assert (job.name, job.port, job.command) == ("backup", 3000, "dump")
    assert render(job) == ENTRY


@pytest.mark.parametrize(
    ("options", "flag"),
    [
        ({}, "-port"),
        ({"timeout": "1h", "retries": 2, "lock_group": "db"}, "-port"),
        ({"timezone": "Asia/Tokyo"}, "-lock"),
        ({"catch_up": "1h"}, "-lock"),
    ],
)
def test_only_a_gated_entry_lacks_the_flag_that_the_original_solo_needs(options, flag):
    """Cron launches a gated entry more often than it is due. The original would run it each time, so it must refuse."""
    job = PaperHost().entry(schedule="0 3 * * *", port=3000, **options)
    assert [word for word in render(job).split() if word.startswith(("-port=", "-lock="))] == [f"{flag}=3000"]


@pytest.mark.parametrize(
    "edited",
    [
        ENTRY + " >/var/log/backup",
        ENTRY + "; rm /tmp/dump",
        ENTRY + " | logger",
        ENTRY + " more",
        ENTRY.replace("solo", "duo"),
        ENTRY.replace("-port=3000 ", ""),
        ENTRY.replace("-name=backup ", ""),
        ENTRY.replace("-set=default ", ""),
        ENTRY.replace("-silent", "-silent nice"),
    ],
)
def test_a_line_that_we_could_not_have_written_is_not_ours(edited):
    assert parse(edited, "@daily", "root") is None


@pytest.mark.parametrize(
    ("arguments", "flags", "rest"),
    [
        ("-a=1 --b x -c", {"a": "1", "b": None}, ["x", "-c"]),
        ("-a=1 -a=2=3 -b=", {"a": "2=3", "b": ""}, []),
        ("-a -- -b x", {"a": None}, ["-b", "x"]),
        ("-a - x", {"a": None}, ["-", "x"]),
    ],
)
def test_flags_end_at_the_command_or_at_two_dashes(arguments, flags, rest):
    assert split_flags(arguments.split()) == (flags, rest)


def test_a_switch_is_off_if_it_is_missing_empty_or_0():
    flags = {"bare": None, "one": "1", "empty": "", "zero": "0"}
    assert [name for name in [*flags, "missing"] if is_on(flags, name)] == ["bare", "one"]


def test_a_spoilt_flag_is_reported_and_the_rest_are_kept():
    job, mistakes = job_of("solo", {"port": "3000", "chdir": None, "timeout": "soon", "key": "not solo's"})
    assert job == Job(guard="solo", port=3000)
    assert mistakes[0].startswith("-timeout=soon ")
    assert mistakes[1:] == ["-chdir has no value: write -chdir=VALUE, with no space"]


def test_usage_has_the_flags_that_a_person_may_give_that_guard():
    flags = {line.split()[0] for line in usage_of("solo", {"silent": "say nothing"}).split("\n")}
    assert {"-port=PORT", "-lock-children", "-silent"} <= flags
    assert not [flag for flag in flags if flag.startswith(("-key", "-lease", "-set", "-was", "-adopted"))]
