"""What the audit makes of the inventory's lists, and of a job that is paused on some hosts only."""

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._model.problems import Refusal
from ansible_collections.ops.cronlock.plugins.plugin_utils._audit import report
from ansible_collections.ops.cronlock.plugins.plugin_utils._audit.hosts import read_answers
from ansible_collections.ops.cronlock.plugins.plugin_utils._audit.inventory import listing_of

from support.answers import LINE, MAILER, NOW, answer, audit_of

SOLO = {**MAILER, "guard": "solo", "redis": ""}
LISTED = {"cronlock_jobs": [{"name": "mailer"}]}
PAUSED = {"enabled": False, "paused": True, "state": "paused", "pauses": [{"reason": "deploy", "since": None}]}


def findings(variables, **results):
    listing = listing_of(variables, lambda value: value)
    audit = report.build(read_answers(results), NOW, 5, dict.fromkeys(results, listing) if listing else {})
    return [(problem.kind, *problem.hosts) for problem in audit.problems]


@pytest.mark.parametrize(
    ("variables", "jobs", "kind"),
    [
        (LISTED, [SOLO], None),
        (LISTED, [{**SOLO, "job_set": "of a play"}], None),
        (LISTED, [], "not_applied"),
        (LISTED, [{**LINE, "name": "mailer"}], "not_applied"),
        ({}, [SOLO], None),
        ({"cronlock_jobs": []}, [SOLO], "unlisted"),
        ({"cronlock_jobs": None}, [{**SOLO, "kind": "adopted", "job_set": ""}], None),
        ({"cronlock_jobs": [], "cronlock_job_set": "app"}, [SOLO], None),
        ({"cronlock_jobs": [{"name": "mailer", "state": "absent"}]}, [SOLO], "unlisted"),
        ({**LISTED, "cronlock_job_defaults": {"state": "absent"}}, [], None),
        ({**LISTED, "cronlock_state": "absent"}, [], None),
        ({**LISTED, "cronlock_state": "unguarded"}, [{**LINE, "name": "mailer"}], None),
        ({"cronlock_jobs_web": [{"name": "mailer"}]}, [], None),
        ({"cronlock_jobs_web": [{"name": "mailer"}], "cronlock_merge_jobs": "yes"}, [], "not_applied"),
        ({"cronlock_jobs": [{"name": "mailer", "cron_file": "app"}]}, [], "not_applied"),
        ({"cronlock_jobs": [{"name": "mailer", "cron_file": "/srv/app/crontab"}]}, [], None),
    ],
)
def test_a_host_is_compared_with_what_the_role_would_leave_on_it(variables, jobs, kind):
    assert findings(variables, a=answer(*jobs)) == ([(kind, "a")] if kind else [])


@pytest.mark.parametrize("jobs", ["mailer", {"name": "mailer"}, ["mailer"]])
def test_what_is_no_list_of_jobs_is_not_taken_for_an_empty_one(jobs):
    with pytest.raises(Refusal, match="cronlock_jobs is not a list of jobs"):
        listing_of({"cronlock_jobs": jobs}, lambda value: value)


def test_a_job_is_not_called_missing_where_a_table_could_not_be_read():
    blind = {**answer(), "problems": [{"kind": "unreadable", "severity": "warning", "message": "that takes root"}]}
    assert findings(LISTED, a=blind) == [("unknown", "a"), ("unreadable", "a")]


def test_a_fleet_job_that_its_other_hosts_lack_needs_the_role_and_not_another_host():
    assert findings(LISTED, a=answer(MAILER), b=answer()) == [("not_applied", "b")]
    assert findings(LISTED, a=answer(MAILER)) == [("single_host", "a")]


@pytest.mark.parametrize("job", [MAILER, SOLO])
def test_a_job_that_is_paused_on_some_hosts_only_is_reported_as_that(job):
    paused = answer({**job, **PAUSED})
    [problem] = audit_of(a=answer(job), b=paused, c=paused).problems
    assert problem.hosts == ("b", "c")
    assert "(deploy) only on b, c, and still runs on a: run ops.cronlock.pause" in problem.message
    [problem] = audit_of(b=paused, c=paused).problems
    assert "only" not in problem.message
