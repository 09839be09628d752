"""Entries, pauses and records that a release wrote, under today's code."""

import re

import pytest

from lab.waiting import wait_for
from support import monitor
from support.modules import PYTHON, crontab, launch, set_crontab
from support.release import BY_HAND, COMMITS, GUARDS, by_name, clock_at, differences

pytestmark = [pytest.mark.hosts, pytest.mark.faketime]
CONFIG_TASK = {"settings": {"host": "store"}, "auth": "hunter2", "readers": ["alice"]}
# An entry's text may change. A job's state and next run move with the clock, and other tests hold those.
NOT_ITS_MEANING = {"entry", "next_run", "state", "state_reason"}
SHOW = """printf '%s|' "$PWD" "$GREETING" "it's" 'a\\b'"""
SHOWN = "/srv|50% 'off'|it's|a\\b|"
FIRST_OPTIONS = {
    "job": SHOW,
    "user": "alice",
    "timeout": 600,
    "lock_children": True,
    "chdir": "/srv",
    "job_env": {"GREETING": "50% 'off'"},
    "alert_after": 3,
    "metrics_dir": "/var/lib/node",
}
LATER_OPTIONS = {
    "job": "echo attempt $CRONLOCK_ATTEMPT; [ $CRONLOCK_ATTEMPT = 3 ]",
    "schedule": "30 2 1 1 *",
    "timezone": "Asia/Kolkata",
    "catch_up": "6h",
    "rerun_if_lost": True,
    "retries": 2,
    "retry_delay": 0,
    "release_on_exit": True,
    "output": "keep",
    "ping": "http://127.0.0.1:8080/s3cret",
}
FLEET = {"guard": "cronlock"}
FIRST_JOBS = [
    {"name": "plain", "job": "echo plain"},
    {"name": "every option", **FIRST_OPTIONS, "schedule": "*/5 1-3 * jan mon", "port": 4000},
    {"name": "spread", "job": "echo spread", "schedule": "H H(0-5) H * *", "port_range": "5000-5999"},
    {"name": "boot", "job": "echo boot", "special_time": "reboot"},
    {"name": "even", "job": "echo even", "minute": "*/5", "timeout": "auto"},
    {"name": "uneven", "job": "echo uneven", "minute": 0, "hour": [8, 9], "timeout": "auto"},
    {"name": "slow", "job": "exec sleep 60", "timeout": 1},
    {"name": "disabled", "job": "echo disabled", "disabled": True},
    {"name": "filed", "job": "echo filed", "cron_file": "app", "user": "bob", "special_time": "daily"},
    {"name": "{fleet} plain", "job": "echo fleet", **FLEET},
    {"name": "fleet options", **FIRST_OPTIONS, **FLEET, "minute": 0, "key": "app:{mail}", "lease": 90},
    {"name": "fleet spread", "job": "echo fleet spread", **FLEET, "minute": "H/15", "cron_file": "app", "user": "root"},
]
LATER_JOBS = [
    {"name": "later options", **LATER_OPTIONS, "lock_group": "db", "user": "alice"},
    {"name": "later fleet options", **LATER_OPTIONS, **FLEET, "lock_group": "fleet db"},
    {"name": "all at once", **FIRST_OPTIONS, "minute": "H", "timezone": "UTC", "lock_group": "db", "output": "quiet"},
    {"name": "disabled later", **LATER_OPTIONS, "disabled": True},
]
RESULTS = {SHOW: (0, SHOWN), LATER_OPTIONS["job"]: (0, "attempt 1\nattempt 2\nattempt 3\n"), "exec sleep 60": (142, "")}

