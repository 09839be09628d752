"""A job finds in the process list what it would find without a guard, and what it leaves running lives on."""

import fcntl

import pytest

from lab.waiting import wait_for
from support.modules import HOLD, Modules, command_of, crontab, hold, launch, set_crontab

pytestmark = pytest.mark.hosts
# Each prints a line or a pid for each process that it finds. In a pipe, ps would now and then see the script's fork.
SEARCHES = [
    'pgrep -f "$0"',
    'pgrep -u "$LOGNAME" -f "$(basename "$0")"',
    'ME=${0##*/}; pgrep --full -- "$ME"',
    "pgrep -f $(basename ${BASH_SOURCE[0]} .sh)",
    "pgrep -fi 'NIGHT(ly|s)'",
    "pgrep -f 'python.*sync'",
    "pgrep watchdog",
    "pgrep -f 'job|output|ping'",
    "pidof python3",
    'ps uww -U "$LOGNAME" >/shared/ps; grep "[s]ync" /shared/ps',
    "/bin/ps -efww |\n  grep -w -e other -e nightly | grep -v grep",
    r"ps -eo pid,args | grep 'other\|nightly' | grep -v grep",
    'ps axww >/shared/ps; awk "/$LOGNAME-sync/" /shared/ps',
    'pidof -x "${0##*/}"',
    'pgrep -f "^/bin/bash $0"',
]
FORMS = {
    "plain": "{}",
    "piped": "{} | cat",
    "asleep": "sleep 0.1; {}",
    "bracketed": "(sleep 0.1; {})",
    "bash": "{}",
}


def counting_script():
    """Jobs of other users run meanwhile, and each has a script of its own name."""
    steps = "".join(f'{{\n{search}\n}} >"$0.found"\nwc -l <"$0.found" >>"$0.counts"\n' for search in SEARCHES)
    return f'#!/bin/bash\n: >"$0.counts"\nexec 9</shared/turn; flock 9\n{steps}mv "$0.counts" "$0.done"\n'


@pytest.mark.parametrize(("system", "is_busybox"), [(None, False), ("cronie", False), (None, True)])
def test_under_real_cron_a_job_counts_what_it_counted_unguarded(lab, system, is_busybox):
    kinds = {f"{way}{form}": (way, form) for form in FORMS for way in ("bare", "taken")}
    kinds.update(managedplain=("managed", "plain"), fleetplain=("fleet", "plain"))
    host = lab.add_host("web1", users=list(kinds), system=system)
    modules = Modules(host)
    host.start_redis()
    if is_busybox:
        host.use_busybox_crontab()
    modules.cronlock_config(settings={"host": "127.0.0.1", "max_skew": 0})
    for user, (way, form) in kinds.items():
        script = f"/shared/{user}-sync.sh"
        host.write(script, counting_script(), mode=0o755)
        if way in ("managed", "fleet"):
            guard = "solo" if way == "managed" else "cronlock"
            modules.cron_guarded(name="nightly", job=script, user=user, guard=guard, output="keep")
        else:
            shell = "SHELL=/bin/bash\n" if form == "bash" else ""
            set_crontab(host, f"{shell}* * * * * {FORMS[form].format(script)}\n", user)
        if way == "taken":
            assert modules.cron_guarded_adopt(user=user)["jobs"]
    host.write("/shared/turn", "")
    with open(host.path("/shared/turn")) as turn:
        # Another user's guard has its arguments while Python starts, so nobody counts until every job has begun.
        fcntl.flock(turn, fcntl.LOCK_EX)
        host.start_cron(busybox=True) if is_busybox else host.start_cron(start_at=host.now() // 60 * 60 + 57)
        wait_for(lambda: len(list(host.path("/shared").glob("*.counts"))) == len(kinds), "the jobs", timeout=120)

    def counts(user):
        found = wait_for(lambda: host.read(f"/shared/{user}-sync.sh.done"), f"the job of {user}", timeout=120)
        return dict(zip(SEARCHES, map(int, found.split()), strict=True))

    for user, (_, form) in kinds.items():
        assert counts(user) == counts(f"bare{form}"), user
    assert counts("bareplain")[SEARCHES[0]] > 0


def test_a_hidden_guard_is_still_known_by_its_job(host, modules):
    [job] = modules.cron_guarded(name="nightly", job=HOLD, user="alice")["jobs"]
    guard, _ = hold(host, job)
    assert "nightly" not in host.run("ps axww").stdout
    for _ in range(2):
        assert "while [ ! -e /shared/finish ]" in modules.cron_guarded_info()["jobs"][0]["holder"]["command"]
    other = host.run(command_of(job).replace("-name=nightly", "-name=other"), "alice", check=False)
    assert other.returncode == 98 and "taken by something else" in other.stderr
    assert modules.cron_guarded_control(name="nightly", action="stop")["changed"] and guard.wait(30)


def test_older_adopted_lines_get_their_exec_and_still_restore(host, modules):
    original = "@daily a\n@daily sleep 5; b\n@daily ( sleep 5 && c )\n@daily CRONLOCK_KEY=k cronlock d\n"
    set_crontab(host, original)
    modules.cron_guarded_adopt()
    current = crontab(host)
    set_crontab(host, current.replace("exec ", "").replace("{ ", "(").replace("'(c )'; }", "'c ')"))
    assert modules.cron_guarded_adopt()["changed"] and crontab(host) == current
    assert not modules.cron_guarded_adopt()["changed"]
    modules.cron_guarded_adopt(state="absent")
    assert crontab(host) == original


RESTART = "#!/bin/sh\necho restarted >>/shared/runs\nnohup sleep 600 >/dev/null 2>&1 &\n"


@pytest.mark.parametrize(("line", "runs"), [("/srv/restart", 3), ("/srv/restart & true", 1)])
def test_an_adopted_script_restarts_its_daemon_each_time_unless_the_line_is_what_goes_on(host, modules, line, runs):
    host.write("/srv/restart", RESTART, mode=0o755)
    set_crontab(host, f"@daily {line}\n")
    [job] = modules.cron_guarded_adopt()["jobs"]
    for _ in range(3):
        earlier = host.syslog().count("outcome=")
        host.spawn(command_of(job))
        wait_for(lambda n=earlier: host.syslog().count("outcome=") > n or runs == 1, "the launch to end")
        wait_for(lambda: host.read("/shared/runs"), "the first run")
    wait_for(lambda: host.syslog().count("outcome=") >= 2, "the later launches")
    assert host.read("/shared/runs").count("restarted") == runs


@pytest.mark.parametrize("guard", ["solo", "cronlock"])
def test_a_job_is_stuck_at_the_first_skip_that_a_leftover_causes(fleet_host, modules, guard):
    host = fleet_host
    host.write("/srv/restart", RESTART, mode=0o755)
    [job] = modules.cron_guarded(name="agent", job="/srv/restart", guard=guard)["jobs"]
    host.spawn(command_of(job), env={"CRONLOCK_NOW": "yes"})
    wait_for(lambda: "background" in modules.cron_guarded_info()["jobs"][0]["state_reason"], "the command to end")
    assert modules.cron_guarded_info()["jobs"][0]["state"] == "running"
    first, second = (launch(host, job).stderr for _ in range(2))
    assert "is stuck" in first and "set release_on_exit: true" in first and second == ""
    assert modules.cron_guarded_info()["jobs"][0]["state"] == "stuck"
    assert ["release_on_exit" in each["message"] for each in modules.problems() if each["kind"] == "stuck"] == [True]
