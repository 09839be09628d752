from dataclasses import replace

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._crontab.dialect import BUSYBOX, CRONIE, DEBIAN
from ansible_collections.ops.cronlock.plugins.module_utils._crontab.variables import redacted_table

from support.planning import PaperHost, adopt, problems_in


def kinds(host):
    return [(problem.severity, problem.kind) for problem in problems_in(host)]


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        ("solo -port=3000 dump | gzip > f", "half_guarded"),
        ("solo -port=3000 dump > f", "half_guarded"),
        ("flock f a && b", "half_guarded"),
        ("prepare; cronlock mail", "half_guarded"),
        ("dump > /b/$(date +%F)", "bare_percent"),
        ("date +%F", "bare_percent"),
        ("echo '50% done'", "bare_percent"),
        ("curl http://x/a%20b", "bare_percent"),
        ("solo -port=40000 dump", "ephemeral_port"),
        ("cd /srv && solo -port=3000 dump >>log 2>&1", None),
        ("solo -port=3000 'dump | gzip > f' 2>&1 | logger", None),
        ("flock -n f -c 'a && b' >/dev/null", None),
        ("logger -t cronlock done | cat", None),
        ("mail -s hi root%Hello,%it is time.", None),
        (r"date +\%F", None),
    ],
)
def test_a_hand_written_command(command, kind):
    assert kinds(PaperHost({"root": f"* * * * * {command}\n"})) == ([("warning", kind)] if kind else [])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0\xa01 * * * dump", "column 2 has the invisible character U+00A0: retype the line. Cron ignores the whole"),
        ("\ufeff# jobs", "column 1 has the invisible character U+FEFF: retype the line. Cron ignores the whole"),
        ("@daily solo -port=3000 dump".replace(" ", "\xa0"), "column 7 has the invisible character U+00A0"),
        ("@daily echo a\xa0b", ""),
        ("GREETING=a\xa0b", ""),
    ],
)
def test_an_invisible_character_is_named_where_it_costs_a_job(line, cause):
    problems = problems_in(PaperHost({"root": f"{line}\n"}))
    assert [cause in problem.message for problem in problems] == ([True] if cause else [])


def test_a_port_collision_names_both_jobs_even_across_users():
    host = PaperHost()
    host.entry(port=62000)
    host.texts["/etc/cron.d/old"] = "# old\n@daily alice solo -port=62000 report\n#@daily bob solo -port=62000 off\n"
    [problem] = problems_in(host)
    assert (problem.severity, problem.kind) == ("error", "port_collision")
    assert (
        "job 'backup' in the crontab of root (/var/spool/cron/crontabs/root) line 2 and /etc/cron.d/old line 2:"
        in problem.message
    )


def test_one_command_on_two_schedules_may_share_its_port():
    assert (
        kinds(PaperHost({"root": "@daily solo -port=3000 a\n@reboot sleep 30; solo -port=3000 a >/dev/null\n"})) == []
    )


@pytest.mark.parametrize(("minute", "expected"), [(0, [("warning", "shared_ticks")]), (30, [])])
def test_jobs_that_share_a_key_must_not_be_due_together(minute, expected):
    host = PaperHost()
    jobs = [{"name": "a", "job": "a", "minute": 0}, {"name": "b", "job": "b", "minute": minute}]
    host.apply(jobs=jobs, guard="cronlock", key="db")
    assert kinds(host) == expected


@pytest.mark.parametrize("other", ["solo -port=3000 dump", "flock -n /run/l dump", "cronlock dump"])
def test_one_command_under_two_locks(other):
    host = PaperHost({"root": f"@daily {other}\n"})
    host.entry()
    assert kinds(host) == [("warning", "two_locks")]


def test_a_copied_fleet_entry_is_a_key_collision():
    host = PaperHost()
    host.entry(guard="cronlock")
    host.texts["alice"] = host.texts["root"]
    assert kinds(host) == [("error", "key_collision")]


@pytest.mark.parametrize(
    "bad", ["61 * * * * root x", "* * * * * ghost x", "MAILTO=", "export A=b", 'A="b" # c', "\r", "@Daily root x"]
)
def test_a_bad_line_is_an_error_where_it_costs_us_the_file(bad):
    for dialect, expected in (
        (None, [("error", "file_ignored"), ("warning", "bad_line")]),
        (CRONIE, [("warning", "bad_line")]),
    ):
        host = PaperHost({"/etc/cron.d/f": f"{bad}\n"}, *filter(None, [dialect]))
        host.entry(cron_file="f", user="root")
        assert kinds(host) == ([] if (bad, dialect) == ("MAILTO=", CRONIE) else expected)


def test_a_line_that_never_fires_costs_only_itself():
    host = PaperHost({"root": "0 0 * * sat-sun x\n0 0 31 2 * y\n"})
    host.entry()
    assert kinds(host) == [("warning", "bad_line")] * 2


