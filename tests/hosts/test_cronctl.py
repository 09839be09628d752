"""cronctl, as installed on a host."""

import json
import os
import pty
import re
import signal
import subprocess

import pytest

from lab.waiting import wait_for
from support.manual import blocks
from support.modules import HOLD, Modules, crontab, hold, launch, set_crontab

pytestmark = pytest.mark.hosts
VENDOR = "echo fetching; echo vendor returned 503 >&2; exit 3"


@pytest.fixture
def cronctl(host, modules):
    modules.cronlock_guards()
    return lambda *arguments, user="root": host.run(["cronctl", *arguments], user, check=False)


def columns(table):
    return [re.split(r"  +", line) for line in table.splitlines()]


def on_a_terminal(host, command, **env):
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as terminal, open(theirs, "wb") as output:
        host.spawn(command, env=env, stdout=output).wait()
        return terminal.read(1 << 16).decode()


def test_list_and_show_tell_how_each_job_is_doing(host, modules, cronctl):
    assert (cronctl().returncode, cronctl().stdout) == (0, "")
    set_crontab(host, "@daily /usr/local/bin/solo -port=3000 true\n")
    listed = [
        {"name": "import", "job": VENDOR, "timeout": "30m"},
        {"name": "backup", "job": "PGPASSWORD=hunter2 true"},
        {"name": "sync", "job": HOLD, "user": "alice"},
    ]
    jobs = {job["name"]: job for job in modules.cron_guarded(jobs=listed, job_defaults={"schedule": "@yearly"})["jobs"]}
    launch(host, jobs["import"])
    launch(host, jobs["backup"])
    hold(host, jobs["sync"])
    launch(host, jobs["sync"])

    table = cronctl().stdout
    assert [row[:3] for row in columns(table)] == [
        ["JOB", "USER", "STATE"],
        ["3000", "root", "never_run"],
        ["backup", "root", "ok"],
        ["import", "root", "failing"],
        ["sync", "alice", "running"],
    ]
    assert re.search(r"failing +\d+ s ago +in \d+ \w+ +failed \(exit 3\)\n", table)
    assert len({re.search(r"STATE|never_run|ok|failing|running", line).start() for line in table.splitlines()}) == 1
    assert "\033[31mfailing\033[0m" in on_a_terminal(host, "cronctl")
    assert "\033" not in table + on_a_terminal(host, "cronctl", NO_COLOR="1")

    page = cronctl("show", "import").stdout
    assert "timeout: 1800" in page and re.search(r"s ago +failed \(exit 3\) +\d\.\d s +web1", page)
    assert re.search(r"Holder: .*pid \d+.*\n +Skipped: +1 in a row", cronctl("show", "sync").stdout)
    assert "PGPASSWORD=********" in cronctl("show", "backup").stdout
    assert "solo, port 3000" in cronctl("show", "3000").stdout
    assert "adopt it" in cronctl("run", "3000").stderr

    [from_module] = modules.cron_guarded_info(name="import")["jobs"]
    assert json.loads(cronctl("show", "import", "--json").stdout) == from_module
    assert from_module | {"history": []} in json.loads(cronctl("--json").stdout)["jobs"]


def test_a_name_means_one_job_of_those_that_the_caller_may_see(host, modules, cronctl):
    for user in ("alice", "bob"):
        modules.cron_guarded(name="backup", job="id -un", user=user)
    modules.cron_guarded(name="shared", job="true", user="bob", cron_file="app")
    modules.cron_guarded(name="outside", job="true", user="root", cron_file="/srv/table")
    assert [row[:2] for row in columns(cronctl(user="alice").stdout)[1:]] == [["backup", "alice"]]
    assert cronctl("run", "backup", user="alice").stdout == "alice\n"
    assert cronctl("run", "backup", "--user", "bob").stdout == "bob\n"
    assert cronctl("--cron-file", "/srv/table", "show", "outside").returncode == 0
    for user, arguments, exit_code, message in [
        ("root", "show backup", 1, "alice and bob each have a job 'backup': choose with --user"),
        ("root", "show Bakcup", 4, "did you mean 'backup'?"),
        ("root", "show outside", 4, "this host has no job 'outside'"),
        ("alice", "run shared", 4, "alice has no job 'shared'"),
        ("alice", "list --user bob", 1, "use sudo"),
        ("root", "pause --all --user alcie", 1, "has no user 'alcie'"),
        ("root", "lsit", 2, "did you mean list?"),
        ("root", "list --cron-file /srv/tabel", 2, "there is no file"),
        ("root", "run shared --json", 2, "--json is for"),
        ("root", "run shared --missed", 1, "has no missed tick"),
        ("root", "pause", 2, "the names of jobs, --set or --all"),
        ("root", "pause --all --wait soon", 2, "such as 90, 30m"),
    ]:
        done = cronctl(*arguments.split(), user=user)
        assert (done.returncode, done.stdout) == (exit_code, "") and message in done.stderr, arguments
    assert "cronctl pause --all --reason deploy --wait 10m" in cronctl("pause", "--help").stdout


