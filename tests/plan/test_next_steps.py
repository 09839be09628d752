"""What the audit says could be done next: lines to adopt, and commands that could be fleet jobs."""

import pytest
from ansible_collections.ops.cronlock.plugins.plugin_utils._audit import page, report, summary

from support.answers import LINE, MAILER, answer, audit_of

OWN = {**LINE, "command": "/srv/report", "packaged": False, "adoption": {"taken": True, "reason": ""}}
FLOCKED = {**OWN, "command": "flock /l sync", "adoption": {"taken": False, "reason": "it already uses flock"}}
PACKAGED = {**OWN, "command": "certbot", "packaged": True, "adoption": {"taken": False, "reason": "a package's"}}
SOLO = {**MAILER, **OWN, "guard": "solo", "port": 64001, "redis": "", "adoption": None}


def candidates(**results):
    return [(each["command"], each["hosts"]) for each in report.as_json(audit_of(**results))["candidates"]]


def test_a_command_on_several_hosts_is_a_candidate_whatever_its_schedule_or_local_guard():
    found = candidates(a=answer(OWN, FLOCKED), b=answer({**OWN, "schedule": "@daily"}), c=answer(SOLO))
    assert found == [("/srv/report", ["a", "b", "c"])]


@pytest.mark.parametrize(
    "line",
    [
        PACKAGED,
        {**OWN, "packaged": None},
        {**OWN, "schedule": "@reboot"},
        {**OWN, "enabled": False},
        {**MAILER, "packaged": False, "adoption": None},
    ],
)
def test_what_is_not_for_a_fleet_job_is_no_candidate(line):
    assert candidates(a=answer(line), b=answer(line)) == []


def test_one_hosts_repeats_other_users_and_a_fleet_jobs_strays_are_no_candidates():
    assert candidates(a=answer(OWN, {**OWN, "line": 2}), b=answer({**OWN, "user": "bob"})) == []
    stray = {**OWN, "command": MAILER["command"]}
    assert candidates(a=answer(stray), b=answer(stray), c=answer(MAILER)) == []


def test_next_steps_end_the_summary_and_are_no_alarm():
    other = {**PACKAGED, "command": "e2scrub"}
    audit = audit_of(a=answer(PACKAGED, other, OWN, FLOCKED), b=answer(PACKAGED, OWN))
    lines = summary.render(audit).split("\n")
    assert lines[0] == "No problems found"
    assert lines[-6:] == [
        "Adoption would take 2 lines and leave 4.",
        "  leaves flock /l sync: it already uses flock",
        "  leaves 3 lines: a package's",
        "",
        "1 command runs on several hosts, each on its own. Where one run would do, use guard: cronlock.",
        "  [a, b] /srv/report",
    ]
    section = page.render(audit).partition("Next steps")[2].partition('id="jobs"')[0]
    order = ["take 2 lines", "already uses flock", "flock /l sync", "certbot", "taken", "/srv/report", "1 command runs"]
    assert sorted(order, key=section.index) == order


def test_a_report_with_nothing_to_suggest_has_no_such_section():
    audit = audit_of(a=answer(LINE), b=answer(LINE))
    assert "Next steps" not in page.render(audit) and "Adoption" not in summary.render(audit)


def test_commands_and_reasons_stay_text():
    hostile = "<img src=x>\x1b[2J"
    line = {**OWN, "command": hostile, "adoption": {"taken": False, "reason": hostile}}
    audit = audit_of(a=answer(line), b=answer(line))
    assert "<img" not in page.render(audit) and "\x1b" not in page.render(audit) + summary.render(audit)
