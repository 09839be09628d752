"""The role and the playbooks, through Ansible and ssh."""

import json
import zipfile
from pathlib import Path

import pytest

from support.modules import HOLD, Modules, crontab, hold, set_crontab, snapshot

pytestmark = [pytest.mark.hosts, pytest.mark.long]
JOBS = [
    {"name": "backup", "job": "echo dumped", "minute": 5},
    {
        "name": "mailer",
        "job": "hostname >>/shared/mailed",
        "schedule": "0 8 * * *",
        "guard": "cronlock",
        "user": "alice",
    },
]
FLEET = {"cronlock_jobs": JOBS, "cronlock_redis_host": "store", "cronlock_redis_password": "hunter2"}
SYSTEM_REDIS_PY = "/usr/lib/python3/dist-packages/redis"
SHOWS_ARGUMENTS = """
from ansible.plugins.callback import CallbackBase

class CallbackModule(CallbackBase):
    def v2_runner_on_ok(self, result):
        if result._task.action.startswith("ops.cronlock"):
            print("arguments:", sorted(result._task_fields["args"].items()))
"""


@pytest.fixture
def host(lab):
    return lab.add_host("web1", users=["alice", "bob"], sshd=True)


@pytest.fixture
def hosts(lab):
    return [lab.add_host(f"web{number}", users=["alice"], sshd=True) for number in (1, 2, 3)]


def visits(host):
    return [line for line in host.syslog().splitlines() if "Invoked with" in line]


def test_swapping_the_modules_name_guards_a_job_and_swapping_back_undoes_it(host, playbooks):
    options = {"name": "backup", "job": r"date +\%F", "minute": 5, "dom": 1, "user": "alice"}
    playbooks.tasks({"ansible.builtin.cron": options})
    unguarded = crontab(host, "alice")
    playbooks.tasks({"ops.cronlock.cron_guarded": options})
    assert (
        crontab(host, "alice").startswith("#Ansible: backup\n5 * 1 * * exec /usr/local/bin/solo")
        and len(crontab(host, "alice").splitlines()) == 2
    )
    playbooks.tasks({"ansible.builtin.cron": options})
    assert crontab(host, "alice") == unguarded


def test_the_role_installs_without_showing_the_password_and_uninstalls(lab, host, playbooks):
    lab.add_host("store").start_redis("--requirepass", "hunter2", "--appendonly", "no")
    before = snapshot(host)
    done = playbooks.role("-vvv", "--diff", **FLEET)
    assert [line for line in done.stdout.splitlines() if "hunter2" in line] == []
    assert "set appendonly yes" in done.words
    assert Modules(host).cron_guarded_verify()["problems"] == []
    set_crontab(host, "@daily solo -port=3000 x\n", "bob")
    assert "/usr/local/bin/solo stays" in playbooks.role(**FLEET, cronlock_state="absent").words
    assert host.run("ls /usr/local/bin").stdout.split() == ["cronctl", "solo"]
    assert not host.path("/etc/cronlock.conf").exists()
    assert crontab(host) == crontab(host, "alice") == ""
    host.run("crontab -u bob -r")
    playbooks.role(**FLEET, cronlock_state="absent")
    host.run("crontab -r; crontab -u alice -r")
    assert snapshot(host) == before


def test_a_ready_host_gets_one_visit_that_logs_no_password_and_reports_on_the_jobs_alone(host, store, playbooks):
    host.start_cron()
    (playbooks.folder / "callback_plugins").mkdir()
    (playbooks.folder / "callback_plugins/spy.py").write_text(SHOWS_ARGUMENTS)
    tasks = [
        {"ansible.builtin.import_role": {"name": "ops.cronlock.cronlock"}},
        {"ansible.builtin.debug": {"msg": "{{ cronlock_applied.changed }} for {{ cronlock_applied.jobs[1].name }}"}},
    ]
    play = [{"hosts": "all", "gather_facts": False, "tasks": tasks}]
    done = playbooks.run(play, "-vvv", **FLEET)
    assert "True for mailer" in done.words and "hunter2" not in done.stdout
    assert "'host': 'store'" in done.words.partition("arguments:")[2]
    assert len(visits(host)) == 2 and "hunter2" not in host.syslog()  # The second brought the runtime.

    done = playbooks.run(play, **FLEET, cronlock_config_readers=["bob"])
    assert "changed=1" in done.words and "False for mailer" in done.words
    assert len(visits(host)) == 3 and all("cronlock_host" in visit for visit in visits(host))


