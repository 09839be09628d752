"""Today's results and JSON have all that those of 1.1.1 had, for a host that each has brought to the same state."""

import json
import re

import pytest

from lab import Lab
from support import COLLECTIONS
from support.modules import Modules, launch, set_crontab
from support.playbooks import Playbooks
from support.release import HOUR, by_name, clock_at, daily_at, differences, gated_job, release_modules, start

pytestmark = [pytest.mark.hosts, pytest.mark.faketime]
TIMES_AS_TEXT = {"started", "ended", "last_success", "since", "generated"}
VARYING = {
    # Times, and the fence, which is one.
    *("time", "clock", "clock_offset", "offset", "duration", "age", "expires_in", "silent_for", "held_until"),
    *("proof_since", "fence"),
    # Pids, and names that are random.
    *("pid", "stop.stopped", "server", "redis_server", "backup_file"),
    # The text of entries.
    *("entry", "diff.before", "diff.after"),
    # Sentences for people.
    *("msg", "message", "warnings", "state_reason", "adoption.reason", "skipped_lines.reason"),
    *("before_header", "after_header"),
}
BOBS_COMMANDS = ["echo adopt me", "flock /tmp/lock echo adopt me too", "/usr/local/bin/solo -port=3000 true", "missing"]
FLEET = {"guard": "cronlock"}
FAILING = {"job": "echo vendor is down; exit 3", "output": "keep", "retries": 1, "retry_delay": 0}


def jobs_with(tick):
    in_tokyo = {"schedule": daily_at(tick, 9), "timezone": "Asia/Tokyo", "catch_up": "6h"}
    return [
        gated_job("running"),
        gated_job("fleet-running", **FLEET, lock_group="db"),
        {"name": "failed", **FAILING, "user": "alice"},
        {"name": "fleet-failed", **FAILING, **FLEET},
        {"name": "fleet-ok", "job": "echo sent", **FLEET, **in_tokyo},
        {"name": "paused", "job": "true", "cron_file": "app", "user": "root", "ping": "http://127.0.0.1:8080/s3cret"},
        {"name": "disabled", "job": "true", "disabled": True},
    ]


def answers_on_a_rich_host(lab, modules_on, collections, tick, folder):
    """Each public module, each command that prints JSON, and the audit, in states that fill their answers."""

    def printed(command):
        return json.loads(host.run(command).stdout)

    lab.add_host("store").start_redis("--requirepass", "hunter2")
    host = lab.add_host("web1", users=["alice", "bob"], sshd=True)
    modules = modules_on(host)
    set_crontab(host, "".join(f"{daily_at(tick)} {command}\n" for command in BOBS_COMMANDS), "bob")
    settings = {"host": "store", "max_skew": 0, "grace": HOUR}
    answers = {"config": modules.cronlock_config(settings=settings, auth="hunter2")}
    answers["guards"] = modules.cronlock_guards()
    answers["adopt"] = modules.cron_guarded_adopt(user="bob", match="adopt me", backup=True)
    answers["apply"] = modules.cron_guarded(jobs=jobs_with(tick), schedule=daily_at(tick), backup=True, verify=True)

    entries = by_name(answers["apply"])
    start(host, [entries["running"], entries["fleet-running"]], tick + 2)
    for name in ("failed", "fleet-failed", "fleet-ok", "running"):
        launch(host, entries[name], env=clock_at(tick + 2))
    answers["run"] = modules.cron_guarded_control(name=answers["adopt"]["jobs"][0]["name"], action="run")
    answers["pause"] = modules.cron_guarded_control(names=["paused", "none"], action="pause", reason="deploy", wait=30)

    answers["info"] = modules.cron_guarded_info(verify=True, output=True, forecast=True)
    answers["verify"] = modules.cron_guarded_verify()
    for command in ("list", "show fleet-failed", "verify"):
        answers[f"cronctl {command}"] = printed(f"cronctl {command} --json")
    for command in ("--status", "--status fleet-ok unused", "--check", "--settings"):
        answers[f"cronlock {command}"] = printed(f"cronlock --json {command}")
    folder.mkdir()
    Playbooks(lab, folder).run("audit", env={"ANSIBLE_COLLECTIONS_PATH": str(collections)}, cronlock_audit_output=True)
    answers["audit"] = json.loads((folder / "cronlock-audit.json").read_text())

    answers["stop"] = modules.cron_guarded_control(name="fleet-running", action="stop")
    answers["resume"] = modules.cron_guarded_control(name="paused", action="resume")
    answers["restore"] = modules.cron_guarded_adopt(all_tables=True, state="absent", backup=True)
    answers["uninstall"] = modules.cronlock_guards(state="absent")
    return answers


def comparable(value, key=""):
    """Keeps of each value what must not change: of a time, its form; of a record from Redis, its fields."""
    if isinstance(value, str) and key in TIMES_AS_TEXT:
        return re.sub(r"\d", "0", value)
    if isinstance(value, str) and key in ("history", "success", "successes"):
        return comparable([dict(field.split("=", 1) for field in line.split("\t")) for line in value.splitlines()])
    if key == "backup_files":
        return {table: type(copy) for table, copy in value.items()}
    if key == "problems":  # Their order goes by severity, and beyond that by their wording.
        return sorted(value, key=lambda problem: (problem["severity"], problem["kind"]))
    if isinstance(value, dict):
        return {name: comparable(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [comparable(item) for item in value]
    return value


def test_no_key_is_lost_and_no_value_changes(lab, release, tick, tmp_path):
    before = answers_on_a_rich_host(lab, release_modules, release, tick, tmp_path / "before")
    with Lab() as another_lab:
        after = answers_on_a_rich_host(another_lab, Modules, COLLECTIONS, tick, tmp_path / "after")

    jobs = before["info"]["jobs"]
    assert {job["state"] for job in jobs} == {"ok", "failing", "never_run", "running", "paused", "disabled"}
    assert {job["kind"] for job in jobs} == {"managed", "adopted", "hand_written"}
    assert by_name(before["info"])["failed"]["last_failure_output"]["text"] == "vendor is down\n" * 2
    assert before["info"]["unguarded"] and before["adopt"]["skipped_lines"] and before["audit"]["problems"]

    # Two changes are meant. Since 2.0.0, Redis keeps a proof for every job that has ticks.
    for was, now in zip(*(each["cronlock --status"]["locks"] for each in (before, after)), strict=True):
        was["proof_since"] = was["proof_since"] or now["proof_since"]
    # And a newly adopted line's lock ends with its command.
    for answer in (before["info"], before["cronctl list"], before["audit"]["hosts"]["web1"]):
        [adopted] = [job for job in answer["jobs"] if job["kind"] == "adopted"]
        adopted["release_on_exit"] = True
    assert differences(comparable(before), comparable(after), VARYING) == {}
