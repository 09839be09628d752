"""The playbooks on fleets that are slow, partly silent or partly left out."""

import json

import pytest
from ansible_collections.ops.cronlock.plugins.plugin_utils import _rollout as gaps

from support.modules import HOLD, Modules, crontab, hold, set_crontab

pytestmark = pytest.mark.hosts
FREE = {"ANSIBLE_STRATEGY": "free"}
MAILER = {"name": "mailer", "job": "hostname >>/shared/mailed", "schedule": "0 8 * * *", "guard": "cronlock"}


@pytest.fixture
def hosts(lab):
    return [lab.add_host(name, sshd=True) for name in ("web1", "web2")]


@pytest.fixture
def slow_web2(hosts, playbooks):
    hosts[1].write("/srv/python", '#!/bin/sh\nsleep 2\nexec /usr/bin/python3 "$@"\n', 0o755)
    playbooks.host_vars("web2", ansible_python_interpreter="/srv/python")


def install(host, *jobs):
    Modules(host).cronlock_config(settings={"host": "store"}, auth="hunter2")
    return Modules(host).cron_guarded(jobs=list(jobs))["jobs"]


def test_the_playbooks_wait_for_a_slow_host_under_the_free_strategy(hosts, slow_web2, store, playbooks):
    install(hosts[1], MAILER)
    playbooks.run("audit", env=FREE)
    assert list(json.loads((playbooks.folder / "cronlock-audit.json").read_text())["hosts"]) == ["web1", "web2"]
    playbooks.run("run_now", env=FREE, cronlock_job="mailer")
    assert hosts[0].read("/shared/mailed") == "web2\n"


def test_a_play_of_ones_own_is_told_that_it_compares_too_early(hosts, playbooks):
    """`serial` is the one way to be certain that a host has not answered yet."""
    tasks = [
        {"ops.cronlock.cron_guarded_info": {"verify": True}, "register": "cron"},
        {"ops.cronlock.cronlock_audit": {"registered": "cron", "dest": "report"}},
    ]
    play = {"hosts": "all", "gather_facts": False, "strategy": "free", "serial": 1, "tasks": tasks}
    done = playbooks.run([play], check=False)
    assert "cannot be compared: nothing is registered as 'cron' yet on web2" in done.words
    assert done.returncode and not (playbooks.folder / "report.json").exists()


def test_no_hosts_is_not_a_clean_audit(playbooks):
    done = playbooks.run("audit", cronlock_hosts="typo", check=False)
    assert done.returncode and "No host matches 'typo'" in done.words


def test_a_host_that_ansible_warns_about_is_audited(hosts, playbooks):
    # ansible-core 2.16 warns only of a Python that is not at the distribution's usual path.
    playbooks.host_vars("web2", ansible_python_interpreter="auto", ansible_interpreter_python_fallback=["/bin/python3"])
    done = playbooks.run("audit")
    assert "[WARNING]" in done.words and "/bin/python3" in done.words
    assert list(json.loads((playbooks.folder / "cronlock-audit.json").read_text())["hosts"]) == ["web1", "web2"]


def test_a_silent_host_is_not_said_to_lack_the_job(hosts, playbooks):
    hosts[1].run("kill $(cat /run/sshd.pid)")
    done = playbooks.run("pause", cronlock_job="mailer", check=False)
    assert done.returncode and "did not reach: web2" in done.words and "No host that answered has" in done.words


def test_run_now_runs_a_fleet_job_though_the_first_host_has_it_under_solo(hosts, store, playbooks):
    install(hosts[0], MAILER | {"guard": "solo"})
    install(hosts[1], MAILER)
    playbooks.run("run_now", cronlock_job="mailer")
    assert sorted(hosts[0].read("/shared/mailed").split()) == ["web1", "web2"]


def test_stop_names_a_run_on_a_host_that_it_leaves_out(hosts, store, playbooks):
    for host in hosts:
        [job] = install(host, MAILER | {"job": HOLD})
    hold(hosts[1], job)
    assert "still holds its lock, on web2" in playbooks.run("stop", "--limit=web1", cronlock_job="mailer").words


def test_a_limited_rollout_claims_nothing_of_the_other_hosts(hosts, store, playbooks):
    install(hosts[1], MAILER)
    set_crontab(hosts[0], f"0 8 * * * {MAILER['job']}\n")
    variables = {"cronlock_jobs": [MAILER], "cronlock_redis_host": "store", "cronlock_redis_password": "hunter2"}
    done = playbooks.run([{"import_playbook": "ops.cronlock.rollout", "vars": variables}], "--limit=web1", "--check")
    assert "runs unguarded on web1 until" in done.words and "unguarded on web2" not in done.words
    assert "Not asked, as this rollout leaves them out: web2" in done.words


def test_jobs_that_cannot_be_worked_out_are_not_taken_for_none(hosts, playbooks):
    playbooks.host_vars("web1", cronlock_jobs="{{ not_set }}")
    playbooks.host_vars("web2", cronlock_jobs=[MAILER])
    done = playbooks.run("rollout", "--check", check=False)
    assert "the jobs of web1 cannot be worked out" in done.words


