"""Entries under the real daemons."""

import random
import re

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._crontab.dialect import DEBIAN
from ansible_collections.ops.cronlock.plugins.module_utils._crontab.faults import faults_of, why_dropped
from ansible_collections.ops.cronlock.plugins.module_utils._crontab.table import Table

from lab.waiting import wait_for
from support.modules import HOLD, Modules, crontab, set_crontab

pytestmark = pytest.mark.hosts

COMMANDS = [
    """echo "it's" 'a "quote"' \\'""",
    "printf '%s|%5d|%%\\n' 50% 7; date -u -d @0 +%F",
    r"printf '%s\n' a\\b 'c\\d' 'e\' \\\\",
    "echo one | tr a-z A-Z && echo two || echo three; (echo $((6 * 7)) `echo sub` $(echo $LOGNAME))",
    "echo 'naïve ☃ 日本語'\t'a\ttab'",
    "true & wait; echo ~ $0",
]
WITH_HASH = ["echo before '#inside' # a comment's end % too"]
EVERY_SYSTEM = [None, "cronie", "cron197"]
BASH_ONLY = ["a=(x y); [[ ${a[1]} == y ]] && cat <(echo {1..3}) - <<< z |& cat"]


def outputs(host, count, folder="/shared"):
    def all_there():
        texts = [host.read(f"{folder}/{number}") for number in range(count)]
        return all(texts) and texts

    return wait_for(all_there, "every job to run", timeout=100)


def captured(number, command, folder="/shared"):
    return (
        f"exec >{folder}/{number}.$$ 2>&1; trap 'echo end; mv {folder}/{number}.$$ {folder}/{number}' EXIT; {command}"
    )


@pytest.mark.parametrize(
    ("system", "busybox", "shell", "commands"),
    [
        *[(system, False, "/bin/sh", COMMANDS + WITH_HASH) for system in EVERY_SYSTEM],
        *[(system, False, "/bin/bash", COMMANDS + WITH_HASH + BASH_ONLY) for system in (None, "cronie")],
        (None, True, "/bin/sh", COMMANDS),
    ],
)
def test_a_job_does_what_it_does_in_a_shell(host, modules, busybox, shell, commands):
    if busybox:
        host.use_busybox_crontab()
    set_crontab(host, f"SHELL={shell}\n", "alice")
    jobs = [{"name": f"it's {number}% é", "job": captured(number, command)} for number, command in enumerate(commands)]
    modules.cron_guarded(jobs=jobs, user="alice")
    host.start_cron(speed=1 if busybox else 30, busybox=busybox)
    expected = [host.run([shell, "-c", command], "alice").stdout + "end\n" for command in commands]
    assert outputs(host, len(commands)) == expected
    assert modules.cron_guarded_verify()["problems"] == []


@pytest.mark.parametrize("system", [None, "cronie"])
def test_chdir_and_job_env_reach_the_job_as_text(host, modules):
    host.run(["mkdir", "/home/alice/it's 50%"])
    value = "a 'b' \"c\" $d `e` % \\\\ #"
    modules.cron_guarded(
        name="a", user="alice", chdir="~/it's 50%", job_env={"V": value}, job=captured(0, "pwd; printenv V")
    )
    host.start_cron(speed=30)
    assert outputs(host, 1) == [f"/home/alice/it's 50%\n{value}\nend\n"]


@pytest.mark.parametrize("system", EVERY_SYSTEM)
def test_adopted_lines_do_what_they_did_and_restoring_gives_back_their_bytes(host, modules):
    chance = random.Random(7)
    pieces = ["\\a", "\\\\", "\\%", '"', " ", "a", "é", "$A", "#", "\udcff"]
    commands = [
        r"cat%one%two \% 'three'",
        r"printf '\%s\n' a\\\\b 'c\\d' \"e\" $A",
        "solo -port=3000 echo 'a\\tb' | cat",
    ]
    commands += [
        "echo '{}'; echo {}x".format("".join(chance.choices(pieces, k=6)), "".join(chance.choices(pieces[:3], k=3)))
        for _ in range(20)
    ]
    table = "A=a b\n" + "".join(
        f"* * * * *\t{captured(number, command, '$OUT')}\n" for number, command in enumerate(commands)
    )
    modules.cronlock_guards()
    host.run("mkdir /shared/before /shared/after")
    set_crontab(host, f"PATH=/usr/local/bin:/usr/bin\nOUT=/shared/before\n{table}")
    host.start_cron(speed=15)
    before = outputs(host, len(commands), "/shared/before")
    host.stop_cron()
    original = crontab(host).replace("/before", "/after")
    set_crontab(host, original)
    done = modules.cron_guarded_adopt()
    assert (len(done["jobs"]), done["skipped_lines"]) == (len(commands), [])
    host.start_cron(speed=15)
    assert outputs(host, len(commands), "/shared/after") == before
    assert before[0] == "one\ntwo % 'three'\nend\n"
    assert modules.cron_guarded_adopt(state="absent")["changed"] and crontab(host) == original


