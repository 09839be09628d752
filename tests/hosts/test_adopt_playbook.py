"""Adopting every table of a host, and of a fleet."""

import pytest

from support.modules import Modules, crontab, set_crontab, snapshot

pytestmark = [pytest.mark.hosts, pytest.mark.long]
PACKAGED = "/etc/cron.d/e2scrub_all"
TABLES = "cat /etc/crontab /etc/cron.d/*; crontab -l; crontab -u alice -l"


@pytest.fixture
def lived_in(host):
    set_crontab(host, "#Ansible: tidy-up\n@daily tidy\n@daily flock /run/lock/a report\n")
    set_crontab(host, "@daily mysqldump --password=hunter2 app\n", "alice")
    host.write("/etc/cron.d/app", "@hourly alice drain\n@hourly root sweep\n")
    host.write("/etc/cron.d/app.bak", "@hourly alice drain\n")
    host.write(PACKAGED, "@daily root scrub\n")
    host.write("/etc/crontab", "@daily root rotate\n")
    return host


def names(lines):
    return sorted(line["name"].rpartition("-")[0] for line in lines)


def left_tables(result):
    return {table["file"]: table["reason"] for table in result["skipped_tables"]}


def test_one_call_adopts_all_but_the_packages_files_and_one_gives_back_the_bytes(lived_in, modules, dry):
    original, untouched = lived_in.run(TABLES).stdout, snapshot(lived_in)
    options = {"all_tables": True, "port_range": "62000-62003"}  # So few that two tables would choose alike.
    foreseen = dry.cron_guarded_adopt(**options)
    assert foreseen["changed"] and snapshot(lived_in) == untouched

    done = modules.cron_guarded_adopt(**options, backup=True)
    assert done["changed_lines"] == foreseen["changed_lines"] and "hunter2" not in str(done)
    assert names(done["changed_lines"]) == ["drain", "mysqldump", "sweep", "tidy"]
    assert sorted(job["port"] for job in done["jobs"]) == [62000, 62001, 62002, 62003]
    assert [line["command"] for line in done["skipped_lines"]] == ["flock /run/lock/a report"]
    left = left_tables(done)
    assert set(left) == {"/etc/crontab", PACKAGED, "/etc/cron.d/app.bak"} and "a package owns it" in left[PACKAGED]
    assert lived_in.read(done["backup_files"]["/etc/cron.d/app"]) == "@hourly alice drain\n@hourly root sweep\n"
    assert lived_in.path("/usr/local/bin/solo").exists()
    again = modules.cron_guarded_adopt(**options)
    assert "will unguard it" in str(done["warnings"]) and not again["changed"] and again["warnings"] == []

    modules.cron_guarded_adopt(cron_file=PACKAGED)
    of_alice = modules.cron_guarded_adopt(all_tables=True, state="absent", user="alice")
    assert names(of_alice["changed_lines"]) == ["drain", "mysqldump"]
    of_others = modules.cron_guarded_adopt(all_tables=True, state="absent")
    assert names(of_others["changed_lines"]) == ["scrub", "sweep", "tidy"] and of_others["warnings"] == []
    assert lived_in.run(TABLES).stdout == original


def test_a_table_that_may_not_be_ours_to_change_is_left_and_named(lived_in, dry):
    by_alice = Modules(lived_in, "alice", check_mode=True).cron_guarded_adopt(all_tables=True)
    assert names(by_alice["changed_lines"]) == ["mysqldump"] and "that takes root" in by_alice["unreadable"][0]
    assert "set become: true" in left_tables(by_alice)["/etc/cron.d/app"]

    lived_in.run("ln -s app /etc/cron.d/again")
    assert "loads this file twice" in left_tables(dry.cron_guarded_adopt(all_tables=True))["/etc/cron.d/app"]

    lived_in.write("/var/lib/dpkg/status", "")
    done = dry.cron_guarded_adopt(all_tables=True)
    assert names(done["changed_lines"]) == ["mysqldump", "tidy"]
    assert "a package may own it" in left_tables(done)["/etc/cron.d/app"]
    assert "remove one of the two" in dry.refusal("cron_guarded_adopt", all_tables=True, cron_file="app")


def test_a_paused_job_in_the_last_table_keeps_the_first_from_being_restored(lived_in, modules):
    [sweep] = [job for job in modules.cron_guarded_adopt(all_tables=True)["jobs"] if job["name"].startswith("sweep")]
    modules.cron_guarded_control(name=sweep["name"], action="pause")
    before = snapshot(lived_in)
    assert "resume it first" in modules.refusal("cron_guarded_adopt", all_tables=True, state="absent")
    assert snapshot(lived_in) == before


def test_the_playbook_shows_every_host_in_check_mode_and_stops_at_a_failure_for_real(lab, playbooks):
    hosts = [lab.add_host(name, sshd=True) for name in ("web1", "web2", "web3")]
    for host in hosts:
        set_crontab(host, "@daily echo '{{ 6 * 7 }}'\n")
    hosts[1].run("kill $(cat /run/sshd.pid)")

    done = playbooks.run("adopt", "--check", check=False)
    assert done.returncode and "On web1, web3 TAKE root @daily echo '{{ 6 * 7 }}'" in done.words
    assert "On web2 FAILED" in done.words and "solo" not in crontab(hosts[0])

    done = playbooks.run("adopt", cronlock_canary=2, check=False)
    assert done.returncode and "Took 1 line on 1 host" in done.words and "Not reached: web3" in done.words
    assert ["solo" in crontab(host) for host in hosts] == [True, False, False]
