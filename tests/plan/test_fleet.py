"""The audit's comparisons of hosts."""

import pytest
from ansible_collections.ops.cronlock.plugins.plugin_utils._audit import page, report
from ansible_collections.ops.cronlock.plugins.plugin_utils._audit.timeline import Cell, Peak, StartTimes

from support.answers import LINE, MAILER, NOW, RAN, answer, audit_of


def findings(**results):
    return [(problem.severity, problem.kind, list(problem.hosts)) for problem in audit_of(**results).problems]


@pytest.mark.parametrize(
    ("odd", "kind"),
    [
        ({**MAILER, "key": "other"}, "key_differs"),
        ({**MAILER, "name": "", "kind": "hand_written", "key": "9a31"}, "key_differs"),
        ({**MAILER, "redis_server": "id2"}, "redis_differs"),
        ({**MAILER, "redis": "db:6379, db 1, prefix cronlock."}, "redis_differs"),
        ({**MAILER, "schedule": "0 9 * * *"}, "schedule_differs"),
        ({**MAILER, "timezone": "Europe/London", "utc_offsets": [0, 3600]}, "timezone_differs"),
        ({**MAILER, "command": "mail -v"}, "command_differs"),
        ({**MAILER, "variables": {"APP_ENV": "staging"}}, "variables_differs"),
        ({**MAILER, "chdir": "/srv"}, "chdir_differs"),
        ({**MAILER, "catch_up": 3600.0}, "catch_up_differs"),
        ({**MAILER, "rerun_if_lost": True}, "rerun_if_lost_differs"),
        ({**MAILER, "retries": 2}, "retries_differs"),
        ({**MAILER, "retry_delay": 0.5}, "retry_delay_differs"),
        ({**MAILER, "lock_group": "db"}, "lock_group_differs"),
        ({**MAILER, "after": ["dump"]}, "after_differs"),
        ({**MAILER, "release_on_exit": True}, "release_on_exit_differs"),
        ({**MAILER, "redis_server": "", "redis_error": "no answer"}, "redis_down"),
        (LINE, "unguarded_somewhere"),
        ({**LINE, "name": "mailer", "command": "older"}, "unguarded_somewhere"),
        ({**MAILER, "guard": "solo", "redis": ""}, "unguarded_somewhere"),
    ],
)
def test_the_odd_host_is_found(odd, kind):
    assert findings(a=answer(MAILER), b=answer(odd), c=answer(MAILER)) == [("error", kind, ["b"])]


def test_other_words_for_the_same_thing_are_no_difference():
    alias = {**MAILER, "schedule": "@daily", "timezone": "Etc/UTC", "redis": "10.0.0.1:6379, db 0, prefix cronlock."}
    assert findings(a=answer({**MAILER, "schedule": "0 0 * * *"}), b=answer(alias)) == []
    assert findings(a=answer(MAILER), b=answer({**MAILER, "schedule": "00 08 * * *", "retry_delay": 30.0})) == []


@pytest.mark.parametrize("state", ["missed", "lost"])
def test_a_run_that_a_fleet_job_owes_is_one_error_however_each_host_words_it(state):
    hosts = {host: answer({**MAILER, "state": state, "state_reason": f"as {host} sees it"}) for host in "ab"}
    assert findings(**hosts) == [("error", state, ["a", "b"])]
    solo = {**MAILER, "guard": "solo", "redis": "", "state": state, "state_reason": "cron slept"}
    audit = audit_of(a=answer(solo))
    assert [problem.message for problem in audit.problems] == [f"job 'mailer' is {state}: cron slept"]
    assert f'<span class="badge {state}">' in page.render(audit)


def test_two_jobs_that_share_a_key_or_a_command_stay_two():
    second = {**MAILER, "name": "digest", "schedule": "0 9 * * *"}
    assert findings(a=answer(MAILER, second), b=answer(MAILER, second), c=answer(second)) == []