# A job's options, and the lines that root has for it. COMMAND is the job's own command.
TAKEOVERS = {
    "padded": ({"minute": 5}, "05 * * * * COMMAND"),
    "aliases": ({"minute": 0, "dom": 1, "dow": 2}, "0 * 1 * 2 COMMAND"),
    "listed": ({"minute": [0, 30]}, "0,30 * * * * COMMAND"),
    "spread": ({"minute": "H(7-7)"}, "7 * * * * COMMAND"),
    "word": ({"special_time": "@Daily"}, "@daily COMMAND"),
    "by_hand": ({"minute": 1}, "1 * * * * solo -port=3000 COMMAND"),
    "adopted": ({"minute": 2}, "2 * * * * COMMAND"),
    "adopted_elsewhen": ({"minute": 2}, "3 * * * * COMMAND"),
    "marked": ({"minute": 3}, "#Ansible: marked\n4 * * * * COMMAND"),
    "marked_otherwise": ({"minute": 4}, "#Ansible: other\n4 * * * * COMMAND"),
    "percent": ({"minute": 6, "job": "echo percent +%F"}, "6 * * * * COMMAND +\\%F"),
    "other_user": ({"minute": 8, "user": "alice"}, "8 * * * * COMMAND"),
    "other_file": ({"minute": 9, "user": "root", "cron_file": "app"}, "9 * * * * COMMAND"),
    "with_input": ({"minute": 13, "job": "echo with_input %text"}, "13 * * * * COMMAND %text"),
    "repeated": ({"minute": 10}, "10 * * * * COMMAND\n10 * * * * COMMAND"),
    "in_file": ({"minute": 11, "user": "root", "cron_file": "/etc/cron.d/../cron.d/app"}, ""),
    "default_user": ({"minute": 12}, ""),
}


def test_the_rollout_warns_of_exactly_the_twins_that_the_module_leaves(fleet_host, modules):
    lines = [text.replace("COMMAND", f"echo {name}") for name, (_, text) in TAKEOVERS.items()]
    set_crontab(fleet_host, "\n".join(lines) + "\n")
    set_crontab(fleet_host, "12 * * * * echo default_user\n", "bob")
    fleet_host.write("/etc/cron.d/dropped", "1 * * * * root echo lost\nnot a job\n#2 * * * * root true\n")
    fleet_host.write("/etc/cron.d/app", "11 * * * * root echo in_file\n")
    modules.cron_guarded_adopt(match="echo adopted")
    jobs = [
        {"name": name, "job": f"echo {name}", "guard": "cronlock", **options}
        for name, (options, _) in TAKEOVERS.items()
    ]
    warnings = gaps.find_gaps({"web1": modules.cronlock_host(step="preview", jobs=jobs)})
    modules.cron_guarded(jobs=jobs)
    after = modules.cron_guarded_info(ask_redis=False)
    loose = after["unguarded"] + [job for job in after["jobs"] if job["guard"] == "solo"]
    twins = {line["command"].split()[1] for line in loose if line["enabled"]}
    [warning] = [text for text in warnings if "twin" in text]
    assert {name for name in TAKEOVERS if repr(name) in warning} == twins, crontab(fleet_host)
    assert {"other_user", "other_file", "default_user"} <= twins
    assert twins.isdisjoint({"padded", "aliases", "spread", "adopted"})


def test_a_rollout_says_where_a_fleet_job_stays_unguarded(fleet_host, modules):
    mailer = {"name": "mailer", "job": "mail", "guard": "cronlock", "minute": 0, "hour": 8}
    elsewhere = modules.cronlock_host(step="preview", jobs=[mailer])
    cases = [
        ([], "0 8 * * * mail", "will stay unguarded on b"),
        ([mailer | {"guard": "solo"}], "0 8 * * * mail", "will stay unguarded on b"),
        ([mailer | {"state": "absent"}], "#Ansible: mailer\n0 8 * * * mail", "runs unguarded on b until"),
        ([mailer], "00 08 * * * mail", "runs unguarded on b until the rollout gets there"),
        ([mailer], "0 9 * * * mail", "unguarded twin on b"),
        ([mailer | {"hour": 25}], "0 8 * * * mail", "on b, where the role will refuse cronlock_jobs: job 'mailer'"),
        ([], "0 8 * * * other", None),
    ]
    for listed, lines, warning in cases:
        set_crontab(fleet_host, lines + "\n")
        found = gaps.find_gaps({"a": elsewhere, "b": modules.cronlock_host(step="preview", jobs=listed)})
        assert [warning in text and "'mailer'" in text for text in found] == ([True] if warning else []), found

    set_crontab(fleet_host, "0 8 * * * mail\n")
    defaults = {"guard": "cronlock", "hour": 8, "catch_up": "1h", "lock_group": "db"}
    preview = modules.cronlock_host(
        step="preview", jobs=[{"name": "mailer", "job": "mail", "minute": 0}], job_defaults=defaults
    )
    [gap] = gaps.find_gaps({"b": preview})
    assert "runs unguarded on b until" in gap
    [gap] = gaps.find_gaps({"a": elsewhere, "b": {"unreachable": True, "msg": "no route"}})
    assert "on b, which did not answer" in gap
