"""A host and a Redis that the release wrote, under today's code."""

import re

import pytest

from support.guards import clock_at
from support.modules import HOLD, crontab, hold, launch, set_crontab
from support.release import facts_in

pytestmark = [pytest.mark.hosts, pytest.mark.faketime]
NOON = 1_780_315_200
SHOW = """printf '%s|' "$PWD" "$GREETING" "it's" 'a\\b'"""
SHOWN = "/srv|50% 'off'|it's|a\\b|"
EVERY_OPTION = {
    "job": SHOW,
    "user": "alice",
    "timeout": 600,
    "lock_children": True,
    "chdir": "/srv",
    "job_env": {"GREETING": "50% 'off'"},
    "alert_after": 3,
    "metrics_dir": "/var/lib/node",
}
FLEET = {"guard": "cronlock"}
JOBS = [
    {"name": "plain", "job": "echo plain"},
    {"name": "every option", **EVERY_OPTION, "schedule": "*/5 1-3 * jan mon", "port": 4000},
    {"name": "spread", "job": "echo spread", "schedule": "H H(0-5) H * *", "port_range": "5000-5999"},
    {"name": "boot", "job": "echo boot", "special_time": "reboot"},
    {"name": "even", "job": "echo even", "minute": "*/5", "timeout": "auto"},
    {"name": "uneven", "job": "echo uneven", "minute": 0, "hour": [8, 9], "timeout": "auto"},
    {"name": "disabled", "job": "echo disabled", "disabled": True},
    {"name": "filed", "job": "echo filed", "cron_file": "app", "user": "bob", "special_time": "daily"},
    {"name": "{fleet} plain", "job": "echo fleet", **FLEET},
    {"name": "fleet options", **EVERY_OPTION, **FLEET, "minute": 0, "key": "app:{mail}", "lease": 90},
    {"name": "fleet spread", "job": "echo fleet spread", **FLEET, "minute": "H/15", "cron_file": "app", "user": "root"},
]
LINES = (
    "# m h dom mon dow command\n"
    "MAILTO=ops\n"
    "05 4 * * *\techo 'plain line' +\\%F  # a comment\n"
    "@hourly cat%first%second\n"
    "\n"
    "* * * * * /usr/local/bin/solo -port=3000 -silent echo by solo\n"
    "0 8 * * * CRONLOCK_KEY=legacy /usr/local/bin/cronlock echo by cronlock\n"
    "0 9 * * * /usr/local/bin/cronlock echo by hash\n"
)
FILE_LINES = "SHELL=/bin/sh\n30 2 * * 1 alice echo for the fleet\n"


def stored(host):
    tables = {user: crontab(host, user) for user in ("root", "alice", "bob")}
    tables |= {path: host.read(path) for path in ("/etc/cron.d/app", "/etc/cron.d/legacy", "/etc/cronlock.conf")}
    return {place: without_exec(text) for place, text in tables.items()}


def without_exec(value):
    """Today's entries begin with it, and are otherwise the same."""
    return value.replace("exec /usr/local/bin/", "/usr/local/bin/") if isinstance(value, str) else value


def changed_facts(before, after):
    """Today's code may add to an answer, but not take from it."""
    now = {path: without_exec(fact) for path, fact in facts_in(after).items()}
    return {path: (fact, now.get(path)) for path, fact in facts_in(before).items() if now.get(path, ...) != fact}


def test_applying_again_changes_no_table_and_every_entry_runs(host, config, old, modules):
    written = old.cron_guarded(jobs=JOBS, job_set="app")["jobs"]
    before = stored(host)
    assert [modules.cronlock_config(**config)["changed"] for _ in range(2)] == [True, False]
    applied = modules.cron_guarded(jobs=JOBS, job_set="app", exclusive=True)["jobs"]
    assert stored(host) == before and changed_facts(written, applied) == {}
    assert not modules.cron_guarded(jobs=JOBS, job_set="app", exclusive=True)["changed"]
    assert [problem for problem in modules.problems() if problem["severity"] == "error"] == []
    for asked, job in zip(JOBS, written, strict=True):
        if not asked.get("disabled"):
            done = modules.cron_guarded_control(name=job["name"], action="run")
            assert done["stdout"] == (SHOWN if asked["job"] == SHOW else asked["job"].removeprefix("echo ") + "\n")
    modules.cron_guarded(jobs=[], job_set="app", exclusive=True)
    assert crontab(host) + crontab(host, "alice") + host.read("/etc/cron.d/app") == ""


def test_a_fleet_jobs_automatic_timeout_as_a_number_still_runs_and_keeps_its_ticks(host, old, modules):
    options = {"name": "queue", "job": "echo drained", "timeout": "auto", **FLEET}
    [written] = old.cron_guarded(**options)["jobs"]
    assert "--timeout=50 " in written["entry"]
    modules.cronlock_guards()
    assert launch(host, written, env=clock_at(NOON + 2)).stdout == "drained\n"
    [applied] = modules.cron_guarded(**options)["jobs"]
    assert without_exec(applied["entry"]).replace("--timeout=auto ", "--timeout=50 ") == written["entry"]
    assert [launch(host, applied, env=clock_at(NOON + late)).returncode for late in (9, 62)] == [200, 0]


