"""Time zones, catch-up, retries and groups: from YAML to entries, and what verification says of those."""

import re

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._crontab.dialect import BUSYBOX, CRONIE
from ansible_collections.ops.cronlock.plugins.module_utils._model.problems import Refusal

from support.planning import PaperHost, problems_in

BILLING = {"name": "billing", "job": "bill", "schedule": "32 2 * * *"}


def line_of(**options):
    return PaperHost().apply(**{**BILLING, **options}).rows[0].text


def entries_of(host, **options):
    return {row.name: row.managed_job for row in host.apply(**options).rows}


def errors_in(host):
    return [problem.kind for problem in problems_in(host) if problem.severity == "error"]


def member(name, **options):
    return {"name": name, "job": name, "lock_group": "db", **options}


@pytest.mark.parametrize("guard", ["solo", "cronlock"])
def test_a_gated_line_launches_often_and_keeps_the_jobs_own_schedule(guard):
    host = PaperHost({"root": "CRON_TZ=Asia/Tokyo\n"}, CRONIE)
    [row] = host.apply(**BILLING, guard=guard, timezone="Europe/Berlin").rows
    assert (row.launch_times, row.schedule, row.zone) == ("2-59/15 * * * *", "32 2 * * *", "Europe/Berlin")
    assert "-zone" not in row.text and problems_in(host) == []
    [row] = host.apply(**BILLING, guard=guard, catch_up="6h").rows
    assert (row.launch_times, row.zone) == ("2-59/5 * * * *", "Asia/Tokyo")
    assert host.apply(**BILLING, guard=guard, catch_up="6h").changes == []


@pytest.mark.parametrize("off", [False, 0, "0", "", "False"])
def test_options_that_are_off_leave_no_trace(off):
    assert line_of(timezone=off, catch_up=off, retries=off, lock_group=off, retry_delay="5m") == line_of()


@pytest.mark.parametrize(
    ("option", "clean", "typed"),
    [
        ("timezone", "America/New_York", ["america/new_york", "\tAMERICA/NEW_YORK\r\n", "America/New York"]),
        ("catch_up", 5400, ["5400", 5400.0, "90m", "1H30M", "1h 30m", "1h\t30m\r\n", "1.5h"]),
        ("timeout", 90, ["90s", "1m30s"]),
        ("lease", 120, ["2m", " 2M "]),
        ("retries", 2, ["2", 2.0, " 2\t"]),
        ("lock_group", "db", ["DB", "\tdb\r\n"]),
        ("lock_group", "7", [7]),
    ],
)
def test_values_as_people_type_them_give_the_same_line(option, clean, typed):
    assert {line_of(guard="cronlock", **{option: value}) for value in typed} == {
        line_of(guard="cronlock", **{option: clean})
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"timezone": "America/New_Yrok"}, "'America/New_Yrok' is not a zone.*did you mean America/New_York"),
        ({"timezone": "tokyo"}, "did you mean Asia/Tokyo"),
        ({"timezone": "UTC+2"}, "'UTC\\+2' is not a zone.*such as America/New_York"),
        ({"timezone": "../../etc/passwd"}, "is not a zone"),
        ({"catch_up": "soon"}, "catch_up 'soon' is not valid: give .* such as 90, 30m"),
        ({"catch_up": True}, "catch_up .* is not valid"),
        ({"schedule": "@reboot", "timezone": "UTC"}, "timezone 'UTC' needs a time of day.*remove timezone"),
        ({"schedule": "@Reboot", "catch_up": "1h"}, "catch_up '1h' needs a time of day"),
        ({"rerun_if_lost": True}, "rerun_if_lost: true needs catch_up"),
        ({"release_on_exit": True, "lock_children": True}, "release_on_exit.*lock_children.*remove one"),
    ],
)
def test_bad_input_is_refused_with_the_job_the_value_and_the_fix(options, message):
    with pytest.raises(Refusal, match=f"job 'billing': .*{message}"):
        PaperHost().apply(jobs=[{**BILLING, **options}])


def test_doubtful_input_draws_a_warning():
    [zone, window] = PaperHost().apply(**BILLING, job_env={"CRON_TZ": "UTC"}, catch_up=299).warnings
    assert "set timezone" in zone and "give 5m or more" in window
    assert PaperHost().apply(**BILLING, catch_up=300).warnings == []


@pytest.mark.parametrize("option", [{"catch_up": "1h"}, {"timezone": "UTC"}, {"retries": 1}, {"lock_group": "db"}])
def test_an_automatic_timeout_stays_automatic_for_a_job_that_may_start_late(option):
    assert PaperHost().entry(minute="*/5", timeout="auto", **option).timeout == "auto"


def test_a_job_that_reruns_has_a_short_lease_unless_it_asks_for_another():
    options = {**BILLING, "guard": "cronlock", "catch_up": "6h", "rerun_if_lost": True}
    assert (PaperHost().entry(**options).lease, PaperHost().entry(**options, lease="5m").lease) == (60, 300)


def test_busybox_never_reads_a_gated_schedule():
    host = PaperHost(dialect=BUSYBOX)
    assert host.entry(schedule="0 0 1 * 7", timezone="UTC").schedule == "0 0 1 * 7"
    assert problems_in(host) == []


