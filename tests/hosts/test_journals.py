"""The journals that the modules begin, which say from when a job's ticks count."""

import time

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._host.install.journals import JournalChange
from ansible_collections.ops.cronlock.plugins.module_utils._model import journal
from ansible_collections.ops.cronlock.plugins.module_utils._store.zones import span_of

from support.modules import launch, set_crontab, snapshot
from support.planning import PaperHost
from support.release import DAY, HOUR, clock_at, modules_at

pytestmark = pytest.mark.hosts
BILLING = {"name": "billing", "job": "echo billed", "user": "alice", "schedule": "30 2 * * *", "catch_up": "6h"}


def journal_path(host):
    return host.run("ls /var/lib/cronlock/*/*.journal").stdout.strip()


def spans_on(host):
    return journal.parse(host.path(journal_path(host)).read_bytes()).spans


def test_a_journal_notes_each_schedule_that_the_job_has_had(host, modules, dry):
    modules.cron_guarded(**BILLING, timezone="UTC")
    [first] = spans_on(host)
    assert (first.schedule, first.zone, first.catch_up) == ("30 2 * * *", "UTC", 6 * 3600)
    assert host.run(["stat", "-c", "%U %a", journal_path(host)]).stdout == "alice 600\n"
    assert not modules.cron_guarded(**BILLING, timezone="UTC")["changed"]
    modules.cron_guarded_control(name="billing", action="pause")
    modules.cron_guarded(**{**BILLING, "job": "bill more"}, timezone="UTC", retries=2)
    assert spans_on(host) == (first,)

    before = snapshot(host)
    assert dry.cron_guarded(**BILLING, timezone="Asia/Tokyo")["changed"]
    assert snapshot(host) == before
    modules.cron_guarded(**BILLING, timezone="Asia/Tokyo")
    assert [span.zone for span in spans_on(host)] == ["UTC", "Asia/Tokyo"]


@pytest.mark.parametrize("now", [1_800_000_000.0004, 1_800_000_000.0006])
def test_an_edit_that_is_noted_before_and_after_its_table_is_written_adds_one_span(now):
    paper = PaperHost()
    [old], [new] = (paper.apply(**BILLING, timezone=zone).rows for zone in ("UTC", "Asia/Tokyo"))
    edit = JournalChange(new, new.managed_job, is_off=False, earlier=old, now=now)
    noted = edit.changed(journal.Journal(spans=(span_of(old.managed_job, now - 60),)))
    assert len(noted.spans) == 2 and edit.changed(noted) == noted


def test_a_job_that_comes_back_does_not_catch_up_the_time_that_it_was_away(host):
    noon = (int(time.time()) // DAY + 2) * DAY + 12 * HOUR
    modules_at(host, noon).cron_guarded(**BILLING)
    for day, away in enumerate(({"disabled": True}, {"state": "absent"})):
        evening = modules_at(host, noon + day * DAY + 6 * HOUR)
        assert [evening.cron_guarded(**BILLING, **away)["changed"] for _ in range(2)] == [True, False]
        morning = noon + day * DAY + 15 * HOUR
        [entry] = modules_at(host, morning).cron_guarded(**BILLING)["jobs"]
        assert launch(host, entry, env=clock_at(morning + 300)).stdout == ""
    [job] = modules_at(host, morning + 600).cron_guarded_info(ticks=5)["jobs"]
    assert (job["state"], [tick["outcome"] for tick in job["ticks"]]) == ("never_run", ["paused", "paused"])


def test_a_link_in_a_journals_place_is_not_written_through(host, modules):
    modules.cron_guarded(**BILLING)
    host.write("/etc/precious", "kept")
    host.run(["ln", "-sf", "/etc/precious", journal_path(host)], "alice")
    [warning] = modules.cron_guarded(**BILLING)["warnings"]
    assert "job 'billing': its journal" in warning and host.read("/etc/precious") == "kept"


def test_the_adopted_lines_of_one_command_share_a_journal(host, modules):
    set_crontab(host, "0 1 * * * report\n0 2 * * * report\n")
    modules.cron_guarded_adopt()
    assert [span.schedule for span in spans_on(host)] == ["0 1 * * *"]
    assert not modules.cron_guarded_adopt()["changed"]
    modules.cron_guarded_adopt(state="absent")
    assert spans_on(host)[-1].is_off
