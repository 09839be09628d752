"""Kept output and pings under real cron, with real HTTP and HTTPS servers on the host's loopback."""

import json
import re
import time
from pathlib import Path

import pytest

from lab.redis_servers.certificates import Certificates
from lab.waiting import wait_for
from support import monitor
from support.manual import examples
from support.modules import PYTHON, crontab, launch

pytestmark = pytest.mark.hosts
HTTP = "http://127.0.0.1:8080"
HTTPS = "https://localhost:8443"
NOT_HTTPS = "the monitor redirected it to a URL that is not https"
AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"
HOSTILE = r"printf '{{ 6*7 }} {%% raise %%} <script>\033[2J\377 API_TOKEN=hunter2\n'; exit 3"
AS_TEXT = "{{ 6*7 }} {% raise %} <script>\\x1b[2J\\xff API_TOKEN=********\n"


@pytest.fixture
def certificates(lab, host):
    """Starts both monitors. The host does not trust their authority yet."""
    files = Certificates(lab.shared)
    tls = [path.replace(str(lab.shared), "/shared") for path in (files.server_cert, files.server_key)]
    for arguments in (["8080", "/shared/http"], ["8443", "/shared/https", *tls]):
        host.spawn([PYTHON, monitor.__file__, *arguments])
        wait_for(host.path(arguments[1]).exists, "the monitor to listen")
    return files


def trust(host, certificates):
    """A Python that is not the system's has a list of authorities of its own."""
    host.write(AUTHORITIES, Path(certificates.ca).read_text())
    pythons_list = host.run([PYTHON, "-c", "import ssl; print(ssl.get_default_verify_paths().openssl_cafile)"]).stdout
    host.run(["mount", "--bind", AUTHORITIES, pythons_list.strip()])


def heard(host, log, path):
    def requests():
        return [request for request in monitor.requests_in(host.read(log)) if request["path"] == path]

    return wait_for(requests, f"a ping of {path}", timeout=75)


