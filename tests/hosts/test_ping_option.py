"""cron_guarded's `ping`: the file that holds the URLs, and all the places that they must not reach."""

import json

import pytest

from support.modules import Modules, crontab, snapshot

pytestmark = pytest.mark.hosts
SECRET = "s3cr3t"
URL = f"http://localhost:9/{SECRET}"
BACKUP = {"name": "backup", "job": "true", "minute": 5, "user": "alice"}


def ping_files(host):
    paths = host.run("find /var/lib/cronlock -name '*.ping*'", check=False).stdout.split()
    return {path: host.read(path) for path in paths}


def test_the_file_follows_the_option(host, modules, dry):
    before = snapshot(host)
    assert dry.cron_guarded(**BACKUP, ping=URL)["changed"] and snapshot(host) == before
    modules.cron_guarded(**BACKUP, ping=f" {URL}\r\n")
    [(path, text)] = ping_files(host).items()
    assert text == f"url={URL}\n" and host.run(["stat", "-c", "%U %a", path]).stdout == "alice 600\n"
    assert " -ping " in crontab(host, "alice") and not modules.cron_guarded(**BACKUP, ping=URL)["changed"]

    events = {"Failure": f"{URL}?down", "success": f"{URL}?up", "start": ""}
    assert dry.cron_guarded(**BACKUP, ping=events)["changed"] and ping_files(host) == {path: text}
    changed = modules.cron_guarded(**BACKUP, ping=events)
    assert changed["changed"] and "diff" not in changed
    assert ping_files(host) == {path: f"success={URL}?up\nfailure={URL}?down\n"}

    assert dry.cron_guarded(**BACKUP, ping=False)["changed"] and ping_files(host)
    modules.cron_guarded(**BACKUP, ping=False)
    assert not ping_files(host) and "-ping" not in crontab(host, "alice")


def test_a_default_can_be_turned_off_and_the_file_moves_and_goes_with_its_job(host, modules):
    def apply(*jobs):
        modules.cron_guarded(jobs=list(jobs), job_defaults={"ping": URL}, exclusive=True)
        return [host.run(["stat", "-c", "%U", path]).stdout.strip() for path in ping_files(host)]

    assert apply(BACKUP, {**BACKUP, "name": "silent", "ping": ""}) == ["alice"]
    assert apply({**BACKUP, "user": "bob", "port": 20000}) == ["bob"]
    assert apply() == []


def test_verification_finds_a_missing_file_and_a_link_in_its_place_is_not_followed(host, modules):
    modules.cron_guarded(**BACKUP, ping=URL)
    [path] = ping_files(host)
    host.write("/srv/other", "untouched")
    host.run(["ln", "-sf", "/srv/other", path], user="alice")
    assert [(problem["severity"], problem["kind"]) for problem in modules.problems()] == [("error", "no_ping")]
    assert modules.cron_guarded(**BACKUP, ping=URL)["changed"]
    assert modules.problems() == [] and host.read("/srv/other") == "untouched"


def test_no_entry_is_written_without_its_file_and_no_file_stays_without_its_entry(host, modules):
    modules.cronlock_guards()
    host.run("useradd --create-home carol")
    refusal = Modules(host, "carol").refusal("cron_guarded", name="x", job="true", ping=URL, bin_dir="/usr/local/bin")
    assert "its ping URL cannot be stored" in refusal and crontab(host, "carol") == ""

    refusing = '#!/bin/sh\ncase "$*" in *-l*|*-V*) exec /usr/bin/crontab.real "$@";; esac\nexit 1\n'
    host.run("mv /usr/bin/crontab /usr/bin/crontab.real")
    host.write("/usr/bin/crontab", refusing, 0o755)
    assert "No crontab was changed" in modules.refusal("cron_guarded", **BACKUP, ping=URL)
    assert not ping_files(host)


def test_a_mistake_is_refused_without_showing_the_url(host, modules):
    mistakes = [
        ({"jobs": [{**BACKUP, "ping": f"ftp://localhost/{SECRET}"}]}, "ping is not an http or https URL"),
        ({"jobs": [{**BACKUP, "pnig": URL}]}, "did you mean ping?"),
        ({"jobs": [[{**BACKUP, "ping": URL}]]}, "a list is not a dictionary"),
        ({"jobs": [f"ping:{URL}"]}, "is not a dictionary"),
        ({"jobs": [BACKUP], "job_defaults": {"ping": URL}, "exclusive": "perhaps"}, "exclusive"),
        ({**BACKUP, "pnig": URL}, "Unsupported parameters"),
    ]
    for options, complaint in mistakes:
        result = modules.attempt("cron_guarded", **options)
        assert complaint in result["msg"] and SECRET not in json.dumps(result)
    assert "Invoked with" in host.syslog() and SECRET not in host.syslog()


def test_a_url_reaches_no_output_log_crontab_or_command_line(lab, playbooks):
    host = lab.add_host("web1", users=["alice"], sshd=True)
    # Each program of a rollout is started by this Python, or is one of its ancestors.
    host.write("/srv/python", '#!/bin/sh\nps -eww -o args >>/shared/commands\nexec /usr/bin/python3 "$@"\n', 0o755)
    playbooks.host_vars("web1", ansible_python_interpreter="/srv/python")
    host.spawn("while sleep 0.05; do ps -eww -o args >>/shared/commands; done")
    jobs = [{**BACKUP, "ping": {"start": f"{URL}/1"}}, {**BACKUP, "name": "by default"}]
    settings = {"cronlock_jobs": jobs, "cronlock_job_defaults": {"ping": f"{URL}/2"}}
    shown = playbooks.run("rollout", "-vvv", "--diff", **settings).stdout

    single = {"ops.cronlock.cron_guarded": {**BACKUP, "name": "single", "ping": f"{URL}/3"}}
    shown += playbooks.run([{"hosts": "all", "gather_facts": False, "tasks": [single]}], "-vvv", "--diff").stdout
    assert sorted(ping_files(host).values()) == [f"start={URL}/1\n", f"url={URL}/2\n", f"url={URL}/3\n"]

    bad_job = {**BACKUP, "guard": "cronlock", "ping": f"localhost/{SECRET}"}
    for mistake in ({"cronlock_jobs": [bad_job]}, {**settings, "cronlock_jobs": [jobs], "cronlock_state": "here"}):
        refused = playbooks.run("rollout", "-vvv", check=False, **mistake)
        assert refused.returncode
        shown += refused.stdout

    places = {
        "+#Ansible: single": shown,
        "cron_guarded: Invoked with": host.syslog(),
        "-name=single": crontab(host, "alice"),
        "/srv/python": host.read("/shared/commands"),
    }
    for sign_of_life, text in places.items():
        assert sign_of_life in text
        assert [line for line in text.splitlines() if SECRET in line] == []