# Each line, and what it prints.
LINES = {
    "# m h dom mon dow command": None,
    "MAILTO=ops": None,
    "05 4 * * *\techo 'plain line' +\\%F  # a comment": "plain line +%F\n",
    "@hourly cat%first%second": "first\nsecond\n",
    "": None,
    "* * * * * /usr/local/bin/solo -port=3000 -silent echo by solo": "by solo\n",
    "0 8 * * * CRONLOCK_KEY=legacy /usr/local/bin/cronlock echo by cronlock": "by cronlock\n",
    "0 9 * * * /usr/local/bin/cronlock echo by hash": "by hash\n",
    # 1.0.0 put a sleep inside the guard, and 1.1.1 left it in front.
    "* * * * * echo 'twice a minute'": "twice a minute\n",
    "* * * * * sleep 0.1; echo 'twice a minute'": "twice a minute\n",
    "* * * * * ( sleep 0.1 ;  echo 'in brackets' )  ": "in brackets\n",
    "0 7 * * * (/bin/sleep 0.1s && /usr/local/bin/solo -port=3001 echo all of it)": "all of it\n",
}
TABLE = "".join(f"{line}\n" for line in LINES)
OUTPUTS = [output for output in LINES.values() if output]
FILE_LINES = "SHELL=/bin/sh\n30 2 * * 1 alice echo for the fleet\n"


def tables(host):
    users = {user: crontab(host, user) for user in ("root", "alice", "bob")}
    return users | {name: host.read(f"/etc/cron.d/{name}") for name in ("app", "legacy")}


def live_lines(host):
    """The lines that cron would run from the users' tables, in the form of returned entries."""
    found = [(user, line) for user in ("root", "bob") for line in crontab(host, user).splitlines() if line[0] != "#"]
    return [{"entry": line, "schedule": line, "user": user, "file": "/spool/"} for user, line in found]


def start_monitor(host):
    """Returns a function that gives the paths that have been pinged."""
    host.spawn([PYTHON, monitor.__file__, "8080", "/shared/pings"])
    wait_for(host.path("/shared/pings").exists, "the monitor to listen")
    return lambda: [request["path"] for request in monitor.requests_in(host.read("/shared/pings"))]


def as_cron_runs(host, job):
    """Runs a line by hand as cron would: a bare % begins its input. Returns the exit code and the output."""
    entry, *lines = (part.replace("\\%", "%") for part in re.split(r"(?<!\\)%", job["entry"]))
    done = launch(host, job | {"entry": entry}, env=BY_HAND, input="".join(f"{line}\n" for line in lines))
    return done.returncode, done.stdout


def assert_that_entries_run(host, jobs, entries):
    for job, entry in zip(jobs, entries, strict=True):
        if not job.get("disabled"):
            expected = RESULTS.get(job["job"], (0, job["job"].removeprefix("echo ") + "\n"))
            assert as_cron_runs(host, entry) == expected, entry["entry"]


@pytest.mark.parametrize("version", ["1.0.0"])
def test_the_first_releases_entries_adopted_lines_and_pauses_still_work(host, store, old, modules):
    old.cronlock_config(**CONFIG_TASK)
    set_crontab(host, TABLE)
    adopted = old.cron_guarded_adopt()["jobs"]
    written = old.cron_guarded(jobs=FIRST_JOBS)["jobs"]
    old.cron_guarded_control(name="filed", action="pause")
    meant = old.cron_guarded_info()["jobs"]

    assert not modules.cronlock_config(**CONFIG_TASK)["foreign"]
    assert differences(written, modules.cron_guarded(jobs=FIRST_JOBS, verify=True)["jobs"], {"entry"}) == {}
    found = modules.cron_guarded_info()
    assert differences(meant, found["jobs"], NOT_ITS_MEANING) == {}
    assert differences({"state": "paused", "pauses": [{"reason": "", "since": None}]}, by_name(found)["filed"]) == {}
    assert_that_entries_run(host, FIRST_JOBS, written)
    assert [as_cron_runs(host, job) for job in adopted] == [(0, output) for output in OUTPUTS]

    modules.cron_guarded_control(name="filed", action="resume")
    assert "echo filed" in host.run("grep -v '^#' /etc/cron.d/app").stdout
    modules.cron_guarded(jobs=[], exclusive=True)
    modules.cron_guarded_adopt(state="absent")
    assert crontab(host) == TABLE