def test_what_cron_mails_what_is_kept_and_what_the_monitor_hears(host, modules, store, certificates):
    modules.cronlock_config(settings={"host": "store", "max_skew": 0}, auth="hunter2", readers=["alice"])
    trust(host, certificates)
    three = {"start": f"{HTTP}/s3cret/run", "success": f"{HTTP}/s3cret/ok"}
    jobs = [
        {"name": "calm", "job": "echo all is $((0)) well", "output": "quiet", "ping": three},
        {"name": "chatty", "job": "echo $((40 + 2)) rows", "output": "Keep"},
        {"name": "vendor", "job": "echo vendor returned $((503)); exit 3", "output": "quiet", "guard": "cronlock"},
    ]
    jobs[2]["ping"] = f"{HTTPS}/s3cret"
    modules.cron_guarded(jobs=jobs, user="alice")
    host.start_cron(start_at=time.time() // 60 * 60 + 57)

    assert heard(host, "/shared/https", "/s3cret/3")[0]["body"].startswith("vendor returned 503\n")
    assert heard(host, "/shared/https", "/s3cret/start") and heard(host, "/shared/http", "/s3cret/ok")
    wait_for(lambda: "vendor returned 503" in host.mail() and "42 rows" in host.mail(), "cron's mail")
    assert "all is 0 well" not in host.mail()
    info = modules.cron_guarded_info(output=True)
    texts = {job["name"]: job["last_output"]["text"] for job in info["jobs"]}
    assert texts == {"calm": "all is 0 well\n", "chatty": "42 rows\n", "vendor": "vendor returned 503\n"}
    assert [job["name"] for job in info["jobs"] if job["last_failure_output"]] == ["vendor"]
    assert "s3cret" not in json.dumps(info) + host.syslog() + host.mail() + crontab(host, "alice")
    assert "42 rows" not in json.dumps(modules.cron_guarded_info())
    assert host.run("cat /var/lib/cronlock/*/*.output-*", "bob", check=False).stdout == ""


def test_a_monitor_in_trouble_gets_three_attempts_and_a_line_in_syslog(host, modules, certificates):
    troubles = {
        "broken": (f"{HTTP}/s3cret/broken", "the monitor answered 500"),
        "unknown": (f"{HTTP}/s3cret/unknown", "the monitor answered 404"),
        "down": ("http://127.0.0.1:8081/s3cret", "Connection refused"),
        "untrusted": (f"{HTTPS}/s3cret", "TLS failed with CERTIFICATE_VERIFY_FAILED"),
        "silent": (f"{HTTP}/s3cret/silent", "no answer"),
        "deleted": (f"{HTTP}/s3cret/deleted", "the monitor knows no such check: correct the job's ping"),
        "limited": (f"{HTTP}/s3cret/limited", "the monitor dropped it, as it gets too many"),
        "loop": (f"{HTTP}/loop?s3cret", "the monitor redirected it more than 5 times"),
        "ftp": (f"{HTTP}/moved/302/s3cret?to=ftp://127.0.0.1:8080", NOT_HTTPS),
        "file": (f"{HTTP}/moved/307/s3cret?to=file://", NOT_HTTPS),
    }
    jobs = [{"name": name, "job": "exit 7", "ping": {"failure": url}} for name, (url, cause) in troubles.items()]
    jobs.append({"name": "endless", "job": "exit 7", "ping": {"failure": f"{HTTP}/s3cret/endless"}})
    for job in modules.cron_guarded(jobs=jobs, user="alice")["jobs"]:
        done = launch(host, job)
        assert (done.returncode, done.stderr) == (7, "")
    processes = host.run("ps -e ww e").stdout
    assert "clk-p" in processes and "s3cret" not in processes
    assert not any(job["running"] for job in modules.cron_guarded_info()["jobs"])

    wait_for(lambda: "clk-p" not in host.run("ps -e").stdout, "the senders to give up", timeout=60)
    logged = dict(re.findall(r"job '(\w+)' could not send its failure ping: (.*)", host.syslog()))
    assert logged == {name: cause for name, (url, cause) in troubles.items()}
    attempts = {"broken": 3, "unknown": 1, "silent": 3, "deleted": 1, "limited": 3, "endless": 1}
    assert {name: len(heard(host, "/shared/http", f"/s3cret/{name}")) for name in attempts} == attempts
    assert len(heard(host, "/shared/http", "/loop")) == 6 and "s3cret" not in host.syslog()


def test_a_full_disk_costs_only_the_kept_output(host, modules):
    [job] = modules.cron_guarded(name="a", job="seq 50000; exit 3", output="keep")["jobs"]
    host.run(
        "mount -t tmpfs -o size=4k full /var/lib/cronlock/0; cat /dev/zero >/var/lib/cronlock/0/filler", check=False
    )
    done = launch(host, job)
    assert done.returncode == 3 and len(done.stdout.split()) == 50000
    assert "could not be kept" in done.stderr and "No space left" in done.stderr
    assert modules.cron_guarded_info(output=True)["jobs"][0]["last_output"] is None


def test_root_follows_no_link_that_the_jobs_user_left(host, modules):
    jobs = [{"name": "a", "job": f"echo of {user}", "output": "keep", "user": user} for user in ("alice", "root")]
    for job in jobs:
        launch(host, modules.cron_guarded(**job)["jobs"][0])
    [roots] = host.run("ls /var/lib/cronlock/0/*.output-0").stdout.split()
    host.run(f"ln -sf {roots} /var/lib/cronlock/$(id -u)/*.output-0", "alice")
    kept = {job["user"]: job["last_output"] for job in modules.cron_guarded_info(output=True)["jobs"]}
    assert kept["alice"] is None and kept["root"]["text"] == "of root\n"


def test_a_play_shows_hostile_output_as_text(lab, playbooks):
    host = lab.add_host("web1", sshd=True)
    host.write("/srv/import.sh", f"#!/bin/sh\n{HOSTILE}\n", 0o755)
    job = {"name": "import", "job": "/srv/import.sh", "output": "quiet", "ping": "{{ vault_ping_url }}"}
    ask = {"ops.cronlock.cron_guarded_info": {"name": "import", "output": True}, "register": "cron"}
    show = {"debug": {"var": "cron.jobs[0].last_failure_output"}}
    run = {"ops.cronlock.cron_guarded_control": {"name": "import", "action": "run"}, "failed_when": False}
    save = {"copy": {"dest": "/shared/text", "content": "{{ cron.jobs[0].last_failure_output.text }}"}}
    play = {"hosts": "all", "gather_facts": False, "tasks": [{"ops.cronlock.cron_guarded": job}, run, ask, show, save]}
    shown = playbooks.run([play], vault_ping_url=f"{HTTP}/s3cret").stdout
    assert host.read("/shared/text") == AS_TEXT
    assert "{{ 6*7 }}" in shown and "s3cret" not in shown


def test_the_manuals_push_example_tells_kuma_up_and_down(lab, playbooks):
    host = lab.add_host("web1", sshd=True)
    host.spawn([PYTHON, monitor.__file__, "8080", "/shared/http"])
    play = {"hosts": "all", "gather_facts": False, "tasks": examples("docs/monitoring.md#Pings")[0]}
    playbooks.run([play], vault_push_url=f"{HTTP}/api/push/s3cret?status=up&msg=OK&ping=")
    wait_for(host.path("/shared/http").exists, "the monitor to listen")
    for exit_code in (0, 1):
        host.write("/srv/prune.sh", f"#!/bin/sh\nexit {exit_code}\n", 0o755)
        host.run(crontab(host).splitlines()[-1].removeprefix("@daily"), check=False)
        wait_for(lambda sent=exit_code: host.read("/shared/http").count("\n") > sent, "the ping")
    assert [request["kuma"] for request in heard(host, "/shared/http", "/api/push/s3cret")] == ["up", "down"]
