"""A task removes only its own lines, and reports any move or removal that it did not name."""

import pytest

from support.planning import PaperHost, adopt

BACKUP = {"name": "backup", "job": "dump", "minute": 5}


@pytest.mark.parametrize("change", [{}, {"minute": 6}, {"state": "absent"}])
def test_a_job_typed_between_our_marker_and_our_entry_stays(change):
    host = PaperHost()
    host.apply(**BACKUP)
    host.texts["root"] = host.texts["root"].replace("\n", "\n0 2 * * * billing\n", 1)
    host.apply(**BACKUP | change)
    assert host.texts["root"].startswith("0 2 * * * billing\n")
    assert host.texts["root"].count("backup") == (0 if "state" in change else 2)


def test_an_adopted_line_that_comes_to_follow_an_orphaned_marker_stays():
    host = PaperHost({"root": "@daily billing\n"})
    adopt(host, "root")
    adopted = host.texts["root"]
    host.texts["root"] = f"#Ansible: backup\n{adopted}"
    host.apply(name="backup", state="absent")
    assert host.texts["root"] == adopted


def test_an_identical_line_under_other_variables_stays_at_every_run():
    host = PaperHost({"root": "TENANT=a\n5 * * * * dump\nTENANT=b\n5 * * * * dump\n"})
    for _ in range(2):
        plan = host.apply(**BACKUP)
        assert host.texts["root"] == f"TENANT=a\n#Ansible: backup\n{plan.rows[0].text}\nTENANT=b\n5 * * * * dump\n"
        assert "runs the same command unguarded" in plan.warnings[0]


def test_each_of_two_jobs_takes_the_line_that_has_its_variables():
    host = PaperHost({"root": "TENANT=a\n5 * * * * dump\nTENANT=b\n5 * * * * dump\n"})
    plan = host.apply(jobs=[BACKUP | {"name": tenant, "job_env": {"TENANT": tenant}} for tenant in "ba"])
    assert [(row.name, row.environment["TENANT"]) for row in plan.rows] == [("b", "b"), ("a", "a")]
    assert len(host.table("root").rows) == 2


def test_a_repeat_that_is_removed_is_reported():
    [warning] = PaperHost({"root": "5 * * * * dump\n5 * * * * dump\n"}).apply(**BACKUP).warnings
    assert "line 2 is a second line of this job, and is removed" in warning


def test_a_line_with_input_is_not_the_same_as_one_without():
    host = PaperHost({"root": "5 * * * * dump%full\n"})
    host.apply(**BACKUP)
    assert host.texts["root"].startswith("5 * * * * dump%full\n#Ansible: backup\n")
    [warning] = PaperHost({"root": "#Ansible: backup\n5 * * * * dump%full\n"}).apply(**BACKUP).warnings
    assert "had input after a bare %" in warning


def test_two_files_may_have_one_name_and_command_at_different_hours():
    host, sync = PaperHost(), {"name": "sync", "job": "sync", "user": "root", "minute": 0}
    for _ in range(2):
        host.apply(**sync, cron_file="day", hour=12)
        host.apply(**sync, cron_file="night", hour=0)
        assert [row.schedule for table in host.tables() for row in table.rows] == ["0 12 * * *", "0 0 * * *"]


@pytest.mark.parametrize("as_list", [True, False])
def test_a_move_to_another_file_is_reported(as_list):
    host = PaperHost()
    for file in ("day", "night"):
        job = BACKUP | {"user": "root", "cron_file": file}
        plan = host.apply(jobs=[job]) if as_list else host.apply(**job)
    assert plan.warnings == ["job 'backup': it moves here from /etc/cron.d/day line 2"]
    assert list(host.texts) == ["/etc/cron.d/night"]


def test_a_removal_from_a_table_that_the_task_did_not_name_is_reported():
    host = PaperHost()
    host.apply(jobs=[BACKUP | {"user": "root", "cron_file": "day"}, {"name": "other", "job": "x", "user": "bob"}])
    warnings = host.apply(jobs=[{"name": "backup", "state": "absent"}], exclusive=True).warnings
    assert [text.partition(" (")[0] for text in warnings] == [
        "exclusive removes job 'other' from the crontab of bob",
        "job 'backup': its entry in /etc/cron.d/day line 2 is removed",
    ]


def test_two_sets_may_each_have_a_job_of_one_name_in_one_table():
    host = PaperHost()

    def apply(job_set, **options):
        return host.apply(jobs=[{"name": "tidy", "job": f"tidy {job_set}", **options}], job_set=job_set, exclusive=True)

    first = apply("app").rows[0].text
    second = apply("db")
    assert "in job_set 'app', which stays" in second.warnings[0]
    assert host.texts["root"] == f"#Ansible: tidy\n{first}\n#Ansible: tidy\n{second.rows[0].text}\n"
    assert apply("app").changes == apply("db").changes == []
    apply("db", state="absent")
    assert host.texts["root"] == f"#Ansible: tidy\n{first}\n"


def test_a_set_that_is_renamed_takes_its_unchanged_jobs_along():
    host = PaperHost()
    host.apply(jobs=[BACKUP], job_set="old")
    plan = host.apply(jobs=[BACKUP], job_set="new")
    assert len(host.table("root").rows) == 1 and "moves from job_set 'old' to 'new'" in plan.warnings[0]


@pytest.mark.parametrize(
    ("written", "typed"), [("05 * * * *", "5 * * * *"), ("@daily", "0 0 * * *"), ("0 0 * * SUN", "0 0 * * 7")]
)
def test_a_line_is_matched_by_what_its_schedule_means(written, typed):
    host = PaperHost({"root": f"{written} dump\n"})
    host.apply(name="backup", job="dump", schedule=typed)
    assert len(host.table("root").rows) == 1