def test_adopted_lines_stay_run_and_are_restored_to_the_byte(host, old, modules):
    old.cronlock_guards()
    set_crontab(host, LINES)
    host.write("/etc/cron.d/legacy", FILE_LINES)
    originals = stored(host)
    tasks = [{"alert_after": 2, "metrics_dir": "/var/lib/node"}, {"cron_file": "legacy", **FLEET}]
    jobs = [job for task in tasks for job in old.cron_guarded_adopt(**task)["jobs"]]
    adopted = stored(host)
    again = [job for task in tasks for job in modules.cron_guarded_adopt(**task)["jobs"]]
    assert stored(host) == adopted and changed_facts(jobs, again) == {}
    outputs = [modules.cron_guarded_control(name=job["name"], action="run")["stdout"] for job in jobs]
    assert outputs == [
        "plain line +%F\n",
        "first\nsecond\n",
        "by solo\n",
        "by cronlock\n",
        "by hash\n",
        "for the fleet\n",
    ]
    for task in tasks:
        modules.cron_guarded_adopt(**task, state="absent")
    assert stored(host) == originals
    # A host that adopts the same lines today must meet the others at their names, ports and keys.
    anew = [job for task in tasks for job in modules.cron_guarded_adopt(**task)["jobs"]]
    assert {path.rpartition(".")[2] for path in changed_facts(jobs, anew)} <= {"entry"}


def test_a_new_host_gets_the_entries_that_the_release_wrote(host, old, modules):
    old.cron_guarded(jobs=JOBS)
    before = stored(host)
    old.cron_guarded(jobs=[], exclusive=True)
    modules.cron_guarded(jobs=JOBS)
    assert stored(host) == before


def test_a_pause_outlasts_the_upgrade_and_resume_gives_the_bytes_back(host, old, modules):
    set_crontab(host, "@daily  echo adopted\n", "bob")
    names = ["plain", "fleet spread", old.cron_guarded_adopt(user="bob")["jobs"][0]["name"]]
    old.cron_guarded(jobs=JOBS)
    running = stored(host)
    for name in names:
        old.cron_guarded_control(name=name, action="pause")
    paused = stored(host)
    modules.cron_guarded(jobs=JOBS)
    assert stored(host) == paused
    assert {job["name"] for job in modules.cron_guarded_info()["jobs"] if job["paused"]} == set(names)
    for name in names:
        modules.cron_guarded_control(name=name, action="resume")
    assert stored(host) == running


@pytest.mark.parametrize("guard", ["solo", "cronlock"])
def test_history_and_metrics_go_on_from_where_they_were(host, old, modules, guard):
    def past(modules):
        [job] = modules.cron_guarded_info()["jobs"]
        return {key: job.get(key) for key in ("history", "last_run", "last_success", "last_tick", "skips")}

    def metrics():
        return dict(re.findall(r"^(cronlock_\S+) (\S+)$", host.run("cat /var/lib/node/*.prom").stdout, re.M))

    options = {"name": "report", "job": "exit $CODE", "user": "alice", "guard": guard, "metrics_dir": "/var/lib/node"}
    [job] = old.cron_guarded(**options)["jobs"]
    for minute, code in enumerate((0, 3)):
        assert launch(host, job, env={"CODE": code, **clock_at(NOON + 60 * minute + 2)}).returncode == code
    before, series = past(old), metrics()
    assert [run["outcome"] for run in before["history"]] == ["failed", "ran"]
    modules.cron_guarded(**options)
    assert changed_facts(before, past(modules)) == {} and changed_facts(series, metrics()) == {}
    launch(host, job, env={"CODE": 4, **clock_at(NOON + 122)})
    after = past(modules)
    assert after["history"][0]["exit_code"] == 4 and changed_facts(before["history"], after["history"][1:]) == {}
    [success] = [name for name in series if "last_success" in name]
    [exit_code] = [name for name in series if "last_exit_code" in name]
    assert (metrics()[success], metrics()[exit_code]) == (series[success], "4")
    assert len(list(host.path("/var/lib/node").glob("*.prom"))) == 1


def test_a_claimed_tick_does_not_run_again(host, old, modules):
    jobs = [{"name": name, "job": "echo $CRONLOCK_TICK", **FLEET} for name in ("mailer", "{odd} name")]
    written = old.cron_guarded(jobs=jobs)["jobs"]

    def ticks_run(*moments):
        return [launch(host, job, env=clock_at(NOON + at)).stdout.strip() for job in written for at in moments]

    assert ticks_run(2, 122) == [str(NOON), str(NOON + 120)] * 2
    modules.cron_guarded(jobs=jobs)
    assert ticks_run(9, 129, 62) == ["", "", str(NOON + 60)] * 2


@pytest.mark.parametrize(("guard", "refused"), [("solo", 0), ("cronlock", 200)])
@pytest.mark.parametrize("ending", ["ran", "stopped"])
def test_a_job_runs_on_through_the_upgrade(host, old, modules, guard, refused, ending):
    options = {"name": "slow", "job": HOLD, "user": "alice", "guard": guard, "special_time": "reboot"}
    [job] = old.cron_guarded(**options)["jobs"]
    process, pid = hold(host, job)
    launcher = host.read(f"/usr/local/bin/{guard}")
    modules.cron_guarded(**options)
    assert host.read(f"/usr/local/bin/{guard}") != launcher
    assert launch(host, job).returncode == refused and host.read("/shared/pid").strip() == pid
    assert modules.cron_guarded_info()["jobs"][0]["running"]
    assert "is running" in modules.refusal("cron_guarded", jobs=[options | {"user": "root"}])
    if ending == "ran":
        host.write("/shared/finish", "")
    else:
        modules.cron_guarded_control(name="slow", action="stop")
    assert process.wait(30) == {"ran": 0, "stopped": 143}[ending]
    [found] = modules.cron_guarded_info()["jobs"]
    assert (found["running"], found["last_run"]["outcome"]) == (False, ending)