def test_our_entry_saved_with_crlf_is_an_error_that_the_task_repairs():
    host = PaperHost()
    port = host.entry(port=63000).port
    host.texts["root"] = host.texts["root"].replace("\n", "\r\n")
    assert kinds(host) == [("error", "bad_line")]
    assert (host.entry().port, kinds(host)) == (port, [])


@pytest.mark.parametrize(
    "line",
    [
        "CRONLOCK_AUTH = hunter2 more",
        "#API_TOKEN='hunter2'",
        "@daily PGPASSWORD=hunter2 dump",
        "@daily dump --password='a hunter2'",
        r"@daily solo $SHELL -c 'PGPASSWORD='\''a hunter2'\'' dump'",
        "@daily solo -was='DB_SECRET=hunter2 solo' x",
        "@daily mysqldump -u root -phunter2 app",
        "@daily curl -s -u me:hunter2 example.org",
        "@daily redis-cli -a hunter2 save",
        "@daily tool --password 'a hunter2'",
        "@daily wget example.org/cron.php?cron_key=hunter2",
        "@daily curl https://me:hunter2@example.org/",
    ],
)
def test_what_looks_like_a_password_is_hidden(line):
    assert "hunter2" not in redacted_table(line) and "********" in redacted_table(line)


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [("0 0 * * mon~fri", []), ("-~ 0 * * *", []), ("-@reboot", []), ("0 0 * * sat-sun", [("warning", "bad_line")])],
)
def test_what_some_cronie_runs_is_no_error(schedule, expected):
    line = f"{schedule} /usr/local/bin/solo -port=62000 -name=a -adopted -silent $SHELL -c 'x'\n"
    assert kinds(PaperHost({"root": line}, CRONIE)) == expected


def test_an_entry_whose_command_starts_with_cronies_option_is_an_error():
    line = "@daily /usr/local/bin/solo -port=62000 -name=a -set=default -silent $SHELL -c '-n dump'\n"
    assert kinds(PaperHost({"root": line}, CRONIE)) == [("error", "bad_line")]


@pytest.mark.parametrize(("minutes", "expected"), [(5, []), (6, [("error", "wrong_ticks")])])
def test_a_random_delay_must_fit_between_a_fleet_jobs_ticks(minutes, expected):
    for host in (
        PaperHost({"root": f"RANDOM_DELAY={minutes}\n"}, CRONIE),
        PaperHost(dialect=replace(CRONIE, random_delay=str(minutes))),
    ):
        plan = host.apply(name="a", job="x", schedule="0,5 * * * *", guard="cronlock")
        assert kinds(host) == expected and len(plan.warnings) == len(expected)
    line = PaperHost({"root": f"RANDOM_DELAY={minutes}\n0,5 * * * * x\n"}, CRONIE)
    assert len(adopt(line, "root", guard="cronlock").skipped) == len(expected)


@pytest.mark.parametrize(
    ("text", "dialect", "is_alarm"),
    [
        ("CRON_TZ=Asia/Tokyo\n0 9 * * * x\n", DEBIAN, True),
        ('CRON_TZ = "Asia/Tokyo"\n@daily x\n', BUSYBOX, True),
        ("CRON_TZ=Asia/Tokyo\n0 9 * * * x\n", CRONIE, False),
        ("0 9 * * * x\nCRON_TZ=Asia/Tokyo\n#0 9 * * * y\n@reboot z\n*/5 * * * * w\n", DEBIAN, False),
        ('#CRON_TZ=Asia/Tokyo\nCRON_TZ=""\n0 9 * * * x\n', DEBIAN, False),
    ],
)
def test_a_cron_tz_is_a_warning_where_it_fails_to_move_a_job(text, dialect, is_alarm):
    assert kinds(PaperHost({"root": text}, dialect)) == [("warning", "zone_ignored")] * is_alarm


def test_a_job_with_its_own_timezone_needs_no_cron_tz():
    host = PaperHost({"root": "CRON_TZ=Asia/Tokyo\n"})
    host.entry(hour=9, minute=0, timezone="Asia/Tokyo")
    assert kinds(host) == []


@pytest.mark.parametrize(
    "other",
    ["solo -lock=6000 b", "solo --lock=6000 -silent b", "solo -port=6001 -lock-group=db -group-port=6000 b"],
)
def test_a_shared_port_is_found_by_any_of_its_flags(other):
    host = PaperHost({"root": f"@daily solo -port=6000 a\n@daily {other}\n"})
    assert [problem.kind for problem in problems_in(host)] == ["port_collision"]


def test_a_table_that_makes_every_launch_a_run_by_hand_is_an_error():
    host = PaperHost({"root": "CRONLOCK_NOW=yes\n"})
    host.apply(name="bill", job="bill", schedule="0 0 29 2 *", timezone="UTC")
    assert [(problem.severity, problem.kind) for problem in problems_in(host)] == [("error", "wrong_ticks")]
