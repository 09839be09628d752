import pytest

from lab.waiting import wait_for
from support.modules import HOLD, hold, set_crontab, snapshot

pytestmark = pytest.mark.hosts


@pytest.fixture
def job(modules):
    return modules.cron_guarded(name="backup", job=HOLD, user="alice", cron_file="app")["jobs"][0]


def kinds(modules):
    return [(problem["severity"], problem["kind"]) for problem in modules.problems()]


def test_a_healthy_host_has_no_problem_and_is_not_changed(host, modules, job):
    assert [problem["kind"] for problem in modules.cron_guarded_verify()["problems"]] == ["cron_not_running"]
    hold(host, job)
    host.start_cron()
    host.run("cp /etc/cron.d/app /etc/cron.d/app.bak")
    before = snapshot(host)
    assert modules.cron_guarded_verify()["problems"] == []
    assert snapshot(host) == before


@pytest.mark.parametrize("place", ["bob", "/etc/crontab", "/etc/cron.d/old"])
def test_a_collision_with_a_line_in_any_table_fails_and_names_both(host, modules, job, place):
    line = f"/usr/local/bin/solo -port={job['port']} report\n"
    host.write(place, f"\n@daily bob {line}") if "/" in place else set_crontab(host, f"\n@daily {line}", place)
    message = modules.refusal("cron_guarded_verify")
    assert (
        "job 'backup' in /etc/cron.d/app line 2" in message
        and f"{place}{'' if '/' in place else ')'} line 2" in message
    )


def test_another_program_on_the_port_fails_and_the_job_can_move_away(host, modules, job):
    host.spawn(["busybox", "nc", "-l", "-p", str(job["port"])])
    wait_for(lambda: host.run(["ss", "-Hltn"]).stdout, "the listener")
    assert "busybox nc -l" in modules.refusal("cron_guarded_verify")
    modules.cron_guarded(name="backup", job=HOLD, user="alice", cron_file="app", port=61999)
    assert kinds(modules) == []


@pytest.mark.parametrize(
    ("damage", "kind"),
    [
        ("rm /usr/local/bin/solo", "guard_missing"),
        ("chmod 700 /usr/local/bin/solo", "guard_missing"),
        ("rm -r /usr/local/lib/cronlock", "guard_missing"),
        ("chmod 664 /etc/cron.d/app", "file_ignored"),
        ("chown alice /etc/cron.d/app", "file_ignored"),
        ("ln /etc/cron.d/app /etc/app", "file_ignored"),
        ("mv /etc/cron.d/app /etc/cron.d/app.cron", "file_ignored"),
        ("truncate -s -1 /etc/cron.d/app", "file_ignored"),
        ("yes '#' | head -n 10010 >>/etc/cron.d/app", "file_ignored"),
        ("userdel alice", "file_ignored"),
    ],
)
def test_an_entry_that_cannot_run_is_an_error(host, modules, job, damage, kind):
    host.run(damage)
    assert [found for severity, found in kinds(modules) if severity == "error"] == [kind]


def test_faults_in_other_peoples_lines_are_warnings(host, modules, job):
    host.write("/etc/cron.d/broken", "61 * * * * root x\n")
    host.write("/etc/cron.d/lost", "@daily root /opt/solo -port=3000 x\n")
    host.run("mkfifo /etc/cron.d/pipe")
    found = modules.cron_guarded_verify()
    assert {problem["kind"] for problem in found["problems"]} == {
        "bad_line",
        "guard_missing",
        "unreadable",
        "cron_not_running",
    }
    assert len(found["warnings"]) == 4


def test_a_pause_says_that_it_could_not_read_every_table(host, modules, job):
    host.run("mkfifo /etc/cron.d/pipe")
    [warning] = modules.cron_guarded_control(name="backup", action="pause")["warnings"]
    assert "left out: cannot read /etc/cron.d/pipe" in warning
