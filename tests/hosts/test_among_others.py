"""Among other people's roles, containers, vaults and callbacks."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from lab.waiting import wait_for
from support.modules import Modules, crontab, launch, set_crontab
from support.playbooks import ansible

pytestmark = [pytest.mark.hosts, pytest.mark.long]
ROLE = "ops.cronlock.cronlock"


@pytest.fixture
def web1(lab):
    return lab.add_host("web1", users=["alice"], sshd=True)


def sets_on(host):
    return {job["name"]: job["job_set"] for job in Modules(host).cron_guarded_info(ask_redis=False)["jobs"]}


def app(name, **more):
    variables = {"cronlock_job_set": name, "cronlock_exclusive": True, "cronlock_jobs": [{"name": name, "job": name}]}
    return {"ansible.builtin.include_role": {"name": ROLE}, "vars": {**variables, **more}}


def test_the_inventorys_jobs_belong_to_the_inventorys_set(web1, playbooks):
    lists = {"cronlock_jobs_all": [{"name": "billing", "job": "bill"}], "cronlock_jobs": [{"name": "dump", "job": "d"}]}
    playbooks.host_vars("web1", cronlock_merge_jobs=True, cronlock_manage_service=False, **lists)
    Modules(web1).cron_guarded(jobs=lists["cronlock_jobs_all"], job_set="shop")  # Where an older release left it.
    done = playbooks.tasks(app("shop"), app("blog"))
    assert sets_on(web1) == {"billing": "shop", "shop": "shop", "blog": "blog"}
    assert "job 'billing' in the crontab of root" in done.words

    inventorys_call = {"ansible.builtin.include_role": {"name": ROLE}}
    retired_in_default_set = app("blog", cronlock_state="absent", cronlock_job_set="default")
    done = playbooks.tasks(inventorys_call, app("shop", cronlock_state="absent"), retired_in_default_set)
    assert sets_on(web1) == {"billing": "default", "dump": "default", "blog": "blog"}
    assert "cronlock_state: absent removes job 'shop'" in done.words

    own = {"role": ROLE, "cronlock_merge_jobs": True, "cronlock_job_set": "site"}
    playbooks.run([{"hosts": "all", "gather_facts": False, "roles": [own]}])
    assert sets_on(web1) == {"billing": "site", "dump": "site", "blog": "blog"}


def test_a_password_and_a_job_may_be_vaulted_inline(web1, store, playbooks):
    (playbooks.folder / "key").write_text("key")
    (playbooks.folder / "group_vars").mkdir()
    with (playbooks.folder / "group_vars/all.yml").open("w") as variables:
        for name, secret in (("cronlock_redis_password", "hunter2"), ("command", "echo billed")):
            arguments = ("encrypt_string", "--vault-password-file=key", "--name", name, secret)
            text = ansible("ansible-vault", *arguments, cwd=playbooks.folder).stdout
            variables.write(text[text.index(f"{name}:") :].replace("Encryption successful", "") + "\n")
    jobs = [{"name": "bill", "job": "{{ command }}", "guard": "cronlock"}]
    done = playbooks.run(
        "rollout", "--vault-password-file=key", "-vvv", cronlock_redis_host="store", cronlock_jobs=jobs
    )
    assert "hunter2" not in done.stdout
    assert Modules(web1).cron_guarded_control(name="bill", action="run")["stdout"] == "billed\n"


def test_a_job_may_use_facts_in_a_rollout_and_an_export(web1, playbooks):
    jobs = [{"name": "greet", "job": "echo {{ ansible_facts.hostname }}"}]
    playbooks.host_vars("web1", cronlock_jobs=jobs, cronlock_manage_service=False)
    assert "cannot be worked out" not in playbooks.run("rollout").words
    assert "'echo web1'" in crontab(web1)
    assert "Nothing new to export" in playbooks.run("export").stdout


JSON_CALLBACK = """
import json
from ansible.plugins.callback import CallbackBase

class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "json"

    def v2_playbook_on_stats(self, stats):
        self._display.display(json.dumps(stats.summarize("web1")))
