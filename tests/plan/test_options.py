"""Input as people type it, and input that must be refused."""

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._crontab.dialect import BUSYBOX, CRONIE
from ansible_collections.ops.cronlock.plugins.module_utils._model.problems import Refusal

from support.planning import PaperHost, problems_in


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"minute": 61}, ["minute '61'", "0 to 59"]),
        ({"hour": "24"}, ["hour '24'", "0 to 23"]),
        ({"weekday": "sunday"}, ["'sunday'", "such as sun"]),
        ({"minute": "5/10"}, ["'5/10'", "write 5-59/10"]),
        ({"minute": "*/0"}, ["'*/0'", "step of 1 or more"]),
        ({"minute": "*/90"}, ["'*/90'", "60 or less"]),
        ({"minute": "1 2"}, ["'1 2'", "1,2,3"]),
        ({"minute": ""}, ["minute ''", "* for every minute"]),
        ({"schedule": "0 0 30 2 *"}, ["'0 0 30 2 *'", "never fires", "earlier day"]),
        ({"schedule": "0 0 * * sat-sun"}, ["'sat-sun'", "never fires", "write sat,sun"]),
        ({"schedule": "0 0 * *"}, ["'0 0 * *'", "five fields"]),
        ({"schedule": "H(5-99) * * * *"}, ["'H(5-99)'", "0 to 59"]),
        ({"schedule": "@daily", "minute": 5}, ["schedule '@daily' and minute 5", "remove one"]),
        ({"special_time": "fortnightly"}, ["'fortnightly'", "weekly"]),
        ({"special_time": "reboot", "timeout": "auto"}, ["'auto'", "number of seconds"]),
        ({"timeout": "1 month"}, ["'1 month'", "1h30m"]),
        ({"user": "nobody-here"}, ["'nobody-here'", "create the user"]),
        ({"job": "a\nb"}, [r"'a\nb'", "line break", "script"]),
        ({"job": "PGPASSWORD=pw a\nb"}, ["PGPASSWORD=******** a"]),
        ({"job": "-n dump"}, ["'-n dump'", "starts with an option", "chronic"]),
        ({"job": " "}, ["set job"]),
        ({"job": {"echo a": "b"}}, ["not text", "quotes"]),
        ({"job": "x" * 1000}, ["too long for Debian cron", "998", "script"]),
        ({"cron_file": "app.cron", "user": "root"}, ["'app.cron'", "only letters, digits"]),
        ({"cron_file": "sub/app", "user": "root"}, ["'sub/app'", "would ignore"]),
        ({"cron_file": "/etc/crontab", "user": "root"}, ["'/etc/crontab'", "/etc/cron.d"]),
        ({"cron_file": "app"}, ["'app'", "set user"]),
        ({"env": True}, ["ansible.builtin.cron"]),
        ({"port": 70000}, ["70000", "1 to 65535"]),
        ({"port": 80, "user": "alice"}, ["port 80", "root alone"]),
        ({"port_range": "9-1"}, ["'9-1'", "LOW-HIGH"]),
        ({"key": "k"}, ["key 'k'", "guard: cronlock"]),
        ({"guard": "cronlock", "port": 62000}, ["port 62000", "guard: solo"]),
        ({"guard": "flock"}, ["'flock'", "solo, cronlock"]),
        ({"chdir": "srv"}, ["'srv'", "absolute"]),
        ({"job_env": {"A B": 1}}, ["'A B'", "letters"]),
        ({"job_env": {"CRONLOCK_AUTH": "pw"}}, ["CRONLOCK_AUTH", "/etc/cronlock.conf"]),
        ({"disabled": "perhaps"}, ["'perhaps'", "true or false"]),
        ({"minutes": 5}, ["'minutes'", "did you mean minute?"]),
    ],
)
def test_a_refusal_names_the_job_the_value_and_the_fix_and_changes_nothing(options, words):
    host = PaperHost()
    with pytest.raises(Refusal) as refusal:
        host.apply(jobs=[{"name": "fine", "job": "true"}, {"name": "backup", "job": "dump", **options}])
    assert [word for word in ["job 'backup': ", *words] if word not in str(refusal.value)] == []
    assert host.texts == {}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"jobs": [{"name": "a", "job": "x"}, {"name": "a ", "job": "y"}]}, "job 'a ': its name is listed twice"),
        ({"jobs": [{"job": "x"}]}, "job number 1: it has no name"),
        ({"jobs": ["backup"]}, "job number 1: 'backup' is not a dictionary"),
        ({"name": "a\nb", "job": "x"}, "line break"),
        ({"jobs": [{}] * 10_001}, "10001 items, and the limit is 10000"),
        ({"name": "a", "job": "x", "exclusive": True}, "exclusive needs the whole list"),
    ],
)
def test_a_bad_list_is_refused(options, message):
    with pytest.raises(Refusal, match=message):
        PaperHost().apply(**options)


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ({"minute": 5, "hour": 3.0}, {"schedule": "5 3 * * *"}),
        ({"minute": [0, 30], "weekday": "MON - Fri"}, {"schedule": "0,30 * * * mon-fri"}),
        ({"schedule": " 0, 30\t3  * * *\r\n"}, {"schedule": "0,30 3 * * *"}),
        ({"schedule": "h h(0-7) * * *"}, {"minute": "H", "hour": "H(0-7)"}),
        ({"special_time": "@Daily"}, {"schedule": "@daily"}),
        ({"name": "backup\n", "job": "dump\r\n"}, {}),
        ({"job": r"date +\%F"}, {"job": "date +%F"}),
        ({"job": True}, {"job": "true"}),
        ({"port": "62001", "timeout": "50", "guard": "Solo"}, {"port": 62001, "timeout": 50}),
        ({"timeout": "AUTO"}, {"timeout": 50}),
        ({"port_range": [50000, 50001]}, {"port_range": "50000 - 50001"}),
        ({"job_env": {"B": 1, "A": True}}, {"job_env": {"A": "true", "B": "1"}}),
        ({"dom": 1, "dow": 2, "minute": 0}, {"schedule": "0 * 1 * 2"}),
    ],
)
def test_input_as_typed_means_what_clean_input_does(typed, clean):
    assert PaperHost().apply(jobs=[{"name": "backup", "job": "dump", **typed}]).rows[
        0
    ].managed_job == PaperHost().entry(**clean)


