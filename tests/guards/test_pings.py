"""What a monitor hears of each launch."""

import os
import signal
import socket
from pathlib import Path

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._model.job import Job
from ansible_collections.ops.cronlock.plugins.module_utils._store.ports import address_of
from ansible_collections.ops.cronlock.plugins.module_utils._store.record_files import ping_path

from lab.redis_servers.certificates import Certificates
from lab.waiting import wait_for
from support.guards import free_port
from support.monitor import Monitor, requests_in
from support.release import clock_at

PING = ("-name=a", "-ping")


@pytest.fixture
def monitor(tmp_path):
    with Monitor(0, tmp_path / "requests") as monitor:
        yield monitor


@pytest.fixture
def urls(layout, port, monitor):
    """The file of the solo job `a`."""
    path = Path(ping_path(layout.state, os.geteuid(), Job(guard="solo", name="a", port=port)))
    path.write_text(f"url={monitor.url}/check\n")
    return path


@pytest.fixture
def fleet_flags(layout, monitor, port):
    job = Job(guard="cronlock", name=f"a{port}", key="job")
    Path(ping_path(layout.state, os.geteuid(), job)).write_text(f"url={monitor.url}/check\n")
    return f"--name={job.name}", "--key=job", "--ping"


def heard(monitor, count):
    wait_for(lambda: len(requests_in(monitor.log.read_text())) >= count, f"{count} pings")
    return requests_in(monitor.log.read_text())


def paths(monitor, count):
    return [request["path"] for request in heard(monitor, count)]


@pytest.mark.parametrize("exit_code", [0, 3])
def test_a_run_pings_its_start_and_its_exit_code(solo, urls, monitor, exit_code):
    urls.write_text(f"url={monitor.url}/check/?create=1#note\r\n")
    done = solo.run(*PING, f"echo private; exit {exit_code}")
    assert (done.returncode, done.stderr) == (exit_code, "")
    start, end = heard(monitor, 2)
    assert (start["path"], end["path"], end["method"]) == ("/check/start", f"/check/{exit_code}", "POST")
    assert start["query"] == end["query"] and sorted(end["query"]) == ["create", "rid"]
    assert f"exit code {exit_code}" in end["body"] and "private" not in end["body"]


def test_the_body_is_the_masked_end_of_the_kept_output(solo, urls, monitor):
    solo.run(*PING, "-output=quiet", r"yes ☃☃☃ | head -9999; printf 'API_TOKEN=hunter2 \377 vendor returned 503'")
    body = heard(monitor, 2)[1]["body"]
    assert 9990 < len(body.encode()) <= 10_000
    assert body.splitlines()[-2] == "API_TOKEN=******** \\xff vendor returned 503"


def test_three_urls_are_fetched_as_they_are(solo, urls, monitor):
    urls.write_text("".join(f"{name}={monitor.url}/p?state={name}\n" for name in ("start", "success", "failure")))
    solo.run(*PING, "true")
    heard(monitor, 2)
    urls.write_text(f"failure={monitor.url.replace('//', '//me:p%40ss@')}/p?state=café down")
    solo.run(*PING, "false")
    requests = heard(monitor, 3)
    assert [request["query"] for request in requests] == [{"state": s} for s in ("start", "success", "café down")]
    assert (requests[2]["method"], requests[2]["authorization"]) == ("GET", "Basic bWU6cEBzcw==")


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_redirect_keeps_the_method_the_body_and_the_password(solo, urls, monitor, status):
    urls.write_text(f"url={monitor.url.replace('//', '//me:pw@')}/moved/{status}/check?to={monitor.url}\n")
    solo.run(*PING, "exit 3")
    _, start, first, end = heard(monitor, 4)
    assert (start["path"], start["method"]) == ("/check/start", "POST")
    assert end == {**first, "path": "/check/3"}
    assert "exit code 3" in end["body"] and end["authorization"] == "Basic bWU6cHc="


def test_a_password_follows_a_relative_redirect_but_reaches_no_other_host_or_port(solo, urls, monitor):
    private = monitor.url.replace("//", "//me:pw@")
    with Monitor(0, monitor.log) as other_port:
        for number, server in enumerate(["", other_port.url, monitor.url.replace("127.0.0.1", "localhost")], 1):
            urls.write_text(f"success={private}/moved/308/ok?to={server}\n")
            solo.run(*PING, "true")
            heard(monitor, 2 * number)
    arrived = [(each["method"], each["authorization"]) for each in heard(monitor, 6) if each["path"] == "/ok"]
    assert arrived == [("GET", "Basic bWU6cHc="), ("GET", None), ("GET", None)]


