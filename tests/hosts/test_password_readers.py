"""Who can read the config file that holds the Redis password."""

import re
import subprocess

import pytest

from lab.waiting import wait_for
from support.modules import MODULE_ENV, launch, module_command, module_input, set_crontab

pytestmark = pytest.mark.hosts
CONFIG = "/etc/cronlock.conf"
SECRET = {"settings": {"host": "store"}, "auth": "hunter2"}
ONLY_ALICE = ["user::rw-", "user:alice:r--", "group::---", "mask::r--", "other::---"]
ONLY_ROOT = ["user::rw-", "group::---", "other::---"]


def acl(host, path=CONFIG):
    return host.run(["getfacl", "--omit-header", path]).stdout.split()


def readers(host, path=CONFIG):
    return [user for user in ("alice", "bob") if "hunter2" in host.run(["cat", path], user, check=False).stdout]


def changes(dry, modules, **options):
    """What check mode foresees, what a run does, and the same again."""
    return [each.cronlock_config(**SECRET, **options)["changed"] for each in (dry, modules, dry, modules)]


def test_a_fleet_job_outlasts_a_task_that_sets_its_users_groups(lab, store, playbooks):
    host = lab.add_host("web1", users=["alice", "bob"], sshd=True)
    job = {"name": "a", "job": "echo ran", "guard": "cronlock", "user": "alice"}
    playbooks.role(cronlock_jobs=[job], cronlock_redis_host="store", cronlock_redis_password="hunter2")
    playbooks.tasks({"ansible.builtin.user": {"name": "alice", "groups": ["users"]}})
    assert host.run("cronctl run a", "alice").stdout == "ran\n" and readers(host) == ["alice"]


def test_readers_come_and_go_as_check_mode_foresees(host, modules, dry):
    host.run("usermod -aG root bob; rm /usr/bin/setfacl")
    assert changes(dry, modules, readers=["alice", "root", "not-yet"]) == [True, True, False, False]
    assert acl(host) == ONLY_ALICE and readers(host) == ["alice"]
    assert changes(dry, modules, readers=["bob", "alice"]) == [True, True, False, False]
    assert readers(host) == ["alice", "bob"]
    assert changes(dry, modules) == [True, True, False, False]
    assert acl(host) == ONLY_ROOT and "cronlock" not in host.read("/etc/group")


@pytest.mark.parametrize("damage", ["setfacl -m u:bob:r", "setfacl -m g::r", "setfacl -b", "chmod 600", "chmod 644"])
def test_access_that_was_changed_by_hand_is_put_right(host, modules, dry, damage):
    modules.cronlock_config(**SECRET, readers=["alice"])
    host.run(f"{damage} {CONFIG}")
    assert changes(dry, modules, readers=["alice"]) == [True, True, False, False] and acl(host) == ONLY_ALICE


def test_no_file_inherits_from_a_default_acl(host, modules):
    host.write("/etc/cron.d/app", "TOKEN=hunter2\n", 0o640)
    host.run("setfacl -d -m u:bob:rw /etc /etc/cron.d")
    modules.cronlock_config(**SECRET, readers=["alice"])
    assert acl(host) == ONLY_ALICE
    modules.cronlock_config(**SECRET)
    assert acl(host) == ONLY_ROOT
    modules.cronlock_config(settings={"host": "store"})
    assert acl(host) == ["user::rw-", "group::r--", "other::r--"]
    modules.cron_guarded(name="a", job="true", user="root", cron_file="app")
    assert readers(host, "/etc/cron.d/app") == []


def test_the_draft_has_its_acl_before_it_is_opened_up_or_renamed(host):
    tracer = ["strace", "-f", "-o", "/tmp/trace", "-y", "-e", "trace=fsetxattr,fchmod,/^rename"]
    host.run(
        [*tracer, *module_command("cronlock_config")],
        input=module_input({**SECRET, "readers": ["alice"]}),
        env=MODULE_ENV,
    )
    calls = re.findall(r"(\w+)\(.*\.cronlock-new", host.read("/tmp/trace"))
    assert calls[:2] == ["fsetxattr", "fchmod"] and calls[2].startswith("rename")


def test_a_replaced_config_keeps_its_own_readers_and_comes_back_with_them(host, modules):
    host.write(CONFIG, "CRONLOCK_AUTH=hunter2\n", 0o600)
    host.run(f"chgrp alice {CONFIG}; setfacl -m u:bob:r {CONFIG}")
    modules.cronlock_config(**SECRET, overwrite=True)
    assert readers(host) == [] and readers(host, f"{CONFIG}.original") == ["bob"]
    modules.cronlock_config(state="absent")
    assert readers(host) == ["bob"] and not host.path(f"{CONFIG}.original").exists()


def test_a_host_with_the_group_is_moved_over_while_its_user_reads(fleet_host, modules, dry):
    host = fleet_host
    [job] = modules.cron_guarded(name="a", job="echo ran", guard="cronlock", user="alice")["jobs"]
    host.run(f"groupadd -f cronlock; gpasswd -a alice cronlock; setfacl -b {CONFIG}")
    host.run(f"chgrp cronlock {CONFIG}; chmod 640 {CONFIG}")
    reading = f"touch /shared/reading; until [ -e /shared/finish ]; do read line <{CONFIG} || exit 1; done"
    reader = host.spawn(reading, "alice", stderr=subprocess.DEVNULL)
    wait_for(host.path("/shared/reading").exists, "alice to read")
    assert changes(dry, modules) == [True, True, False, False]
    host.write("/shared/finish", "")
    assert reader.wait(30) == 0
    host.run("gpasswd -M bob cronlock")
    assert readers(host) == ["alice"] and launch(host, job, env={"CRONLOCK_NOW": "yes"}).stdout == "ran\n"


def test_the_group_serves_where_the_filesystem_has_no_acls(host, modules, dry):
    host.run("mkdir /srv/conf; mount -t ramfs -o mode=755 none /srv/conf")
    path = "/srv/conf/cronlock.conf"
    assert changes(dry, modules, path=path, readers=["alice"]) == [True, True, False, False]
    assert readers(host, path) == ["alice"] and host.run("ls -A /srv/conf").stdout == "cronlock.conf\n"
    modules.cronlock_config(**SECRET, readers=["bob"])
    assert readers(host, path) == ["alice"] and readers(host) == ["bob"]
    set_crontab(host, "@daily cronlock x\n", "bob")
    assert changes(dry, modules, path=path) == [True, True, False, False] and readers(host, path) == ["bob"]


@pytest.mark.parametrize("name", ["missed", "CRONLOCK_MISSED", "now", "reset", "key"])
def test_a_setting_for_one_launch_is_refused(host, modules, name):
    refusal, _, usable = modules.refusal("cronlock_config", settings={name: "yes"}).partition(": use ")
    assert refusal == f"'{name}' is not a setting for the config file" and "missed" not in usable
    assert not host.path(CONFIG).exists()
