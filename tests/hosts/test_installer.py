"""Whatever installs the guards, and however that fails, those that worked go on working."""

import shutil

import pytest
from ansible_collections.ops.cronlock.plugins.plugin_utils._runtime import RUNTIME_FOLDER

from support.modules import SITE_PACKAGES, Modules, crontab, launch, runtime_in

pytestmark = pytest.mark.hosts
JOB = {"name": "a", "job": "echo ran"}


class Checkout:
    """Another copy of the runtime, with text added to some of its files."""

    def __init__(self, lab, host, additions):
        self._host = host
        self._folder = lab.shared / "checkout"
        shutil.copytree(RUNTIME_FOLDER, self._folder, ignore=shutil.ignore_patterns("__pycache__"))
        for name, text in additions.items():
            with (self._folder / name).open("a") as file:
                file.write(f"{text}\n")

    def run(self, module, **options):
        return Modules(self._host).attempt(module, runtime=runtime_in(self._folder), **options)


def launchers(host):
    return host.run("ls -A /usr/local/bin; cat /usr/local/bin/*").stdout


def test_the_role_works_under_mitogen(lab, playbooks, monkeypatch):
    host = lab.add_host("web1", sshd=True)
    Modules(host).cronlock_guards()
    installed = launchers(host)
    host.run("rm -r /usr/local/bin/* /usr/local/lib/cronlock")
    monkeypatch.setenv("ANSIBLE_STRATEGY_PLUGINS", str(SITE_PACKAGES / "ansible_mitogen/plugins/strategy"))
    monkeypatch.setenv("ANSIBLE_HOST_KEY_CHECKING", "no")  # Mitogen puts this before the lab's own ssh options.
    tasks = [
        {"ops.cronlock.cron_guarded": {**JOB, "user": "carol"}, "ignore_errors": True},
        {"ansible.builtin.user": {"name": "carol"}},
        {"ansible.builtin.include_role": {"name": "ops.cronlock.cronlock"}},
    ]
    play = {"hosts": "all", "gather_facts": False, "strategy": "mitogen_linear", "tasks": tasks}
    playbooks.run([play], cronlock_jobs=[{**JOB, "user": "carol"}])
    again = Modules(host).cron_guarded(**JOB, user="carol")
    assert launchers(host) == installed and not again["changed"]
    assert launch(host, again["jobs"][0]).stdout == "ran\n"


@pytest.mark.parametrize(
    ("name", "damage", "reason"),
    [
        ("_guard/redis/inspection.py", "import missing", "load their code (Module"),
        ("_guard/main.py", "del main", "start (ImportError"),
        ("_cronctl/main.py", "del main", "start (ImportError"),
        ("_guard/launch.py", "Launch.run = lambda *arguments: 0", "run a job (exit code 0"),
    ],
)
def test_code_that_does_not_work_replaces_nothing(lab, host, modules, name, damage, reason):
    modules.cronlock_guards()
    [job] = modules.cron_guarded(**JOB)["jobs"]
    before = launchers(host)
    result = Checkout(lab, host, {name: damage}).run("cron_guarded", name="b", job="true")
    assert f"could not {reason}" in result["msg"] and "-name=b" not in crontab(host)
    assert launchers(host) == before and launch(host, job).stdout == "ran\n"


@pytest.mark.parametrize(
    "newer", [{"_host/install/launchers.py": "REVISION += 1"}, {"_store/system.py": "VERSION = '10.0.0'"}]
)
def test_an_older_checkout_keeps_newer_guards_and_their_code(lab, host, modules, newer):
    modules.cron_guarded(**JOB)
    assert Checkout(lab, host, {"_guard/main.py": "# Newer.", **newer}).run("cron_guarded", **JOB)["changed"]
    solo = host.read("/usr/local/bin/solo")
    result = modules.cron_guarded(**JOB)
    assert not result["changed"] and "/usr/local/bin/solo is newer" in result["warnings"][0]
    assert modules.cronlock_guards()["changed"] and host.run("cronlock --version").stdout
    assert host.read("/usr/local/bin/solo") == solo and launch(host, result["jobs"][0]).stdout == "ran\n"


def test_a_launcher_that_names_no_revision_is_upgraded(host, modules):
    modules.cronlock_guards()
    current = launchers(host)
    host.run("sed -i '/^# Version/d' /usr/local/bin/*")
    assert modules.cronlock_guards()["changed"] and launchers(host) == current