def test_the_password_follows_the_fleet_jobs_and_is_not_blotted_out_of_them(host, store):
    config = {"settings": {"host": "store"}, "auth": "hunter2"}
    job = {"name": "hunter2", "job": "true", "guard": "cronlock", "user": "alice"}
    assert Modules(host).cronlock_host(jobs=[job], config=config)["jobs"][0]["name"] == "hunter2"
    assert "hunter2" in host.run("cat /etc/cronlock.conf", "alice").stdout
    Modules(host).cronlock_host(jobs=[job | {"state": "absent"}], config=config)
    assert "Permission denied" in host.run("cat /etc/cronlock.conf", "alice", check=False).stderr


def test_module_defaults_for_cron_guarded_reach_the_roles_jobs(host, playbooks):
    defaults = {
        "group/ops.cronlock.entries": {"user": "bob", "bin_dir": "/opt/bin", "port_range": "3000-3000"},
        "ops.cronlock.cron_guarded": {"user": "{{ owner }}", "timeout": 5, "retries": "{{ omit }}", "verify": False},
    }
    play = {"hosts": "all", "gather_facts": False, "module_defaults": defaults, "roles": ["ops.cronlock.cronlock"]}
    variables = {"cronlock_jobs": JOBS[:1], "cronlock_job_defaults": {"timeout": 7}, "cronlock_manage_service": False}
    playbooks.run([play], owner="alice", cronlock_redis_host="store", cronlock_redis_password="{{ omit }}", **variables)
    assert "AUTH" not in host.run("cat /etc/cronlock.conf").stdout
    table = crontab(host, "alice")
    assert "/opt/bin/solo -port=6" in table and "-timeout=7" in table


def test_a_bad_job_is_refused_before_anything_is_installed(host):
    before = snapshot(host)
    assert "minute" in Modules(host).refusal("cronlock_host", jobs=[{"name": "a", "job": "true", "minute": 61}])
    assert snapshot(host) == before


def test_check_mode_survives_a_host_with_nothing(lab, playbooks):
    host = lab.add_host(
        "web1", users=["alice"], sshd=True, hide=[SYSTEM_REDIS_PY, "/usr/bin/crontab", "/usr/sbin/cron", "/etc/cron.d"]
    )
    before = snapshot(host)
    done = playbooks.role("--check", "--diff", **FLEET)
    assert "cron would be installed" in done.stdout and "-name=backup" in done.stdout and snapshot(host) == before


def test_someone_elses_config_is_used_and_replaced_only_when_asked(host, store, playbooks):
    theirs = "CRONLOCK_HOST=store\nCRONLOCK_AUTH=hunter2\n"
    host.write("/etc/cronlock.conf", theirs)
    wrong = FLEET | {"cronlock_redis_password": "not-it"}
    assert "was not written by this role" in playbooks.role(**wrong).words and host.read("/etc/cronlock.conf") == theirs
    assert "refused the password" in playbooks.role(**wrong, cronlock_config_overwrite=True, check=False).words
    assert "CRONLOCK_LEASE=soon" in playbooks.role(**FLEET, cronlock_settings={"lease": "soon"}, check=False).words
    playbooks.role(**FLEET, cronlock_state="absent")
    assert host.read("/etc/cronlock.conf") == theirs


