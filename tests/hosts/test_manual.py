"""The manual's examples, run as they are printed."""

import re

import pytest
import yaml

from lab.redis_servers.certificates import Certificates
from lab.waiting import wait_for
from support import COLLECTION, ROOT
from support.manual import blocks, examples
from support.modules import Modules, crontab, set_crontab

pytestmark = pytest.mark.hosts
VAULT = {"vault_redis_password": "PASSWORD", "vault_sentinel_password": "other"}
MAILER = [{"name": "mailer", "job": "echo mailed", "schedule": "0 8 * * *", "guard": "cronlock"}]


@pytest.fixture
def host(lab):
    """Every server that the manual names is on this host."""
    host = lab.add_host("web1", sshd=True)
    host.run("echo 127.0.0.1 redis.internal s1.internal s2.internal s3.internal >>/etc/hosts")
    return host


def test_the_plays_and_tasks(host, playbooks):
    host.start_redis()
    set_crontab(host, "@daily legacy\n")
    [play] = examples("README.md")[0]
    pages = ["docs/reference.md", "docs/migration.md", COLLECTION / "README.md"]
    tasks = [task for page in pages for example in examples(page) for task in example]
    for module in sorted(COLLECTION.glob("plugins/modules/cron_guarded*.py")):
        tasks += yaml.safe_load(re.search(r'^EXAMPLES = r"""(.*?)"""', module.read_text(), re.M | re.S)[1])
    [make_up] = [task for task in tasks if task.get("ops.cronlock.cron_guarded_control", {}).get("missed")]
    make_up.update(register="made_up", failed_when="'has no missed tick' not in made_up.msg")  # The job is new.
    playbooks.run([play | {"tasks": tasks}, *examples(COLLECTION / "roles/cronlock/README.md")[0]])
    names = re.findall(r"-name=([a-z]+)", crontab(host) + host.read("/etc/cron.d/app"))
    assert sorted(names) == ["backup", "billing", "cleanup", "legacy", "mailer", "queue", "sitemap"]
    assert re.search(r"^#PAUSED .* www-data .*-name=thumbnails .*-alert-after=2", host.read("/srv/crontab"), re.M)


def test_the_road_from_plain_lines_to_a_rollout(lab, host, modules, playbooks):
    host.start_redis()
    modules.cronlock_config(settings={"host": "redis.internal"})
    renewals = "0 */12 * * * root test -x /usr/bin/certbot && certbot -q renew\n"
    hosts = [host, lab.add_host("web2", sshd=True)]
    for each in hosts:
        each.write("/etc/cron.d/renewals", renewals)
    lab.inventory(playbooks.folder / "hosts.yml")
    _install, *first_look = blocks("README.md", "sh")[0].splitlines()
    _audit, adopt, export, restore, *rollouts = "".join(blocks("docs/migration.md", "sh")).splitlines()
    for command in (*first_look, adopt, restore):
        playbooks.typed(command)
    assert host.read("/etc/cron.d/renewals") == renewals

    for each in hosts:
        Modules(each).cron_guarded_adopt(cron_file="renewals")
    set_crontab(host, "@daily /bin/sync\n")
    [fleet_job] = modules.cron_guarded_adopt(guard="cronlock")["jobs"]
    assert export.startswith(blocks("docs/export.md", "sh")[0].strip())
    for command in (export, *rollouts):
        playbooks.typed(command)
    [shown] = blocks("docs/export.md", "yaml")
    assert yaml.safe_load((playbooks.folder / shown.split()[1]).read_text()) == yaml.safe_load(shown)
    jobs = {job["name"]: job for job in modules.cron_guarded_info()["jobs"]}
    assert jobs.keys() == {"certbot", "sync"}
    assert jobs["sync"]["key"] == fleet_job["key"]


def test_the_tasks_for_late_runs_groups_output_and_pings(host, modules, playbooks):
    host.start_redis("--appendonly", "yes")
    modules.cronlock_config(settings={"host": "redis.internal"})
    tasks = [task for page in ("docs/runs.md", "docs/output.md") for example in examples(page) for task in example]
    urls = {"vault_import_ping_url": "http://localhost/import", "vault_push_url": "http://localhost/push"}
    playbooks.run([{"hosts": "all", "gather_facts": False, "vars": urls, "tasks": tasks}])
    assert re.findall(r"-name=([a-z]+)", crontab(host)) == ["billing", "dump", "vacuum", "import", "prune"]


def test_the_entries_are_what_the_module_writes(host, modules):
    modules.cronlock_config(settings={"host": "redis.internal"})
    backup = {"name": "backup", "minute": "*/5", "job": "pg_dump -Fc app > /b/app.dump"}
    modules.cron_guarded(jobs=[backup, MAILER[0] | {"job": "/srv/mail.sh"}])
    assert [crontab(host)] == blocks("docs/reference.md", "")


def test_the_operators_commands(lab, host, playbooks):
    server, acl = blocks("docs/redis.md", "")
    host.start_redis(*(word for line in server.splitlines() for word in f"--{line}".split()))
    host.run("redis-cli", input=f"{acl}ACL SETUSER default off\n")
    playbooks.host_vars("web1", **examples("docs/redis.md")[0], **VAULT, cronlock_jobs=MAILER)
    lab.inventory(playbooks.folder / "hosts.yml")
    lines = "".join(blocks("docs/operations.md", "sh") + blocks("docs/audit.md", "sh")).splitlines()
    said = " ".join(playbooks.typed(line).words for line in lines)
    assert '"mailed"' in said and "appendonly" not in said and (playbooks.folder / "reports/cron.html").exists()


def test_sentinel_and_tls_through_the_role(lab, host, playbooks):
    files = Certificates(lab.shared)
    _, sentinel, tls = examples("docs/redis.md")
    for name, path in (("ca", files.ca), ("cert", files.client_cert), ("key", files.client_key)):
        host.run(["install", "-D", path.replace(str(lab.shared), "/shared"), tls[f"cronlock_redis_tls_{name}"]])

    def start(port, *arguments, **options):
        secure = [str(word).replace(str(lab.shared), "/shared") for word in files.server_arguments(port)]
        return host.start_redis(*secure, *arguments, port=port, **options)

    start(6379)
    replica = start(6380, "--replicaof", "127.0.0.1", 6379)
    start(26380, "--requirepass", "other", "--sentinel", "monitor", "main", "127.0.0.1", 6379, 1, sentinel=True)
    wait_for(lambda: "Finished with success" in replica.log(), "the replica to sync")
    sentinel["cronlock_settings"]["tls_check_hostname"] = False
    playbooks.role(**sentinel, **tls, **VAULT, cronlock_jobs=MAILER)
    assert "main by sentinel" in host.run("cronlock --check").stdout and "-name=mailer" in crontab(host)


def test_the_demonstration_on_a_real_host_and_its_removal(host, playbooks):
    host.start_redis()
    demo = [{"import_playbook": str(ROOT / "examples/demo.yml")}]
    shown = playbooks.run(demo, cronlock_redis_host="redis.internal").words
    assert "no errors in 4 guarded jobs" in shown
    assert sorted(re.findall(r"slow-report launch \d: exit (\d+)", shown)) == ["0", "98"]
    assert sorted(re.findall(r"mailer launch \d: exit (\d+)", shown)) == ["0", "200", "200", "200", "200"]
    assert re.search(r"import-prices root failing .*cronctl output .*fetching prices.*vendor returned 503", shown)
    playbooks.run(demo, cronlock_state="absent")
    assert not crontab(host)
