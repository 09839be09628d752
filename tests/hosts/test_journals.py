"""The journals that the modules begin, which say from when a job's ticks count."""

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._model import journal

from support.modules import set_crontab, snapshot

pytestmark = pytest.mark.hosts
BILLING = {"name": "billing", "job": "bill", "user": "alice", "schedule": "30 2 * * *", "catch_up": "6h"}


def journal_path(host):
    return host.run("ls /var/lib/cronlock/*/*.journal").stdout.strip()


def journal_on(host):
    return journal.parse(host.read(journal_path(host)))


def test_a_journal_goes_on_for_as_long_as_the_job_keeps_its_schedule(host, modules, dry):
    modules.cron_guarded(**BILLING, timezone="UTC")
    first = journal_on(host)
    assert (first.schedule, first.zone, first.is_gated) == ("30 2 * * *", "UTC", True)
    assert host.run(["stat", "-c", "%U %a", journal_path(host)]).stdout == "alice 600\n"
    assert not modules.cron_guarded(**BILLING, timezone="UTC")["changed"]
    modules.cron_guarded_control(name="billing", action="pause")
    modules.cron_guarded(**{**BILLING, "job": "bill more"}, timezone="UTC", retries=2)
    assert journal_on(host) == first

    before = snapshot(host)
    assert dry.cron_guarded(**BILLING)["changed"]
    assert snapshot(host) == before
    modules.cron_guarded(**BILLING)
    assert journal_on(host).since > first.since and journal_on(host).zone == ""


def test_a_job_that_comes_back_does_not_catch_up_the_time_that_it_was_away(host, modules):
    modules.cron_guarded(**BILLING)
    for away in ({"disabled": True}, {"state": "absent"}):
        modules.cron_guarded(**BILLING, **away)
        marked = journal_on(host)
        assert marked.schedule == "" and not modules.cron_guarded(**BILLING, **away)["changed"]
        modules.cron_guarded(**BILLING)
        assert journal_on(host).since > marked.since and journal_on(host).schedule == "30 2 * * *"
    last = journal_on(host)
    set_crontab(host, "", "alice")
    modules.cron_guarded(**BILLING)
    assert journal_on(host).since > last.since


def test_a_link_in_a_journals_place_is_not_written_through(host, modules):
    modules.cron_guarded(**BILLING)
    host.write("/etc/precious", "kept")
    host.run(["ln", "-sf", "/etc/precious", journal_path(host)], "alice")
    [warning] = modules.cron_guarded(**BILLING)["warnings"]
    assert "job 'billing': its journal" in warning and host.read("/etc/precious") == "kept"


def test_the_adopted_lines_of_one_command_share_a_journal(host, modules):
    set_crontab(host, "0 1 * * * report\n0 2 * * * report\n")
    modules.cron_guarded_adopt()
    assert journal_on(host).schedule == "0 1 * * *"
    assert not modules.cron_guarded_adopt()["changed"]
    modules.cron_guarded_adopt(state="absent")
    assert journal_on(host).schedule == ""