def test_no_text_reaches_the_terminal_raw(host, modules, cronctl):
    modules.cron_guarded(name="loud", job=r"printf '\033]0;title\007\377\n'; printf '\033[2J' >&2")
    hostile = "\033[2J\u202e\x9b"
    lines = f"#Ansible: a{hostile}\udcff\n@daily /usr/local/bin/solo -port=3000 echo {hostile}\n"
    set_crontab(host, lines + "@daily /usr/local/bin/solo -port=3000 true\n", "alice")
    for arguments in (["list"], ["list", "--json"], ["show", f"a{hostile}\udcff"], ["verify"], ["run", "loud"]):
        done = cronctl(*arguments)
        said = done.stdout + done.stderr
        assert re.search(r"\\(x1b|u001b)\[2J", said) and said.replace("\n", "").isprintable(), arguments
    assert "\033" not in cronctl("show", hostile).stderr + cronctl("list", hostile).stderr


def test_run_shows_output_as_it_comes_and_passes_on_the_exit_code(host, modules, cronctl):
    modules.cron_guarded(jobs=[{"name": "import", "job": VENDOR}, {"name": "slow", "job": f"echo begun; {HOLD}"}])
    done = cronctl("run", "import")
    assert (done.returncode, done.stdout, done.stderr) == (3, "fetching\n", "vendor returned 503\n")

    def start():
        process = host.spawn(["cronctl", "run", "slow"], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        assert process.stdout.readline() == b"begun\n"
        return process

    interrupted = start()
    assert cronctl("run", "slow").returncode == 98
    interrupted.send_signal(signal.SIGINT)
    assert b"Traceback" not in interrupted.communicate()[1] and interrupted.returncode == 143

    stopped = start()
    assert cronctl("stop", "slow").stdout == "Stopped slow.\n" and stopped.wait() == 143
    assert "is not running" in cronctl("stop", "slow").stdout


def test_a_closed_pipe_ends_a_list_quietly_and_spares_a_job(host, modules, cronctl):
    modules.cron_guarded(name="a", job="seq 100000 && touch /shared/whole")
    reader, writer = os.pipe()
    os.close(reader)
    for arguments, exit_code in ((["list"], -signal.SIGPIPE), (["--help"], -signal.SIGPIPE), (["run", "a"], 0)):
        process = host.spawn(["cronctl", *arguments], stdout=writer, stderr=subprocess.PIPE)
        assert (process.communicate()[1], process.returncode) == (b"", exit_code)
    os.close(writer)
    assert host.path("/shared/whole").exists()


def test_verify_is_the_modules(host, modules, cronctl):
    modules.cron_guarded(name="a", job="true")
    done = cronctl("verify")
    assert done.returncode == 0 and "no errors in 1 guarded jobs" in done.stdout
    host.run("rm /usr/local/bin/solo")
    done = cronctl("verify")
    assert done.returncode == 1 and re.search(r"^error: .*solo is missing", done.stdout, re.M)
    assert (
        json.loads(cronctl("verify", "--json").stdout)["problems"] == modules.attempt("cron_guarded_verify")["problems"]
    )


def test_a_redis_that_hangs_leaves_only_fleet_jobs_unknown(fleet_host, store, modules, cronctl):
    fleet_jobs = [
        {"name": f"of {user}", "job": "true", "guard": "cronlock", "user": user} for user in ("root", "alice")
    ]
    modules.cron_guarded(jobs=[*fleet_jobs, {"name": "local", "job": "true"}], job_defaults={"schedule": "@yearly"})
    assert cronctl("run", "of alice").returncode == 0
    assert [row[2] for row in columns(cronctl().stdout)[1:]] == ["never_run", "ok", "never_run"]
    store.redis.freeze()
    done = cronctl()
    assert [row[2] for row in columns(done.stdout)[1:]] == ["never_run", "unknown", "unknown"]
    assert done.returncode == 0 and done.stdout.count("Redis did not answer within 3 s") == 2

    waiting = fleet_host.spawn(["cronctl", "show", "of root"], stderr=subprocess.PIPE)
    wait_for(lambda: len(os.listdir(f"/proc/{waiting.pid}/task")) > 1, "cronctl to ask Redis")
    waiting.send_signal(signal.SIGINT)
    assert (waiting.communicate()[1], waiting.returncode) == (b"", -signal.SIGINT)


def test_output_is_of_the_last_run_or_failure_or_says_why_there_is_none(host, modules, cronctl):
    flaky = f"test -e /shared/mended && echo fine || {{ {VENDOR}; }}"
    modules.cron_guarded(jobs=[{"name": "import", "job": flaky, "output": "quiet"}, {"name": "plain", "job": "true"}])
    assert "set `output: keep` or `output: quiet`" in cronctl("output", "plain").stderr
    done = cronctl("output", "import")
    assert done.returncode == 1 and "no run is on record" in done.stderr
    cronctl("run", "import")
    host.run("touch /shared/mended")
    assert cronctl("run", "import").stdout == "fine\n"
    assert cronctl("output", "import").stdout == "fine\n"
    done = cronctl("output", "import", "--failed")
    assert sorted(done.stdout.splitlines()) == ["fetching", "vendor returned 503"]
    assert re.fullmatch(r"import: failed \(exit 3\) on web1, \d+ s ago\n", done.stderr)


def test_output_names_the_host_that_ran_a_fleet_job_last(fleet_host, store, modules, cronctl):
    for each in (modules, Modules(store)):
        each.cronlock_config(settings={"host": "store", "grace": -1}, auth="hunter2")
    job = {"name": "mailer", "job": "hostname", "guard": "cronlock", "output": "keep", "schedule": "@yearly"}
    modules.cron_guarded(**job)
    [elsewhere] = Modules(store).cron_guarded(**job)["jobs"]
    launch(store, elsewhere, env={"CRONLOCK_NOW": "yes"}, check=True)
    done = cronctl("output", "mailer")
    assert done.returncode == 1 and "run this command on store" in done.stderr
    assert cronctl("run", "mailer").returncode == 0
    done = cronctl("output", "mailer")
    assert done.stdout == "web1\n" and "store" not in done.stderr
    launch(store, elsewhere, env={"CRONLOCK_NOW": "yes"}, check=True)
    done = cronctl("output", "mailer")
    assert done.stdout == "web1\n" and re.search("not its last run.*run this command on store", done.stderr)


def test_a_deploy_window_waits_for_runs_and_lifts_only_its_own_pauses(host, modules, cronctl):
    [slow] = modules.cron_guarded(jobs=[{"name": "slow", "job": HOLD}], job_set="app")["jobs"]
    modules.cron_guarded(name="broken", job="true")
    assert cronctl("pause", "broken", "--reason", "ticket 7").returncode == 0
    before = crontab(host)
    done = cronctl("pause", "slow", "brokn")
    assert done.returncode == 4 and "did you mean 'broken'?" in done.stderr and crontab(host) == before
    done = cronctl("pause", "--set", "ap")
    assert done.returncode == 4 and "did you mean 'app'?" in done.stderr
    assert cronctl("resume", "--all", "--reason", "").returncode == 1 and crontab(host) == before

    hold(host, slow)
    done = cronctl("pause", "--all", "--reason", "deploy", "--wait", "1s")
    assert done.returncode == 1 and re.search(r"^job 'slow'.*pid \d+", done.stderr, re.M)
    assert re.search(r"broken .*paused for \d+ s \(ticket 7\) and for \d+ s \(deploy\)", cronctl().stdout)
    host.run("touch /shared/finish")
    assert cronctl("pause", "--set", "app", "--reason", "deploy", "--wait", "1m").returncode == 0

    done = cronctl("resume", "--all", "--reason", "deploy")
    assert re.search(r"slow +root +resumed", done.stdout) and re.search(r"'broken' stays paused.*ticket 7", done.stderr)
    assert crontab(host) == before

    _for_a_fleet, recipe = blocks("docs/recipes.md#A deploy window", "sh")
    host.write("/srv/deploy", "#!/bin/sh\ncronctl list >/shared/meanwhile\n", 0o755)
    host.run(recipe, cwd="/srv")
    assert host.read("/shared/meanwhile").count("(deploy)") == 2 and crontab(host) == before
