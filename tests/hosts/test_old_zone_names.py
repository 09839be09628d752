"""Old names of zones on Debian 13, which has them only in tzdata-legacy."""

import pytest

from lab.waiting import wait_for
from support.modules import crontab, set_crontab

pytestmark = [pytest.mark.hosts, pytest.mark.parametrize("system", ["cronie"])]
BILLING = {"name": "billing", "job": "echo ran >>/shared/runs", "schedule": "0 9 * * *"}


def test_a_job_with_an_old_name_runs_by_the_current_one(host, modules):
    assert not host.path("/usr/share/zoneinfo/US/Eastern").exists()
    others = [{**BILLING, "name": name, "job": "true", "timezone": name} for name in ("asia/calcutta", "UTC")]
    modules.cron_guarded(jobs=others)
    modules.cron_guarded(**BILLING, timezone="US/Eastern")
    assert all(f"-timezone={name} " in crontab(host) for name in ("America/New_York", "Asia/Kolkata", "UTC"))
    assert not modules.cron_guarded(**BILLING, timezone="US/Eastern")["changed"]
    host.start_cron(start_at="2037-01-14T13:59:57+00:00")
    wait_for(lambda: host.read("/shared/runs"), "the run at 09:00 in New York", timeout=75)


def test_an_old_name_stays_while_the_host_has_it_and_its_loss_names_both_cures(host, modules):
    host.run("cd /usr/share/zoneinfo && mkdir US && ln -s ../America/New_York US/Eastern")
    modules.cron_guarded(**BILLING, timezone="US/Eastern")
    assert "-timezone=US/Eastern " in crontab(host)
    host.run("rm -r /usr/share/zoneinfo/US")
    [problem] = modules.problems()
    assert "set timezone to its current name, America/New_York, or install tzdata-legacy" in problem["message"]


def test_an_unknown_cron_tz_is_refused_with_its_own_cure(host, modules):
    modules.cronlock_config(settings={"host": "localhost"})
    cures = {
        "US/Eastern": "to its current name, America/New_York, or install tzdata-legacy",
        "us/eastern": "to America/New_York",
        "Mars/Olympus": "or install tzdata",
    }
    for zone, cure in cures.items():
        set_crontab(host, f"CRON_TZ={zone}\n")
        refusal = modules.refusal("cron_guarded", **BILLING, guard="cronlock")
        assert "CRON_TZ" in refusal and refusal.endswith(cure)