def test_a_redirect_may_lead_to_https_but_not_away_from_it(solo, urls, monitor, tmp_path):
    files = Certificates(tmp_path)
    with Monitor(0, monitor.log, files.server_cert, files.server_key) as secure:
        up = f"{monitor.url.replace('//', '//me:pw@')}/moved/301/secure?to={secure.url}"
        urls.write_text(f"start={secure.url}/moved/302/plain?to={monitor.url}\nsuccess={up}\n")
        solo.run(*PING, "true", SSL_CERT_FILE=files.ca)
        assert paths(monitor, 3) == ["/moved/302/plain", "/moved/301/secure", "/secure"]
        assert heard(monitor, 3)[2]["authorization"] == "Basic bWU6cHc="


def test_attempts_are_one_run_and_a_timeout_is_a_failure(solo, urls, monitor):
    assert solo.run(*PING, "-timeout=0.3", "-retries=1", "-retry-delay=0", "sleep 60").returncode == 142
    assert paths(monitor, 2) == ["/check/start", "/check/fail"]


def test_a_skip_sends_nothing_until_the_job_is_stuck(solo, urls, monitor):
    run = solo.start(*PING)
    heard(monitor, 1)
    assert [solo.run(*PING, "-alert-after=2", "true").returncode for launch in range(2)] == [98, 98]
    assert "is stuck" in heard(monitor, 2)[1]["body"]
    run.finish()
    assert paths(monitor, 3) == ["/check/start", "/check/fail", "/check/0"]


def test_a_launch_with_nothing_due_sends_nothing_and_a_missed_tick_a_failure(solo, urls, monitor):
    assert solo.run(*PING, "-schedule=0 0 29 2 *", "-timezone=UTC", "false").returncode == 0
    urls.with_suffix(".journal").unlink()
    half_past_noon = clock_at(1_800_000_000 // 86400 * 86400 + 12 * 3600 + 1800)
    solo.run(*PING, "-schedule=0 12 * * *", "-timezone=UTC", "-catch-up=7200", "true", **half_past_noon)
    [request] = heard(monitor, 1)
    assert request["path"] == "/check/fail" and "lost its journal" in request["body"]


def test_a_taken_port_is_a_failure(solo, urls, monitor, port):
    with socket.create_server((address_of(os.getuid()), port)):
        assert solo.run(*PING, "true").returncode == 98
    [request] = heard(monitor, 1)
    assert (request["path"], request["query"]) == ("/check/fail", {}) and "port_taken" in request["body"]


def test_a_run_that_loses_its_whole_guard_is_a_failure(solo, urls, monitor):
    run = solo.start(*PING)
    os.kill(run.guard.pid, signal.SIGSTOP)
    os.kill(run.watchdog, signal.SIGKILL)
    os.kill(run.guard.pid, signal.SIGKILL)
    assert paths(monitor, 2) == ["/check/start", "/check/fail"]


def test_only_the_host_that_runs_a_tick_pings(cronlock, fleet_flags, monitor):
    launches = [cronlock.run(*fleet_flags, "--schedule=0 0 1 1 *", "true") for host in range(2)]
    assert [done.returncode for done in launches] == [0, 200]
    heard(monitor, 2)
    cronlock.run(*fleet_flags, "false", now="yes")
    assert paths(monitor, 4) == ["/check/start", "/check/0", "/check/start", "/check/1"]


def test_a_lost_lease_is_a_failure(cronlock, fleet_flags, monitor, redis, prefix):
    run = cronlock.start(*fleet_flags, "--lease=3")
    redis.set(f"{prefix}job", 2**32)
    run.wait()
    assert paths(monitor, 2) == ["/check/start", "/check/fail"] and "lock_lost" in heard(monitor, 2)[1]["body"]


def test_a_redis_that_stays_down_is_a_failure(cronlock_for, fleet_flags, monitor):
    assert cronlock_for(port=free_port(), reconnect_attempts=0).run(*fleet_flags, "true").returncode == 201
    [request] = heard(monitor, 1)
    assert request["path"] == "/check/fail" and "redis_down" in request["body"]


def test_a_silent_monitor_holds_up_neither_the_job_nor_its_lock_nor_its_caller(solo, urls, monitor):
    urls.write_text(f"start={monitor.url}/silent\n")
    assert [solo.run(*PING, "echo ran").stdout for launch in range(2)] == ["ran\n", "ran\n"]
    assert paths(monitor, 2) == ["/silent", "/silent"]  # Each sender is still at its first attempt.


@pytest.mark.parametrize("content", [None, "", "url=file:///hunter2\n", "https://127.0.0.1/?hunter2=http://\n"])
def test_a_missing_or_bad_file_is_said_once_and_the_job_runs(solo, urls, content):
    urls.unlink()
    if content is not None:
        urls.write_text(content)
    done = solo.run(*PING, "echo ran; exit 5")
    assert (done.returncode, done.stdout) == (5, "ran\n")
    [complaint] = done.stderr.splitlines()
    assert "cannot ping" in complaint and str(urls) in complaint and "hunter2" not in complaint