def wheel_of_installed_redis(folder):
    """The hosts have no route to an index. Debian's redis-py, unlike the controller's, suits their Python."""
    site = Path(SYSTEM_REDIS_PY).parent
    with zipfile.ZipFile(folder / "redis-1-py3-none-any.whl", "w") as wheel:
        for package in ("redis", "async_timeout", "deprecated", "packaging", "wrapt"):
            for path in site.glob(f"{package}/**/*.py"):
                wheel.write(path, path.relative_to(site))
        wheel.writestr("redis-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: redis\nVersion: 1\n")
        wheel.writestr("redis-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("redis-1.dist-info/RECORD", "")


@pytest.mark.system_python
def test_a_host_without_redis_py_is_refused_until_the_role_brings_it(lab, store, playbooks):
    host = lab.add_host("web1", users=["alice"], sshd=True, hide=[SYSTEM_REDIS_PY])
    done = playbooks.role(**FLEET, cronlock_manage_packages=False, check=False)
    assert "job 'mailer': cronlock needs redis-py" in done.words and crontab(host) == ""
    wheel_of_installed_redis(lab.shared)
    options = {"cronlock_redis_py": "pip", "cronlock_pip_args": ["--no-index", "--find-links=/shared", "redis"]}
    playbooks.role(**FLEET, **options, cronlock_manage_packages=False)
    assert host.read("/usr/local/bin/cronlock").startswith("#!/usr/local/lib/cronlock/venv/bin/python3")
    assert "changed=0" in playbooks.role(**FLEET, **options).stdout


@pytest.mark.system_python
def test_the_role_falls_back_to_pip_when_the_package_is_not_for_the_guards_python(lab, store, playbooks):
    # dpkg still has python3-redis, so installing it succeeds and does no good.
    host = lab.add_host("web1", users=["alice"], sshd=True, hide=[SYSTEM_REDIS_PY])
    done = playbooks.role(**FLEET, cronlock_redis_py="package", check=False)
    assert done.returncode and "set cronlock_redis_py to pip" in done.words
    wheel_of_installed_redis(lab.shared)
    playbooks.role(**FLEET, cronlock_pip_args=["--no-index", "--find-links=/shared", "redis"])
    assert host.read("/usr/local/bin/cronlock").startswith("#!/usr/local/lib/cronlock/venv/bin/python3")


@pytest.mark.system_python
def test_the_role_installs_debians_packages(lab, store, playbooks):
    host = lab.add_host("web1", users=["alice"], sshd=True)
    host.run(
        "mkdir /srv/apt; cd /srv/apt; dpkg-repack cron python3-redis; dpkg --force-depends --purge cron python3-redis"
    )
    index = (
        'for f in *.deb; do dpkg-deb -f $f; echo "Filename: ./$f"; stat -c "Size: %s" $f; '
        'echo "SHA256: $(sha256sum <$f | cut -c-64)"; echo; done >Packages'
    )
    host.run(f"{index}; rm -rf /etc/apt/sources.list.d/* /var/lib/apt/lists/*", cwd="/srv/apt")
    host.write("/etc/apt/sources.list", "deb [trusted=yes] file:/srv/apt ./\n")
    playbooks.role(**FLEET)
    assert Modules(host).cron_guarded_verify()["problems"] == [] and "-name=mailer" in crontab(host, "alice")


def test_a_rollout_warns_first_and_stops_at_the_first_failed_verification(hosts, store, playbooks):
    hosts[1].write("/etc/cron.d/old", "@daily root solo -port=3000 a\n@daily root solo -port=3000 b\n")
    set_crontab(hosts[2], "0 9 * * * hostname >>/shared/mailed\n", "alice")
    done = playbooks.run("rollout", **FLEET, check=False)
    assert done.returncode and "port 3000 is used by" in done.words
    assert done.words.index("'mailer' will keep an unguarded twin on web3") < done.words.index("PLAY [Roll out]")
    assert ["-name=backup" in crontab(host) for host in hosts] == [True, True, False]


def test_the_audit_lists_an_unreachable_host_and_a_wrong_clock(lab, hosts, playbooks):
    [library] = Path("/usr/lib").glob("*/faketime/libfaketime.so.1")
    hosts[1].write("/srv/python", f'#!/bin/sh\nLD_PRELOAD={library} FAKETIME=-90 exec /usr/bin/python3 "$@"\n', 0o755)
    playbooks.host_vars("web2", ansible_python_interpreter="/srv/python")
    hosts[0].run("kill $(cat /run/sshd.pid)")
    before = snapshot(hosts[2])
    done = playbooks.run("audit", check=False)
    report = json.loads((playbooks.folder / "cronlock-audit.json").read_text())
    assert done.returncode, done.stdout
    assert "1 host unreachable" in done.words and "web1 could not be audited" in done.words
    assert snapshot(hosts[2]) == before
    assert [(found["kind"], found["hosts"]) for found in report["problems"]] == [
        ("unreachable", ["web1"]),
        ("cron_not_running", ["web2", "web3"]),
        ("clock_skew", ["web2"]),
    ]


def test_run_now_runs_a_fleet_job_once_and_a_solo_job_everywhere_and_stop_finds_the_run(hosts, store, playbooks):
    for host in hosts[1:]:
        Modules(host).cronlock_config(settings={"host": "store"}, auth="hunter2", readers=["alice"])
        slow = Modules(host).cron_guarded(jobs=[*JOBS, {"name": "slow", "job": HOLD, "guard": "cronlock"}])["jobs"][-1]
        Modules(host).cron_guarded_control(name="mailer", action="pause")
    playbooks.run("run_now", cronlock_job="mailer")
    assert hosts[0].read("/shared/mailed") == "web2\n"
    assert playbooks.run("run_now", cronlock_job="backup").stdout.count("\n  dumped\n") == 2
    process, _ = hold(hosts[2], slow)
    playbooks.run("stop", cronlock_job="slow")
    assert process.wait(10) == 143
