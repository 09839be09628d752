"""Every key that the release returned is still returned."""

import json
import sys

import pytest
import yaml

from support import COLLECTIONS
from support.modules import HOLD, Modules, hold, launch, set_crontab
from support.playbooks import ansible
from support.release import keys_in

pytestmark = pytest.mark.hosts


def answers_of(host, modules, config):
    """Each module and each of the operator's commands, in states that fill their answers."""
    answers = {"config": modules.cronlock_config(**config), "guards": modules.cronlock_guards()}
    set_crontab(host, "@daily echo adopt me\n@daily flock /tmp/lock true\n@daily solo -port=3000 true\n", "bob")
    answers["adopt"] = modules.cron_guarded_adopt(user="bob", match="adopt|flock", backup=True)
    guards = {"local": "solo", f"fleet-{host.name}": "cronlock"}
    jobs = [{"name": name, "job": HOLD, "guard": guard} for name, guard in guards.items()]
    answers["apply"] = modules.cron_guarded(jobs=jobs, user="root", cron_file="app", backup=True, verify=True)
    host.write("/shared/finish", "")
    for name, guard in guards.items():
        answers[f"run {guard}"] = modules.cron_guarded_control(name=name, action="run")
    host.path("/shared/finish").unlink()
    for job in answers["apply"]["jobs"]:
        hold(host, job)
        launch(host, job)
    answers["info"] = modules.cron_guarded_info(verify=True)
    answers["verify"] = modules.cron_guarded_verify()
    for command in ("--status", f"--status fleet-{host.name}", "--check", "--settings"):
        answers[command.removesuffix(host.name)] = json.loads(host.run(f"cronlock --json {command}").stdout)
    for name, guard in guards.items():
        answers[f"stop {guard}"] = modules.cron_guarded_control(name=name, action="stop")
    for action in ("pause", "resume"):
        answers[action] = modules.cron_guarded_control(name="local", action=action)
    answers["uninstall"] = modules.cronlock_guards(state="absent")
    return answers


def controller_answers(collections, info, folder):
    tasks = [
        {"ops.cronlock.cronlock_preflight": {"registered": "cron"}, "register": "preflight"},
        {"ops.cronlock.cronlock_audit": {"registered": "cron", "dest": "report"}, "register": "audit"},
        {"ansible.builtin.copy": {"content": "{{ [preflight, audit] | to_json }}", "dest": "results.json"}},
    ]
    folder.mkdir()
    (folder / "play.yml").write_text(yaml.safe_dump([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    (folder / "cron.json").write_text(json.dumps({"cron": info, "ansible_python_interpreter": sys.executable}))
    arguments = "--inventory=web,", "--connection=local", "--extra-vars=@cron.json", "play.yml"
    ansible("ansible-playbook", *arguments, cwd=folder, env={"ANSIBLE_COLLECTIONS_PATH": str(collections)})
    preflight, audit = json.loads((folder / "results.json").read_text())
    return {"preflight": preflight, "audit": audit, "report": json.loads((folder / "report.json").read_text())}


def test_no_key_is_lost(release, lab, host, config, old, tmp_path):
    before = answers_of(host, old, config)
    before |= controller_answers(release, before["info"], tmp_path / "before")
    new_host = lab.add_host("web2", users=["alice", "bob"])
    after = answers_of(new_host, Modules(new_host), config)
    after |= controller_answers(COLLECTIONS, after["info"], tmp_path / "after")
    assert {
        ".info.jobs[].holder.pid",
        ".info.jobs[].history[].outcome",
        ".info.problems[].kind",
        ".adopt.skipped_lines[].reason",
        ".--status.locks[].holder.fence",
        ".report.hosts.web.jobs[].state",
    } <= keys_in(before)
    assert keys_in(before) - keys_in(after) == set()
