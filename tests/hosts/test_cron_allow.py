"""Debian's crontab command applies cron.allow and cron.deny to the table's user, even when root asks."""

import pytest

from support.modules import Modules, crontab, set_crontab, snapshot

pytestmark = pytest.mark.hosts
SPOOL = "/var/spool/cron/crontabs"
BACKUP = {"name": "backup", "job": "true", "user": "alice"}
# How alice is barred, and what a refusal then says.
BARS = {
    "echo bob >/etc/cron.allow": ("/etc/cron.allow does not list alice", "add the line alice"),
    "echo alice >/etc/cron.deny": ("/etc/cron.deny lists alice", "remove that line"),
}


@pytest.fixture(params=BARS, ids=["allow", "deny"])
def words(request, host, modules):
    """Bars alice, whose table comes first in the spool, and has a managed job and a plain line."""
    set_crontab(host, "@daily /bin/echo hers\n", "alice")
    set_crontab(host, "@daily /bin/echo his\n", "bob")
    modules.cronlock_guards()
    modules.cron_guarded(**BACKUP)
    host.run(request.param)
    return BARS[request.param]


def says(message, words):
    return all(each in message for each in words)


def test_root_reads_a_barred_table(host, modules, words):
    found = modules.cron_guarded_info(forecast=True)
    assert [job["name"] for job in found["jobs"]] == ["backup"] and found["warnings"] == []
    hers, his = found["unguarded"]
    assert (hers["command"], hers["adoption"]["taken"], his["adoption"]["taken"]) == ("/bin/echo hers", False, True)
    assert says(hers["adoption"]["reason"], words)
    assert modules.problems() == [] and "no errors in 1 guarded" in modules.cron_guarded_verify()["msg"]
    assert "backup" in host.run("cronctl list").stdout
    exported = modules.cronlock_host(step="export")
    [left] = exported["skipped_tables"]
    assert exported["unreadable"] == [] and "backup" in exported["names"] and says(left["reason"], words)
    assert not modules.cron_guarded(**BACKUP)["changed"]


def test_a_task_that_would_write_it_is_refused_before_it_writes_anything(host, modules, dry, words):
    before = snapshot(host)
    jobs = [{"name": "first", "job": "true"}, BACKUP | {"minute": 5}]
    assert says(modules.refusal("cron_guarded", jobs=jobs), words)
    assert says(str(dry.cron_guarded(jobs=jobs)["warnings"]), words)
    assert says(modules.refusal("cron_guarded", **BACKUP, state="absent"), words)
    assert says(modules.refusal("cron_guarded_adopt", user="alice"), words)
    assert says(modules.refusal("cron_guarded_control", name="backup", action="pause"), words)
    assert says(host.run("cronctl pause backup", check=False).stderr, words)
    assert snapshot(host) == before
    assert words[0].split()[0] in Modules(host, "alice").refusal("cron_guarded", **BACKUP)


def test_adopting_a_host_and_undoing_it_name_the_table_and_go_on(host, modules, words):
    def skips_only_hers(**options):
        hers = host.read(f"{SPOOL}/alice")
        done = modules.cron_guarded_adopt(all_tables=True, **options)
        [left] = done["skipped_tables"]
        assert left["file"] == f"{SPOOL}/alice" and says(left["reason"], words)
        assert done["unreadable"] == [] and host.read(f"{SPOOL}/alice") == hers

    skips_only_hers()
    assert "solo" in crontab(host, "bob")
    host.run("mkdir /srv/aside; mv /etc/cron.deny $(ls /etc/cron.allow) /srv/aside")
    assert [line["user"] for line in modules.cron_guarded_adopt(all_tables=True)["changed_lines"]] == ["alice"]
    host.run("mv /srv/aside/* /etc")
    skips_only_hers(state="absent")
    assert crontab(host, "bob") == "@daily /bin/echo his\n"


def test_the_spool_is_still_checked_by_a_user_who_is_served(host, modules, words):
    host.write("/usr/local/bin/crontab", '#!/bin/sh\n/usr/bin/crontab "$@" && echo "# elsewhere"\n', 0o755)
    assert "`crontab -u bob -l` does not show" in modules.refusal("cron_guarded_info")


def test_a_barred_user_keeps_the_password_for_their_fleet_job(host, modules):
    set_crontab(host, "@daily cronlock x\n", "alice")
    host.write("/etc/cron.allow", "")
    modules.cronlock_config(settings={"host": "store"}, auth="hunter2")
    assert "hunter2" in host.run("cat /etc/cronlock.conf", "alice").stdout


@pytest.mark.parametrize("system", [None, "cron197", "cronie"])
def test_just_the_tables_that_the_command_refuses_are_left(host, dry, system):
    users = ("alice", "bob", "root")
    for user in users:
        set_crontab(host, f"@daily /bin/echo {user}\n", user)
    ever_refused = set()
    for allow, deny in [
        ("", None),
        ("bob\nalice", None),
        (" alice\nbob \n", None),
        ("alice\n", "alice\nbob\n"),
        (None, "root\nalice\nbob"),
        (None, None),
    ]:
        for path, text in (("/etc/cron.allow", allow), ("/etc/cron.deny", deny)):
            host.path(path).unlink(missing_ok=True)
            if text is not None:
                host.write(path, text)
        refused = {f"{SPOOL}/{user}" for user in users if not crontab(host, user)}
        left = {table["file"] for table in dry.cron_guarded_adopt(all_tables=True)["skipped_tables"]}
        assert left == refused, (allow, deny)
        ever_refused |= refused
    assert bool(ever_refused) == (system != "cronie")
