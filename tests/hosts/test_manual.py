"""The manual's examples, run as they are printed."""

import re
import textwrap

import pytest
import yaml

from lab.redis_servers.certificates import Certificates
from lab.waiting import wait_for
from support import COLLECTION, ROOT
from support.manual import blocks, commands, examples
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
    pages = ["docs/reference.md", COLLECTION / "README.md"]
    play["tasks"] += [task for page in pages for example in examples(page) for task in example]
    for module in sorted(COLLECTION.glob("plugins/modules/cron_guarded*.py")):
        play["tasks"] += yaml.safe_load(re.search(r'^EXAMPLES = r"""(.*?)"""', module.read_text(), re.M | re.S)[1])
    for task in play["tasks"]:
        if {"missed", "tick", "since"} & set(task.get("ops.cronlock.cron_guarded_control", ())):
            # The job is new, and has no such tick.
            task.update(register="done", failed_when="done.msg is not search('no missed tick|future|older than')")
    guide = (COLLECTION / "docs/docsite/rst/guide.rst").read_text()
    [of_guide] = map(textwrap.dedent, re.findall(r"code-block:: yaml\+jinja\n\n((?:    .*\n)+)", guide))
    playbooks.run([play, *examples(COLLECTION / "roles/cronlock/README.md")[0], *yaml.safe_load(of_guide)])
    names = re.findall(r"-name=([a-z]+)", crontab(host) + host.read("/etc/cron.d/app"))
    assert sorted(names) == ["backup", "billing", "cleanup", "legacy", "mailer", "queue", "report", "sitemap"]
    assert re.search(r"^#PAUSED .* www-data .*-name=thumbnails .*-alert-after=2", host.read("/srv/crontab"), re.M)


def test_a_named_file_is_adopted_and_restored(lab, host, playbooks):
    renewals = "0 */12 * * * root test -x /usr/bin/certbot && certbot -q renew\n"
    host.write("/etc/cron.d/renewals", renewals)
    playbooks.tasks(*examples("docs/migration.md")[0])
    assert "-name=certbot" in host.read("/etc/cron.d/renewals")
    lab.inventory(playbooks.folder / "hosts.yml")
    [restore] = commands("docs/migration.md")
    playbooks.typed(restore)
    assert host.read("/etc/cron.d/renewals") == renewals


def test_an_export_is_rolled_out_as_a_second_inventory_and_keeps_a_fleet_jobs_key(host, modules, playbooks):
    host.start_redis()
    modules.cronlock_config(settings={"host": "redis.internal"})
    set_crontab(host, "@daily /bin/sync\n")
    [adopted] = modules.cron_guarded_adopt(guard="cronlock")["jobs"]
    playbooks.run("export")
    playbooks.run("rollout", "-i", "cronlock-export")
    [job] = modules.cron_guarded_info()["jobs"]
    assert (job["name"], job["key"]) == ("sync", adopted["key"])


def test_the_entries_are_what_the_module_writes(host, modules):
    modules.cronlock_config(settings={"host": "redis.internal"})
    backup = {"name": "backup", "minute": "*/5", "job": "pg_dump -Fc app > /b/app.dump"}
    modules.cron_guarded(jobs=[backup, MAILER[0] | {"job": "/srv/mail.sh"}])
    assert [crontab(host)] == blocks("docs/reference.md", "")


def test_the_server_and_its_least_acl_serve_the_role_and_the_operator(host, playbooks):
    server, acl = blocks("docs/redis.md", "")
    host.start_redis(*(word for line in server.splitlines() for word in f"--{line}".split()))
    host.run("redis-cli", input=f"{acl}ACL SETUSER default off\n")
    playbooks.host_vars("web1", **examples("docs/redis.md")[0], **VAULT, cronlock_jobs=MAILER)
    assert "appendonly" not in playbooks.role().words
    pause, stop, resume = (line.replace("billing", "mailer") for line in commands("docs/on-call.md"))
    assert "ticket 7" in host.run(pause).stdout
    assert host.run("cronctl run mailer").stdout == "mailed\n"
    host.run(stop)
    foreseen = Modules(host, check_mode=True).cron_guarded_control(name="mailer", action="resume", scope="fleet")
    assert foreseen["changed"] and not foreseen.get("warnings")
    assert "resumed" in host.run(resume).stdout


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