"""


@pytest.mark.parametrize(("playbook", "summary"), [("audit", "Report:"), ("adopt", "Took 1"), ("export", "Exported 1")])
def test_under_a_json_callback_standard_output_is_json(web1, playbooks, playbook, summary):
    set_crontab(web1, "@daily true\n")
    (playbooks.folder / "json.py").write_text(JSON_CALLBACK)
    env = {"ANSIBLE_CALLBACK_PLUGINS": str(playbooks.folder), "ANSIBLE_STDOUT_CALLBACK": "json"}
    done = playbooks.prepared(playbook, env=env)(stderr=subprocess.PIPE)
    assert json.loads(done.stdout)["failures"] == 0 and summary in done.stderr


def test_an_exported_job_runs_on_a_new_host_with_its_variables_and_shell(lab, web1, playbooks):
    table = "SHELL=/bin/bash\nAPP_ENV=prod\nLOG=/shared/log\nHOME=/srv\n@daily [[ 1 ]] && echo $APP_ENV $PWD >>$LOG\n"
    set_crontab(web1, table, "alice")
    playbooks.run("export")
    [path] = (playbooks.folder / "cronlock-export").glob("host_vars/web1/*.yml")
    new = lab.add_host("web2", users=["alice"])
    [job] = Modules(new).cron_guarded(jobs=yaml.safe_load(path.read_text())["cronlock_jobs_web1"])["jobs"]
    launch(new, job, check=True)
    assert new.read("/shared/log") == "prod /srv\n"


def test_the_audit_finds_a_secret_that_differs_without_showing_it(lab, store, playbooks):
    for name, password in (("web1", "s3cret-a"), ("web2", "s3cret-a"), ("web3", "s3cret-b")):
        host = lab.add_host(name, sshd=True)
        set_crontab(host, f"DB_PASSWORD={password}\n")
        Modules(host).cronlock_config(settings={"host": "store"}, auth="hunter2")
        Modules(host).cron_guarded(name="bill", job="true", guard="cronlock", special_time="daily")
    done = playbooks.run("audit", "-v", check=False)
    report = (playbooks.folder / "cronlock-audit.json").read_text()
    problems = json.loads(report)["problems"]
    assert [each["hosts"] for each in problems if each["kind"] == "variables_differs"] == [["web3"]]
    assert "s3cret" not in report + done.stdout


@pytest.mark.parametrize("container", ["unshare -pf --mount-proc", "chroot /srv/root"])
def test_a_containers_cron_is_not_the_hosts(host, modules, container):
    for root in ("", "/srv/root"):
        host.write(f"{root}/opt/crond", Path(shutil.which("busybox")).read_bytes(), mode=0o755)
        host.run(f"mkdir -p {root}/etc {root}/opt/tables")
    host.spawn(f"{container} /opt/crond -f -c /opt/tables", env={"TZ": "Asia/Tokyo"})
    wait_for(lambda: host.run("pgrep -x crond", check=False).stdout, "the container's cron")
    [job] = modules.cron_guarded(name="bill", job="true", schedule="0 3 * * *", retries=1)["jobs"]
    assert "-zone" not in job["entry"]
    assert [each["kind"] for each in modules.cron_guarded_verify()["problems"]] == ["cron_not_running"]


def test_a_pause_outlasts_a_time_of_being_disabled(modules):
    def state(**options):
        modules.cron_guarded(name="bill", job="true", **options)
        [job] = modules.cron_guarded_info()["jobs"]
        return job["state"], [pause["reason"] for pause in job["pauses"]]

    state()
    modules.cron_guarded_control(name="bill", action="pause", reason="broken")
    assert state(disabled=True) == ("disabled", ["broken"])
    assert state() == ("paused", ["broken"])
    state(disabled=True)
    modules.cron_guarded_control(name="bill", action="resume")
    assert modules.cron_guarded_info()["jobs"][0]["state"] == "disabled" and state() == ("never_run", [])


def test_a_user_pauses_the_jobs_that_they_can_and_is_told_the_way_for_the_rest(host, modules):
    in_file = [{"name": f"{user}s", "job": "b", "user": user, "cron_file": "app"} for user in ("alice", "root")]
    modules.cron_guarded(jobs=[{"name": "own", "job": "a", "user": "alice"}, *in_file])
    refusal = Modules(host, "alice").refusal("cron_guarded_control", all=True, action="pause")
    assert "job 'alices' in /etc/cron.d/app line 2 stays as it is" in refusal and "become: true" in refusal
    assert "roots" not in refusal and "#PAUSED" in crontab(host, "alice")


def test_a_run_that_fails_on_all_of_a_jobs_hosts_ends_with_the_cause(lab, web1, playbooks):
    lab.add_host("web2", sshd=True)
    Modules(web1).cron_guarded(name="bill", job="true", special_time="yearly")
    done = playbooks.run("run_now", cronlock_job="bill", cronlock_missed=True, check=False)
    last = done.words.rpartition("TASK [")[2]
    assert done.returncode and "Failed on web1" in last and "no missed tick" in last and "No host" not in done.words


def test_adoption_makes_no_file_where_a_users_own_line_asks_for_one(host, modules):
    set_crontab(host, "@daily true\n", "alice")
    modules.cron_guarded_adopt(user="alice")
    set_crontab(host, crontab(host, "alice").replace(" -adopted", " -metrics=/etc/profile.d -adopted"), "alice")
    modules.cron_guarded_adopt(user="alice")
    assert list(host.path("/etc/profile.d").glob("*.prom")) == []