def test_a_user_whose_home_is_roots_uses_the_system_wide_guards(host, modules):
    www_data = Modules(host, "www-data")
    assert "cronlock_guards as root first" in www_data.refusal("cron_guarded", **JOB)
    modules.cronlock_guards()
    result = www_data.cron_guarded(**JOB)
    assert "/usr/local/bin/solo" in crontab(host, "www-data") and "as root once more" in result["warnings"][0]
    assert launch(host, result["jobs"][0], env={"SHELL": "/bin/sh"}).stdout == "ran\n"
    modules.cronlock_guards()
    again = www_data.cron_guarded(**JOB)
    assert (again["changed"], again["warnings"]) == (False, [])
    host.run("sed -i '/^# Version/d' /usr/local/bin/*")
    assert "has no current guards" in www_data.refusal("cron_guarded", **JOB)
    assert www_data.cron_guarded(name="a", state="absent")["changed"] and crontab(host, "www-data") == ""


def test_a_user_with_guards_of_their_own_keeps_them(host, modules):
    alice = Modules(host, "alice")
    alice.cron_guarded(**JOB)
    modules.cronlock_guards()
    host.run("chown root /home/alice /home/alice/.local/bin")
    assert not alice.cron_guarded(**JOB)["changed"] and "/home/alice/.local/bin/solo" in crontab(host, "alice")


def test_a_lock_file_that_someone_else_made_is_named(host, modules):
    modules.cronlock_guards()
    path = f"/tmp/.ops-cronlock-{host.run('id -u www-data').stdout.strip()}.lock"
    host.write(path, "", 0o666, "bob")
    assert f"cannot use {path}" in Modules(host, "www-data").refusal("cron_guarded", **JOB)


def test_cronctl_comes_with_any_guard_and_lasts_until_the_last_guard_goes(lab, host, modules, dry):
    modules.cron_guarded(**JOB)
    assert host.run("cronctl run a").stdout == "ran\n"
    modules.cronlock_guards()
    host.run("rm /usr/local/bin/cronctl")
    assert dry.cronlock_guards()["changed"] and not host.path("/usr/local/bin/cronctl").exists()
    assert modules.cronlock_guards()["changed"]
    assert not modules.cron_guarded(**JOB)["changed"] and not modules.cronlock_guards()["changed"]
    assert Checkout(lab, host, {"_guard/main.py": "# Other."}).run("cron_guarded", **JOB)["changed"]
    assert modules.cronlock_guards(state="absent")["kept"] == ["solo"]
    assert host.run("cronctl run a").stdout == "ran\n"
    modules.cron_guarded(name="a", state="absent")
    modules.cronlock_guards(state="absent")
    assert host.run("find /usr/local/bin /usr/local/lib -name 'cron*'").stdout == ""


def test_a_cronctl_that_is_a_strangers_or_newer_stays(host, modules):
    path = "/usr/local/bin/cronctl"
    host.write(path, "#!/bin/sh\n", 0o755)
    assert "is some other program" in modules.cronlock_guards()["warnings"][0]
    modules.cronlock_guards(state="absent")
    assert host.read(path) == "#!/bin/sh\n"
    host.run(["rm", path])
    modules.cronlock_guards()
    host.run(["sed", "-i", "s/^# Version [0-9]*/# Version 99/", path])
    result = modules.cronlock_guards()
    assert not result["changed"] and f"{path} is newer" in result["warnings"][0] and "Version 99" in host.read(path)


def test_the_runtime_is_sent_only_to_a_host_that_lacks_it_whole(host, modules):
    unsent = {"fingerprint": runtime_in(RUNTIME_FOLDER)["fingerprint"]}
    assert modules.cron_guarded(**JOB, runtime=unsent)["lacks_runtime"]
    modules.cron_guarded(**JOB)
    assert modules.cron_guarded(**JOB, runtime=unsent)["changed"] is False
    assert Modules(host, "alice").cron_guarded_info(runtime=unsent)["jobs"] == []
    for damage in ("echo >>%s/_guard/launch.py", "chown alice %s"):
        host.run(damage % "$(echo /usr/local/lib/cronlock/*/cronlock_runtime)")
        assert modules.cron_guarded(**JOB, runtime=unsent)["lacks_runtime"]
        assert modules.attempt("cron_guarded", **JOB)["changed"] or "chown" in damage


def test_check_mode_leaves_no_runtime_on_a_fresh_host_and_async_tasks_get_one(lab, playbooks):
    host = lab.add_host("web1", sshd=True)
    playbooks.tasks({"ops.cronlock.cron_guarded": JOB, "check_mode": True})
    assert host.run("find /usr/local /tmp /root -name 'cronlock*'").stdout == ""
    playbooks.tasks({"ops.cronlock.cron_guarded": JOB, "async": 60, "poll": 1})
    assert host.run("cronctl run a").stdout == "ran\n"