def test_defaults_give_way_where_they_cannot_apply():
    jobs = entries_of(
        PaperHost(),
        retries=1,
        minute="5",
        job_defaults={
            "schedule": "@daily",
            "timezone": "utc",
            "catch_up": "1h",
            "rerun_if_lost": "yes",
            "lease": 99,
            "retries": 2,
            "lock_children": True,
            "timeout": "auto",
        },
        jobs=[
            {"name": "plain", "job": "a"},
            {"name": "boot", "job": "b", "special_time": "reboot"},
            {"name": "own", "job": "c", "guard": "cronlock", "catch_up": False, "release_on_exit": True, "retries": 3},
        ],
    )
    plain, boot, own = jobs.values()
    assert (plain.schedule, plain.timezone, plain.rerun_if_lost, plain.retries) == ("@daily", "UTC", True, 2)
    assert (boot.is_gated, boot.rerun_if_lost, boot.timeout, boot.lock_children) == (False, False, 0, True)
    assert (own.lease, own.rerun_if_lost, own.lock_children, own.retries) == (99, False, False, 3)
    with pytest.raises(Refusal, match=r"job_defaults: 'time_zone' is not an option.*did you mean timezone"):
        PaperHost().apply(jobs=[], job_defaults={"time_zone": "UTC"})


def test_a_group_keeps_one_port_across_users_tables_and_tasks():
    host = PaperHost()
    dump = host.entry(**member("dump"))
    vacuum = host.entry(**member("vacuum", user="alice", cron_file="db", job_set="other", port_range="63000-63001"))
    host.apply(name="dump", state="absent")
    plan = host.apply(**member("vacuum", user="alice", cron_file="db", job_set="other", minute="5"))
    assert dump.group_port == vacuum.group_port == plan.rows[0].managed_job.group_port
    assert len({0, dump.port, vacuum.port, dump.group_port}) == 4 and problems_in(host) == []


def test_a_groups_port_is_never_a_jobs_or_a_busy_one():
    host = PaperHost(busy=[62000])
    dump = host.entry(**member("dump", port_range="62000-62002"))
    assert {dump.port, dump.group_port} == {62001, 62002}
    with pytest.raises(Refusal, match="is full"):
        host.entry(port_range="62000-62002")
    with pytest.raises(Refusal, match=f"port {dump.group_port} is taken by lock_group 'db'"):
        host.entry(port=dump.group_port)


def test_verification_names_a_line_that_has_a_groups_port():
    host = PaperHost()
    port = host.entry(**member("dump")).group_port
    host.texts["bob"] = f"@daily solo -port={port} report\n"
    [problem] = problems_in(host)
    assert problem.kind == "port_collision" and "by lock_group 'db' and by" in problem.message
    assert "bob" in problem.message


def test_a_change_of_group_or_gate_leaves_the_jobs_own_lock_alone():
    host = PaperHost()
    port = host.entry(**member("dump")).port
    plan = host.apply(**member("dump", lock_group="disk", catch_up="1h"))
    assert (plan.relocked, plan.rows[0].managed_job.port) == ([], port)


def test_a_group_has_one_kind_of_guard():
    host = PaperHost()
    with pytest.raises(Refusal, match="job 'b': lock_group 'db' is also that of job 'a'"):
        host.apply(jobs=[member("a"), member("b", guard="cronlock")])
    host.apply(jobs=[member("a"), member("b")])
    with pytest.raises(Refusal, match=r"job 'c': .* job 'a' in .*give both one guard"):
        host.apply(**member("c", guard="cronlock", job_set="other"))
    jobs = entries_of(host, guard="cronlock", jobs=[member("a"), member("b")])
    assert [job.group_port for job in jobs.values()] == [0, 0]


@pytest.mark.parametrize(
    ("pattern", "edit", "count", "kind"),
    [
        (r"-group-port=\d+", "-group-port=63999", 1, "split_group"),
        (r"-group-port=\d+", "-group-port=62001", 0, "port_collision"),
        (r"2-59/15 \*", "32 2", 1, "wrong_ticks"),
        (r" -schedule='[^']*'", "", 1, "wrong_ticks"),
    ],
)
def test_verification_fails_an_edit_by_hand_and_the_task_repairs_it(pattern, edit, count, kind):
    host = PaperHost()
    task = {"jobs": [member("a", port=62001), member("b")], "schedule": "32 2 * * *", "timezone": "UTC"}
    host.apply(**task)
    host.texts["root"] = re.sub(pattern, edit, host.texts["root"], count=count)
    assert errors_in(host) == [kind]
    host.apply(**task)
    assert errors_in(host) == []


@pytest.mark.parametrize(("minutes", "errors"), [(5, []), (6, ["wrong_ticks"])])
def test_a_random_delay_is_judged_by_the_launches(minutes, errors):
    host = PaperHost({"root": f"RANDOM_DELAY={minutes}\n"}, CRONIE)
    host.apply(**BILLING, catch_up="6h")
    assert errors_in(host) == errors


@pytest.mark.parametrize("before", [{"rerun_if_lost": True}, {}])
def test_after_edits_a_line_is_still_launched_while_a_tick_of_its_old_schedule_can_wait(before):
    host = PaperHost()
    billing = {"name": "billing", "job": "bill", "catch_up": "2h"}
    host.apply(**billing, **before, schedule="0 2 * * *")
    for schedule, hours in [("0 12 * * *", "2-5,12-15"), ("0 14 * * *", "2-5,12-17")]:
        [row] = host.apply(**billing, rerun_if_lost=True, schedule=schedule).rows
        assert row.launch_times == f"* {hours} * * *" and problems_in(host) == []
    assert host.apply(**billing, rerun_if_lost=True, schedule="0 14 * * *").changes == []


def test_a_month_end_takes_h_and_catch_up():
    [row] = PaperHost().apply(name="close", job="x", schedule="H H(1-4) LW * *", catch_up="6h").rows
    minute, hour, *dates = row.schedule.split()
    assert dates == ["lw", "*", "*"] and 1 <= int(hour) <= 4
    assert row.launch_times == f"{int(minute) % 5}-59/5 * * * *"