def test_entries_keep_their_meaning_and_run_and_a_new_host_gets_the_same(host, store, old, modules):
    task = {"jobs": FIRST_JOBS + LATER_JOBS, "job_set": "app", "exclusive": True}
    old.cronlock_config(**CONFIG_TASK)
    written = old.cron_guarded(**task)["jobs"]
    meant = old.cron_guarded_info()["jobs"]
    assert differences(meant, modules.cron_guarded_info()["jobs"], NOT_ITS_MEANING) == {}

    assert not modules.cronlock_config(**CONFIG_TASK)["foreign"]
    assert differences(written, modules.cron_guarded(**task, verify=True)["jobs"], {"entry"}) == {}
    assert differences(meant, modules.cron_guarded_info()["jobs"], NOT_ITS_MEANING) == {}

    # A job that is not applied again keeps the release's entry, and gets today's guards.
    start_monitor(host)
    assert_that_entries_run(host, LATER_JOBS, written[len(FIRST_JOBS) :])

    # A host that gets the jobs only today must meet the others at their ports, keys and times.
    modules.cron_guarded(**task | {"jobs": []})
    assert set(tables(host).values()) == {""}
    assert differences(written, modules.cron_guarded(**task)["jobs"], {"entry"}) == {}


def test_adopted_lines_run_and_are_restored_to_the_byte(host, earlier, modules):
    set_crontab(host, TABLE)
    host.write("/etc/cron.d/legacy", FILE_LINES)
    originals = tables(host)
    tasks = [{"alert_after": 2, "metrics_dir": "/var/lib/node"}, {"cron_file": "legacy", **FLEET}]

    def adopt(modules):
        return [job for task in tasks for job in modules.cron_guarded_adopt(**task)["jobs"]]

    def restore():
        modules.cron_guarded_adopt(all_tables=True, state="absent")
        return tables(host)

    written = adopt(earlier)
    adopted = tables(host)
    assert restore() == originals
    # A host that adopts the same lines today must meet the others at their names, ports and keys.
    assert differences(written, adopt(modules), {"entry"}) == {}

    # The release's lines again, now with today's guards under them.
    set_crontab(host, adopted["root"])
    host.write("/etc/cron.d/legacy", adopted["legacy"])
    outputs = [*OUTPUTS, "for the fleet\n"]
    assert [as_cron_runs(host, job) for job in written] == [(0, output) for output in outputs]
    again = modules.cron_guarded_adopt(all_tables=True)["jobs"]
    assert differences(written, again, {"entry"}) == {}
    assert restore() == originals


def test_pauses_keep_their_reasons_and_times_and_are_lifted_one_by_one(host, earlier, old, modules):
    reason = "db [moved], 50% 'done' é"
    original = "@daily  ( sleep 0.1; echo adopted )\n"
    set_crontab(host, original, "bob")
    earlier.cron_guarded_adopt(user="bob")
    jobs = [{"name": guard, "job": f"echo {guard}", "guard": guard, "timezone": "UTC"} for guard in GUARDS]
    earlier.cron_guarded(jobs=jobs)
    earlier.cron_guarded_control(all=True, action="pause", reason="deploy")
    old.cron_guarded_control(name="solo", action="pause", reason=reason)
    paused = old.cron_guarded_info()
    assert [pause["reason"] for pause in by_name(paused)["solo"]["pauses"]] == ["deploy", reason]

    modules.cron_guarded(jobs=jobs)
    assert differences(paused["jobs"], modules.cron_guarded_info()["jobs"], NOT_ITS_MEANING - {"state"}) == {}
    assert live_lines(host) == []
    modules.cron_guarded_control(all=True, action="resume", reason="deploy")
    assert [as_cron_runs(host, job) for job in live_lines(host)] == [(0, "cronlock\n"), (0, "adopted\n")]
    modules.cron_guarded_control(all=True, action="resume", reason=reason)
    assert as_cron_runs(host, live_lines(host)[0]) == (0, "solo\n")
    modules.cron_guarded_adopt(user="bob", state="absent")
    assert crontab(host, "bob") == original


