"""Root trusts nothing that a job's user controls, and users cannot touch each other's records."""

import signal

import pytest

from support.modules import HOLD, Modules, hold, launch, set_crontab

pytestmark = pytest.mark.hosts
FORGED = "outcome=ran\texit_code=0\tstarted=1700000000.000\tended=1700000001.000\thost=x\tcount=1\n"


@pytest.fixture
def job(host, modules):
    [job] = modules.cron_guarded(name="a", job="echo ran", user="alice", metrics_dir="/var/lib/node")["jobs"]
    launch(host, job)
    return job


@pytest.mark.parametrize("swap", ["ln -s /srv/roots $FILE", "mkfifo $FILE", "ln -s /dev/zero $FILE", "mkdir $FILE"])
def test_a_history_that_its_user_swapped_is_not_read(host, modules, job, swap):
    host.write("/srv/roots", FORGED, 0o600)
    host.run(f"FILE=$(ls /var/lib/cronlock/$(id -u)/*.history); rm $FILE; {swap}", "alice")
    assert modules.cron_guarded_info()["jobs"][0]["last_run"] is None
    assert launch(host, job).stdout == "ran\n" and host.read("/srv/roots") == FORGED


def test_another_user_can_neither_forge_nor_block(host, job):
    uid = host.run("id -u alice").stdout.strip()
    attempts = [
        f"ls /var/lib/cronlock/{uid}/",
        f"mv /var/lib/cronlock/{uid} /var/lib/cronlock/x",
        "mkdir /var/lib/cronlock/4242",
        "echo 1 >>$(ls /var/lib/node/*.prom)",
        "touch /var/lib/node/new.prom",
        "flock -n /run/ops-cronlock.lock true",
        "touch $(ls -d /usr/local/lib/cronlock/*/*/_guard/__pycache__)/x",
    ]
    assert [attempt for attempt in attempts if host.run(attempt, "bob", check=False).returncode == 0] == []


def test_a_link_planted_in_a_shared_metrics_folder_is_not_followed(host, modules):
    options = {"name": "a", "job": "true", "metrics_dir": "/var/lib/node"}
    host.run("mkdir -m 1777 /var/lib/node")
    [job] = modules.cron_guarded(**options)["jobs"]
    path = host.run("ls /var/lib/node/*; rm /var/lib/node/*").stdout.strip()
    host.write("/srv/roots", "precious")
    host.run(["ln", "-s", "/srv/roots", path], "bob")
    warnings = modules.cron_guarded(**options)["warnings"]
    launch(host, job)
    assert host.read("/srv/roots") == "precious" and "belongs to someone else" in warnings[0]


@pytest.mark.parametrize(
    ("option", "path"),
    [
        *((option, "/home/alice/x") for option in ("bin_dir", "cron_file")),
        *((option, "/tmp/link/x") for option in ("bin_dir", "cron_file", "metrics_dir")),
    ],
)
def test_root_does_not_write_behind_a_users_folder_or_link(host, modules, option, path):
    host.run("ln -s /srv /tmp/link", "alice")
    assert "another user controls" in modules.refusal("cron_guarded", name="a", job="x", user="alice", **{option: path})
    assert not host.path(path).exists()


def test_a_program_in_a_users_line_is_never_run_as_root(host, modules):
    modules.cronlock_guards()
    signature = host.read("/usr/local/bin/solo").splitlines()[1]
    for guard in ("solo", "cronlock"):
        host.write(f"/home/alice/{guard}", f"#!/bin/sh\n{signature}\nid -un >>/shared/who\n", 0o755, "alice")
    lines = ["solo -port=3000 -name=a -set=s", "cronlock --key=k --name=b --set=s --"]
    set_crontab(host, "".join(f"@daily /home/alice/{line} $SHELL -c x\n" for line in lines), "alice")
    modules.cron_guarded_info(verify=True)
    assert set(host.read("/shared/who").split()) == {"alice"}


def test_a_users_line_cannot_make_root_delete_anothers_metrics(host, modules):
    [job] = modules.cron_guarded(name="a", job="true", metrics_dir="/var/lib/node")["jobs"]
    set_crontab(host, job["entry"].replace("-set=default", "-set=hers") + "\n", "alice")
    modules.cron_guarded(jobs=[], exclusive=True, job_set="hers")
    assert host.run("ls /var/lib/node").stdout.startswith("cronlock-0-")


def test_only_root_and_the_jobs_users_can_read_the_password(fleet_host, modules):
    def readers():
        return [
            user
            for user in ("alice", "bob")
            if "hunter2" in fleet_host.run("cat /etc/cronlock.conf", user, check=False).stdout
        ]

    assert readers() == ["alice"]
    set_crontab(fleet_host, "@daily cronlock x\n", "bob")
    assert modules.cronlock_config(settings={"host": "store"}, auth="hunter2")["changed"]
    assert readers() == ["bob"]


def test_a_user_can_forge_their_own_history(host, modules, job):
    forged = FORGED.replace("host=x", "host=forged")
    host.run("cat >$(ls /var/lib/cronlock/$(id -u)/*.history)", "alice", input=forged)
    assert modules.cron_guarded_info()["jobs"][0]["last_run"]["host"] == "forged"


def test_whoever_can_read_the_password_can_reset_roots_lock(fleet_host, modules):
    [job] = modules.cron_guarded(name="a", guard="cronlock", job=HOLD)["jobs"]
    process, _ = hold(fleet_host, job)
    reset = ["cronlock", f"--key={job['key']}", "--reset"]
    assert [fleet_host.run(reset, user, check=False).returncode for user in ("bob", "alice")] == [201, 200]
    assert process.wait(30) == 128 + signal.SIGTERM


def test_any_user_sees_a_jobs_command_in_the_process_list(host, modules):
    [job] = modules.cron_guarded(name="a", job=HOLD, job_env={"REGION": "north"})["jobs"]
    hold(host, job)
    processes = host.run("ps -eww -o args", "bob").stdout
    assert "REGION=north" not in processes and HOLD in processes


def test_only_root_can_avoid_the_port_of_another_users_line(host, modules):
    set_crontab(host, "@daily solo -port=30000 true\n", "bob")
    options = {"name": "a", "job": "true", "user": "alice", "port": 30000}
    assert "port 30000 is taken" in modules.refusal("cron_guarded", **options)
    assert Modules(host, "alice").cron_guarded(**options)["jobs"][0]["port"] == 30000