@pytest.mark.parametrize("system", [None, "cronie"])
def test_a_stuck_job_is_mailed_about_once_and_shows_everywhere(host, modules):
    modules.cron_guarded(name="slow", job=HOLD, user="alice", alert_after=2, metrics_dir="/var/lib/node")
    host.start_cron(speed=30)
    wait_for(lambda: host.syslog().count("outcome=skipped") >= 4, "four skips", timeout=60)
    [(pid, command)] = re.findall(
        r"job 'slow' is stuck: 2 runs in a row .* pid (\d+) on web1, running for .*: (.*)", host.mail()
    )
    assert command == f"/bin/sh -c {HOLD}" and host.mail().count("Subject:") == 1
    [job] = modules.cron_guarded_info()["jobs"]
    assert (job["running"], job["stuck"], job["holder"]["pid"]) == (True, True, int(pid)) and job["skips"] >= 4
    assert [problem["kind"] for problem in modules.problems()] == ["stuck"]
    assert float(re.search(r"^cronlock_skips\S+ (\S+)$", host.run("cat /var/lib/node/*.prom").stdout, re.M)[1]) >= 4


@pytest.mark.parametrize("system", ["cronie", "cron197"])
def test_a_users_own_job_keeps_running_beside_a_guarded_one(host, modules):
    own_table = f"0 2 * * * /srv/billing\n* * * * * {captured(0, 'echo own')}\n"
    host.run("crontab -", "alice", input=own_table)
    host.start_cron(speed=30)
    modules.cron_guarded(name="added", user="alice", job=captured(1, "echo guarded"))
    host.path("/shared/0").unlink(missing_ok=True)
    assert outputs(host, 2) == ["own\nend\n", "guarded\nend\n"]
    modules.cron_guarded(name="added", user="alice", state="absent")
    assert crontab(host, "alice") == own_table


@pytest.mark.parametrize("system", [None, "cronie"])
@pytest.mark.parametrize(
    ("start_at", "schedule"), [("2026-03-29 01:57", "15,45 2 * * *"), ("2026-10-25 02:57+02:00", "0,59 2 * * *")]
)
def test_a_fleet_job_runs_once_through_a_change_of_clocks(lab, store, system, start_at, schedule):
    hosts = [lab.add_host(name, timezone="Europe/Berlin", system=system) for name in ("web1", "web2")]
    settings = {"host": "store", "max_skew": 0}
    for host in hosts:
        Modules(host).cronlock_config(settings=settings, auth="hunter2")
        jobs = [{"name": "fixed", "schedule": schedule}, {"name": "each", "schedule": "* * * * *"}]
        Modules(host).cron_guarded(
            jobs=[job | {"job": f"echo $CRONLOCK_TICK >>/shared/{job['name']}"} for job in jobs], guard="cronlock"
        )
    hosts[0].run("cronlock true")  # Waits until Redis is past its start.
    for host, skew in zip(hosts, (0, -45), strict=True):
        host.start_cron(speed=20, skew=skew, start_at=start_at)
    change = 1774746000 if "03-29" in start_at else 1792890000
    wait_for(lambda: any(int(tick) >= change + 120 for tick in hosts[0].read("/shared/each").split()), "the change", 90)
    each = hosts[0].read("/shared/each").split()
    assert len(each) == len(set(each))
    assert hosts[0].read("/shared/fixed").split() == [str(change if "03-29" in start_at else change - 60)]


def test_we_and_debians_crontab_agree_on_which_lines_cost_the_file(host):
    chance = random.Random(11)
    fields = ["*", "5", "0-6", "*/2", "1,2", "1-5/2"] * 6 + [
        "61",
        "5/10",
        "*/0",
        "5-1",
        "jan",
        "sun",
        "L",
        "1~5",
        "0#2",
        "sunday",
        "-1",
        "1-",
    ]
    lines = [" ".join(chance.choices(fields, k=5)) + " true" for _ in range(150)]
    lines += [
        "A=",
        'A=""',
        "A = b c",
        "export A=b",
        'A="b',
        'A="b" # c',
        "'A B'=c",
        "\r",
        "@daily x",
        "@Daily x",
        "@never x",
        "x",
        " # c",
    ]
    lines += ["0\xa01 * * * x", "5\xa0 * * * * x", "\ufeff# c", "\xa0", "@daily\xa0solo\xa0-port=3000 x"]
    lines += ["* * * * * " + "x" * size for size in (998, 999)]
    for line in lines:
        table = Table("/var/spool/cron/crontabs/root", "root", f"{line}\n", DEBIAN)
        is_refused = host.run("crontab -n -", input=table.text, check=False).returncode != 0
        assert bool(why_dropped(table, list(faults_of(table, ["root"])))) == is_refused, line