@pytest.mark.parametrize("version", COMMITS)
@pytest.mark.parametrize("minutes_ago", [4])  # Redis times the runs by its own clock, which may be that far off.
def test_history_metrics_and_claims_go_on_from_where_they_were(host, earlier, old, modules, tick):
    def past(modules):
        keys = ("history", "last_run", "last_success", "last_tick", "skips")
        return [{key: job[key] for key in keys if key in job} for job in modules.cron_guarded_info()["jobs"]]

    def metrics(*words):
        series = re.findall(r"^(cronlock_.+) (\S+)$", host.run("cat /var/lib/node/*.prom").stdout, re.M)
        return {name: value for name, value in series if any(word in name for word in words)}

    def run_at(jobs, minute, code):
        env = {"CODE": code, **clock_at(tick + 60 * minute + 2)}
        return [launch(host, job, env=env).returncode for job in jobs]

    # 1.0.0 wrote a fleet job's automatic timeout as a number.
    jobs = [{"name": "report"}, {"name": "{odd} name", "timeout": "auto", **FLEET}]
    task = {"jobs": jobs, "job": "exit $CODE", "user": "alice", "metrics_dir": "/var/lib/node"}
    written = earlier.cron_guarded(**task)["jobs"]
    assert (run_at(written, 0, 0), run_at(written, 2, 3)) == ([0, 0], [3, 3])
    before, series = past(old), metrics("_last_", "_skips")
    assert [[run["outcome"] for run in job["history"]] for job in before] == [["failed", "ran"]] * 2

    applied = modules.cron_guarded(**task)["jobs"]
    assert differences(before, past(modules)) == {} and differences(series, metrics("cronlock_")) == {}
    assert run_at(written, 3, 4) == [4, 4]
    for was, now in zip(before, past(modules), strict=True):
        assert now["history"][0]["exit_code"] == 4 and differences(was["history"], now["history"][1:]) == {}
    assert len(metrics("last_success")) == 2 and metrics("last_success").items() <= series.items()
    assert list(metrics("last_exit_code").values()) == ["4", "4"]
    assert len(list(host.path("/var/lib/node").glob("*.prom"))) == 2
    assert [run_at(applied[1:], minute, 0) for minute in (0, 2, 1)] == [[200], [200], [0]]


def test_kept_output_is_still_read_and_ping_files_are_still_used(host, earlier, old, modules):
    def kept(modules):
        found = modules.cron_guarded_info(output=True)["jobs"]
        return [[job["last_output"], job["last_failure_output"]] for job in found]

    def run_both(word, code):
        for job in written:
            assert launch(host, job, env={"WORD": word, "CODE": code, **BY_HAND}).returncode == code

    pinged = start_monitor(host)
    url = "http://127.0.0.1:8080"
    jobs = [
        {"name": "one url", "output": "keep", "ping": f"{url}/one"},
        {"name": "two urls", "output": "quiet", "ping": {"success": f"{url}/up", "failure": f"{url}/down"}, **FLEET},
    ]
    command = r"[ $CODE = 0 ] || seq 9000; printf '\033\377 '; echo $WORD; exit $CODE"
    written = earlier.cron_guarded(jobs=jobs, job=command, user="alice", special_time="reboot")["jobs"]
    run_both("broken", 3)
    run_both("mended", 0)
    before = kept(old)
    assert [(last["text"], failure["cut"]) for last, failure in before] == [("\\x1b\\xff mended\n", True)] * 2
    wait_for(lambda: len(pinged()) == 6, "the release's pings")

    # The jobs are not applied again, which would write the ping files anew.
    modules.cronlock_guards()
    assert differences(before, kept(modules)) == {}
    run_both("today", 0)
    for (_, old_failure), (last, failure) in zip(before, kept(modules), strict=True):
        assert last["text"].endswith(" today\n") and differences(old_failure, failure) == {}
    assert host.run(["cronctl", "output", "one url", "--failed"], "alice").stdout.endswith("9000\n\\x1b\\xff broken\n")
    run_both("today", 5)
    wait_for(lambda: len(pinged()) >= 12, "today's pings")
    assert sorted(pinged()[6:]) == ["/down", "/one/0", "/one/5", "/one/start", "/one/start", "/up"]