def test_a_single_host_and_an_unreachable_one():
    assert findings(a=answer(MAILER), b=answer({**MAILER, "enabled": False}), c={"msg": "no route"}) == [
        ("error", "unreachable", ["c"]),
        ("warning", "single_host", ["a"]),
    ]


def test_skew_is_told_from_a_slow_connection_and_from_the_controllers_own():
    assert findings(a=answer(), b=answer(offset=-45), c=answer(offset=9, slack=10)) == [
        ("warning", "clock_skew", ["b"])
    ]
    assert findings(a=answer(offset=60), b=answer(offset=60), c=answer(offset=60)) == []
    assert findings(a=answer(MAILER), b=answer(MAILER, offset=400)) == [("error", "clock_skew", ["b"])]


def test_the_timeline_follows_each_hosts_zone():
    tokyo = {**LINE, "utc_offsets": [9 * 3600] * 2}
    hosts = audit_of(a=answer(LINE, LINE), b=answer(tokyo, {**LINE, "enabled": False})).hosts
    timeline = StartTimes(hosts, NOW + 59)
    assert [cell for cell in timeline.total_cells() if cell.starts] == [Cell("23:00", 1), Cell("08:00", 2)]


def test_minutes_that_start_the_same_jobs_are_one_peak():
    twice_a_day = {**LINE, "schedule": "7 6,18 * * *"}
    hosts = audit_of(a=answer(twice_a_day, {**twice_a_day, "command": "dump"}), b=answer(twice_a_day, LINE)).hosts
    assert StartTimes(hosts, NOW).peaks() == [Peak(("mail", "dump"), 3, most_on_one_host=2, times=["18:07", "06:07"])]


def test_a_fleet_job_gathers_its_copies_by_name_key_and_command():
    nameless = {**MAILER, "name": "", "kind": "hand_written"}
    [job] = audit_of(
        a=answer({**nameless, "key": "9a31"}),
        b=answer(MAILER),
        c=answer({**MAILER, "key": "other", "command": "mail -v"}),
        d=answer({**nameless, "key": "other", "command": "mail -q"}),
        e=answer({**LINE, "name": "mailer"}),
    ).fleet_jobs
    assert (job.label, job.hosts) == ("mailer", ["a", "b", "c", "d"])
    assert [line.host for line in job.outside_lock] == ["e"]


def test_in_a_tie_both_sides_are_named():
    [problem] = audit_of(a=answer(MAILER), b=answer({**MAILER, "key": "other"})).problems
    assert problem.hosts == ("a", "b")
    assert problem.message == "fleet job 'mailer' differs in key, so each key runs it once: 'mailer' on a; 'other' on b"


@pytest.mark.parametrize(
    ("changes", "state"),
    [
        ({}, "not run yet"),
        *(({"state": state}, state) for state in ("ok", "failing", "running", "waiting", "stuck", "missed", "lost")),
        *(({"state": state}, state) for state in ("unknown", "disabled", "paused")),
    ],
)
def test_the_json_has_each_jobs_state_and_all_that_its_host_said(changes, state):
    job = {**MAILER, **changes, "unheard_of": [1]}
    result = answer(job, LINE)
    result["host"]["unheard_of"] = 2
    assert report.as_json(audit_of(a=result))["hosts"] == {
        "a": {**result["host"], "jobs": [{**job, "state": state}], "unguarded": [{**LINE, "state": "unguarded"}]}
    }


def test_a_job_whose_lock_could_not_be_looked_at_is_not_ok():
    blind = {**MAILER, "redis": "", "redis_error": "its config file exits", "last_run": RAN, "state": "unknown"}
    assert findings(a=answer(MAILER), b=answer(blind)) == [("warning", "unknown", ["b"])]
    assert audit_of(b=answer(blind)).hosts[0].guarded[0].state.value == "unknown"


def test_a_host_that_was_not_verified_is_not_clean():
    unverified = answer()
    del unverified["problems"]
    assert findings(a=answer(), b=unverified) == [("warning", "unverified", ["b"])]