def test_an_hour_without_a_minute_is_warned_of():
    assert "no minute is set" in PaperHost().apply(name="a", job="x", hour=3).warnings[0]
    assert PaperHost().apply(name="a", job="x", hour=3, minute="*").warnings == []


def test_an_entry_has_only_the_names_of_the_secrets_in_job_env():
    host = PaperHost()
    job_env = {"PGPASSWORD": "hunter2", "DATABASE_URL": "postgres://app:hunter2@db/app", "REGION": "north", "TOKEN": ""}
    job = host.entry(job_env=job_env)
    assert (job.secret_env, job.job_env) == (("DATABASE_URL", "PGPASSWORD"), (("REGION", "north"), ("TOKEN", "")))
    assert "hunter2" not in host.texts["root"]


def test_jobs_that_differ_only_in_a_secret_are_two_jobs():
    host = PaperHost()
    host.apply(jobs=[{"name": name, "job": "bill", "job_env": {"API_KEY": name}} for name in "ab"])
    assert problems_in(host) == []


def test_the_tasks_options_are_defaults_that_give_way():
    jobs = [{"name": "a"}, {"name": "b", "schedule": "@daily", "guard": "cronlock"}, {"name": "c", "hour": 4}]
    entries = [row.managed_job for row in PaperHost().apply(jobs=jobs, job="x", user="alice", minute=5, lease=99).rows]
    assert [(entry.user, entry.schedule, entry.lease) for entry in entries] == [
        ("alice", "5 * * * *", 0),
        ("alice", "@daily", 99),
        ("alice", "5 4 * * *", 0),
    ]


@pytest.mark.parametrize(
    ("schedule", "timeout", "lease"),
    [
        ("* * * * *", 50, 60),
        ("*/5 * * * *", 290, 150),
        ("@hourly", 3590, 1800),
        ("*/7 * * * *", "auto", 120),
        ("*/5 * * * mon", "auto", 150),
        ("0 8 * * *", "auto", 3600),
    ],
)
def test_timeout_and_lease_follow_the_schedule(schedule, timeout, lease):
    assert PaperHost().entry(schedule=schedule, timeout="auto").timeout == timeout
    # A fleet job may start late, so its guard always works the timeout out.
    entry = PaperHost().entry(schedule=schedule, timeout="auto", guard="cronlock")
    assert (entry.timeout, entry.lease) == ("auto", lease)


def test_h_differs_between_hosts_for_solo_and_never_for_cronlock():
    def schedules(**options):
        return {PaperHost(name=f"web{number}").entry(**options).schedule for number in range(200)}

    assert len(schedules(schedule="H H * * *", guard="cronlock")) == 1
    assert schedules(schedule="H/15 * * * *") == {f"{first}-59/15 * * * *" for first in range(15)}
    assert schedules(schedule="0 H(0-7) * * *") == {f"0 {hour} * * *" for hour in range(8)}
    assert schedules(schedule="0 0 H * *") == {f"0 0 {day} * *" for day in range(1, 29)}


def test_hashes_are_the_same_in_every_release():
    assert (
        PaperHost().apply(name="backup", job="dump", schedule="H H * * *").rows[0].text
        == "30 0 * * * exec /usr/local/bin/solo -port=64271 -name=backup -set=default -silent $SHELL -c 'dump'"
    )
    assert PaperHost().apply(name="mailer", job="mail 50%", schedule="H 8 * * *", guard="cronlock").rows[0].text == (
        "34 8 * * * exec /usr/local/bin/cronlock --key=mailer --schedule='34 8 * * *' --name=mailer --set=default "
        r"--lease=3600 -- $SHELL -c 'mail 50'\%''"
    )


@pytest.mark.parametrize(
    "options",
    [
        {"job": "echo '#'"},
        {"weekday": 7},
        {"day": "*/2"},
        {"day": 5, "weekday": 1},
        {"special_time": "reboot"},
        {"cron_file": "app", "user": "root"},
        {"name": "backup\\"},
    ],
)
def test_what_busybox_would_get_wrong_is_refused(options):
    with pytest.raises(Refusal, match="busybox crond"):
        PaperHost(dialect=BUSYBOX).entry(**options)


def test_cronie_has_its_own_limits_and_zones():
    host = PaperHost({"/etc/cron.d/app.cron": "CRON_TZ=Asia/Tokyo\n"}, CRONIE)
    assert host.entry(job="x" * 2000, cron_file="app.cron", user="root", guard="cronlock").zone == "Asia/Tokyo"
    assert PaperHost({"root": "CRON_TZ=Asia/Tokyo\n"}).entry(guard="cronlock").zone == ""
    with pytest.raises(Refusal, match="rpmnew"):
        host.entry(cron_file="app.rpmnew", user="root")


def test_mailto_in_job_env_is_said_to_do_nothing():
    [warning] = PaperHost().apply(name="a", job="a", job_env={"MAILTO": "ops"}).warnings
    assert "MAILTO does nothing" in warning and "ansible.builtin.cron" in warning
