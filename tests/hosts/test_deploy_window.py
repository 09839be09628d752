"""Pausing many jobs for a reason, waiting for their runs, and lifting only those pauses."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.waiting import wait_for
from support.modules import HOLD, Modules, command_of, crontab, hold, set_crontab, snapshot

pytestmark = pytest.mark.hosts
JOBS = [
    {"name": "backup", "job": "echo dumped", "minute": 5},
    {"name": "mailer", "job": "echo mailed", "minute": 6, "user": "alice"},
    {"name": "off", "job": "true", "disabled": True},
]
SLOW = {"name": "slow", "job": HOLD, "schedule": "0 0 1 1 *"}
DEPLOY = {"all": True, "action": "pause", "reason": "deploy"}
PAM_GATE = """#!/bin/sh
grep -qx cron /proc/$PPID/comm || exit 0  # The crontab command comes this way too.
touch /shared/forked
until [ -e /shared/go ]; do sleep 0.1; done
"""


def reasons(modules):
    return {job["name"]: [pause["reason"] for pause in job["pauses"]] for job in modules.cron_guarded_info()["jobs"]}


def test_a_window_lifts_only_its_own_pauses_and_a_rollout_keeps_them(host, modules, dry):
    modules.cron_guarded(jobs=JOBS)
    modules.cron_guarded(name="other", job="true", minute=7, job_set="app")
    modules.cron_guarded_control(names=["mailer"], action="pause", reason="vendor is down")
    before = snapshot(host), crontab(host), crontab(host, "alice")
    assert dry.cron_guarded_control(**DEPLOY, wait=1)["changed"] and snapshot(host) == before[0]

    assert modules.cron_guarded_control(**DEPLOY)["changed"]
    assert not modules.cron_guarded_control(**{**DEPLOY, "reason": " Deploy\r\n"})["changed"]
    paused = {"backup": ["deploy"], "mailer": ["vendor is down", "deploy"], "off": [], "other": ["deploy"]}
    assert reasons(modules) == paused

    rollout = modules.cron_guarded(jobs=JOBS)
    [warning] = [problem["message"] for problem in modules.problems() if "'mailer'" in problem["message"]]
    [mailer] = modules.cron_guarded_info(name="mailer")["jobs"]
    assert not rollout["changed"]
    for text in (rollout["warnings"][-1], warning, mailer["state_reason"]):
        assert re.search(r"paused for \d+ s \(vendor is down\) and for \d+ s \(deploy\)", text)

    modules.cron_guarded_control(job_set="app", action="resume", reason="deploy")
    assert reasons(modules) == {**paused, "other": []}
    resumed = modules.cron_guarded_control(all=True, action="resume", reason="deploy")
    assert "'mailer' stays paused" in resumed["warnings"][0]
    assert (crontab(host), crontab(host, "alice")) == before[1:]

    modules.cron_guarded(jobs=[{**JOBS[1], "name": "renamed", "minute": 8}], exclusive=True)
    assert reasons(modules) == {"renamed": ["vendor is down"], "other": []}


def test_bad_options_change_nothing(host, modules):
    modules.cron_guarded(jobs=JOBS)
    before = snapshot(host)
    for options, complaint in [
        ({**DEPLOY, "all": False}, "no job is chosen"),
        ({**DEPLOY, "name": "backup"}, "name and all each choose"),
        ({**DEPLOY, "wait": "soon"}, "wait 'soon' is not valid"),
        ({**DEPLOY, "reason": ""}, "the reason is empty"),
        ({"all": True, "action": "run"}, "all is for action: pause or resume"),
    ]:
        assert complaint in modules.refusal("cron_guarded_control", **options)
    assert snapshot(host) == before


@pytest.mark.parametrize(("system", "busybox"), [(None, False), ("cronie", False), (None, True)])
def test_a_reason_stays_text_under_each_cron(host, modules, busybox):
    if busybox:
        host.use_busybox_crontab()
    modules.cron_guarded(jobs=JOBS[:1])
    before = crontab(host)
    reason = "a]\n* * * * * touch /tmp/%F # é {{ 7 * 7 }} \\"
    modules.cron_guarded_control(**{**DEPLOY, "reason": reason})
    assert [line[0] for line in crontab(host).splitlines()] == ["#", "#"]
    assert reasons(modules) == {"backup": [reason.replace("\n", " ")]}
    modules.cron_guarded_control(all=True, action="resume", reason=reason)
    assert crontab(host) == before


@pytest.mark.parametrize("system", ["cronie"])
def test_more_paused_lines_in_a_row_than_cronie_can_skip_are_refused(host, modules):
    jobs = [{"name": f"job{number}", "job": "echo " + "x" * 2000} for number in range(20)]
    modules.cron_guarded(jobs=jobs, cron_file="app", user="root")
    table = host.read("/etc/cron.d/app")
    assert "cronie cannot skip" in modules.refusal("cron_guarded_control", **DEPLOY)
    assert host.read("/etc/cron.d/app") == table
    host.write("/etc/cron.d/app", table.replace("#Ansible: job10\n", "PART=2\n#Ansible: job10\n"))
    assert modules.cron_guarded_control(**DEPLOY)["changed"]


def test_a_wait_fails_on_a_run_or_lasts_until_its_end_without_the_host_lock(host, modules):
    slow = modules.cron_guarded(jobs=[*JOBS, SLOW])["jobs"][-1]
    set_crontab(host, "@daily /usr/local/bin/solo -port=20000 true\n", "bob")
    process, _ = hold(host, slow)
    failed = modules.attempt("cron_guarded_control", **DEPLOY, wait=0)
    assert failed["failed"] and failed["unfinished"] == ["slow"] and "job 'slow' of root: held by" in failed["msg"]
    assert reasons(modules)["slow"] == ["deploy"] and "written by hand" in failed["warnings"][0]
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(modules.cron_guarded_control, name="slow", action="pause", reason="again", wait="2m")
        wait_for(lambda: "again" in crontab(host), "the second pause")
        modules.cron_guarded(name="meanwhile", job="true")
        assert not waiting.done()
        host.write("/shared/finish", "")
        assert waiting.result()["unfinished"] == [] and process.poll() == 0


@pytest.mark.faketime
def test_a_run_that_cron_has_forked_for_is_not_missed(host, modules):
    host.write("/srv/gate", PAM_GATE, 0o755)
    host.write("/etc/pam.d/cron", host.read("/etc/pam.d/cron") + "account required pam_exec.so /srv/gate\n")
    modules.cron_guarded(name="slow", job="touch /shared/ran")
    host.start_cron(speed=30)
    wait_for(host.path("/shared/forked").exists, "cron to be held up in PAM")
    assert "is starting a job" in modules.refusal("cron_guarded_control", **DEPLOY, wait=0)
    assert not host.path("/shared/ran").exists()
    host.write("/shared/go", "")
    modules.cron_guarded_control(**DEPLOY, wait="1m")
    assert host.path("/shared/ran").exists()


def test_a_shell_that_has_yet_to_start_the_guard_is_a_run(host, modules):
    [job] = modules.cron_guarded(**SLOW)["jobs"]
    host.write("/srv/slow-start", "touch /shared/started; sleep 600\n")
    host.spawn(["/bin/bash", "-c", command_of(job)], env={"BASH_ENV": "/srv/slow-start"})
    wait_for(host.path("/shared/started").exists, "the shell")
    assert "it has been launched" in modules.refusal("cron_guarded_control", **DEPLOY, wait=0)


def test_a_redis_that_does_not_answer_is_not_the_end_of_a_run(fleet_host, modules, store):
    modules.cron_guarded(**SLOW, guard="cronlock")
    assert modules.cron_guarded_control(**DEPLOY, wait=0)["unfinished"] == []
    store.redis.kill()
    assert "Redis could not tell" in modules.refusal("cron_guarded_control", **DEPLOY, wait=0)


def test_the_playbooks_pause_every_host_before_any_waits(lab, store, playbooks):
    hosts = [lab.add_host(f"web{number}", users=["alice"], sshd=True) for number in (1, 2)]
    for host in hosts:
        Modules(host).cronlock_config(settings={"host": "store"}, auth="hunter2")
        [slow] = Modules(host).cron_guarded(**SLOW, guard="cronlock")["jobs"]
    Modules(hosts[1]).cron_guarded(jobs=JOBS[:1], job_set="app")
    before = [crontab(host) for host in hosts]

    typo = playbooks.run("pause", cronlock_names="backup, slwo", check=False)
    assert typo.returncode and "job named 'slwo'." in typo.words and [crontab(host) for host in hosts] == before
    assert "job in job_set 'ap'" in playbooks.run("resume", cronlock_set="ap", check=False).words

    hold(hosts[1], slow)
    window = {"cronlock_all": True, "cronlock_reason": "deploy", "cronlock_job_set": "the role's"}
    with ThreadPoolExecutor() as pool:
        pausing = pool.submit(playbooks.prepared("pause", "--forks=1", **window, cronlock_wait="5m"))
        wait_for(lambda: pausing.done() or crontab(hosts[1]).count("#PAUSED") == 2, "the last host", timeout=120)
        assert not pausing.done(), pausing.result().stdout
        hosts[1].write("/shared/finish", "")
        pausing.result()
    playbooks.run("resume", **window)
    assert [crontab(host) for host in hosts] == before


def test_a_host_that_stays_busy_keeps_the_deploy_from_every_host(lab, playbooks):
    hosts = [lab.add_host(f"web{number}", sshd=True) for number in (1, 2)]
    for host in hosts:
        [slow] = Modules(host).cron_guarded(**SLOW)["jobs"]
    hold(hosts[1], slow)
    deploy = {"hosts": "all", "gather_facts": False, "tasks": [{"ansible.builtin.raw": "touch /shared/deployed"}]}
    plays = [{"import_playbook": "ops.cronlock.pause"}, deploy]
    done = playbooks.run(plays, cronlock_set="default", cronlock_wait=0, check=False)
    assert done.returncode and "Jobs may still run on web2." in done.words and "job 'slow' of root" in done.words
    assert not hosts[0].path("/shared/deployed").exists()
