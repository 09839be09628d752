"""Which lines a task takes over, moves and leaves alone, and which lock each job gets."""

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._model.keys import default_key
from ansible_collections.ops.cronlock.plugins.module_utils._model.problems import Refusal

from support.planning import PaperHost

BACKUP = {"name": "backup", "job": "dump", "minute": 5}


@pytest.mark.parametrize(
    "old",
    [
        "#Ansible: backup\n0 0 * * * an older command\n",
        "#Ansible: backup\n#0 0 * * * disabled\n",
        "#Ansible: backup\r\n5 * * * * dump\r\n",
        "5  *\t* * *   dump\n",
        "5 * * * * dump\n5 * * * * dump\n",
        "#Ansible: backup\n",
    ],
)
def test_an_existing_line_is_taken_over_in_place(old):
    host = PaperHost({"root": f"A=1\n{old}# last\n"})
    plan = host.apply(**BACKUP)
    assert host.texts["root"] == f"A=1\n#Ansible: backup\n{plan.rows[0].text}\n# last\n"
    assert host.apply(**BACKUP).changes == []


@pytest.mark.parametrize(
    "after_marker", ["# a note\n", "# 0 3 * * * an old idea\n", "B=2\n", "\n", "#Ansible: other\n@daily x\n"]
)
def test_what_follows_an_orphaned_marker_is_not_ours(after_marker):
    host = PaperHost({"root": f"#Ansible: backup\n{after_marker}"})
    plan = host.apply(**BACKUP)
    assert host.texts["root"] == f"#Ansible: backup\n{plan.rows[0].text}\n{after_marker}"
    host.apply(**BACKUP, state="absent")
    assert host.texts["root"] == after_marker


def test_an_entry_parted_from_its_marker_keeps_its_port():
    host = PaperHost()
    port = host.entry(port=63333).port
    host.texts["root"] = host.texts["root"].replace("\n", "\n# why\n", 1)
    assert host.entry().port == port
    assert host.texts["root"].startswith("# why\n#Ansible: backup\n") and host.texts["root"].count("\n") == 3


def test_the_same_command_on_another_schedule_stays_with_a_warning():
    host = PaperHost({"root": "0 0 * * * dump\n"})
    assert "line 1 runs the same command unguarded" in host.apply(**BACKUP).warnings[0]
    assert host.texts["root"].startswith("0 0 * * * dump\n")


@pytest.mark.parametrize(("job", "warns"), [("mail root%hello", True), (r"echo a\\b", True), (r"date +\%F", False)])
def test_a_change_of_meaning_is_warned_of(job, warns):
    plan = PaperHost({"root": f"#Ansible: a\n* * * * * {job}\n"}).apply(name="a", job=job)
    assert ["changes meaning" in warning for warning in plan.warnings] == [True] * warns


def test_exclusive_removes_only_its_own_set_from_every_table():
    host = PaperHost({"root": "#Ansible: builtin\n@daily x\n"})
    host.apply(
        jobs=[{"name": "keep"}, {"name": "a", "user": "alice"}, {"name": "f", "cron_file": "f", "user": "bob"}], job="x"
    )
    host.apply(jobs=[{"name": "theirs", "job": "y"}], job_set="other")
    host.apply(jobs=[{"name": "keep", "job": "x"}], exclusive=True)
    assert set(host.ports()) == {"keep", "theirs"} and "builtin" in host.texts["root"]
    assert host.texts["alice"] == "" and "/etc/cron.d/f" not in host.texts


@pytest.mark.parametrize(
    ("move", "is_relocked"), [({"user": "alice"}, True), ({"cron_file": "f", "user": "root"}, False)]
)
def test_a_listed_job_moves_with_its_port_and_leaves_first(move, is_relocked):
    host = PaperHost()
    host.apply(jobs=[BACKUP])
    before = host.ports()
    plan = host.apply(jobs=[{**BACKUP, **move}])
    assert (host.ports(), host.texts["root"], bool(plan.relocked)) == (before, "", is_relocked)
    assert plan.changes[0].before.owner == "root"


def test_single_tasks_may_give_two_users_a_job_of_one_name():
    host = PaperHost()
    assert host.entry(user="alice").port != host.entry(user="bob").port
    assert "backup" in host.texts["alice"] and "backup" in host.texts["bob"]


def test_a_table_that_debian_would_ignore_for_its_length_is_refused():
    host = PaperHost({"/etc/cron.d/f": "#\n" * 9998})
    host.entry(cron_file="f", user="root")
    with pytest.raises(Refusal, match="would have 10002 lines, and Debian cron ignores"):
        host.entry(name="one more", cron_file="f", user="root")


def test_lists_may_give_two_users_different_jobs_of_one_name():
    host = PaperHost()
    host.apply(jobs=[{"name": "tidy", "job": "a", "user": "alice"}])
    assert "which stays" in host.apply(jobs=[{"name": "tidy", "job": "b", "user": "bob"}]).warnings[0]
    host.apply(jobs=[{"name": "tidy", "user": "alice", "state": "absent"}])
    assert (host.texts["alice"], "tidy" in host.texts["bob"]) == ("", True)
    host.apply(jobs=[{"name": "tidy", "job": "c"}], exclusive=True)
    assert host.texts["bob"] == ""


def test_a_new_name_is_a_new_lock():
    host = PaperHost()
    host.apply(jobs=[BACKUP])
    [(row, entry)] = host.apply(jobs=[BACKUP | {"name": "dump"}], exclusive=True).relocked
    assert (row.name, entry.name) == ("backup", "dump")


def test_a_takeover_does_not_quietly_weaken_a_hand_written_guard():
    for options in (BACKUP, BACKUP | {"port": 62000}):
        with pytest.raises(Refusal, match="under solo it would run on every host"):
            PaperHost({"root": "5 * * * * cronlock dump\n"}).apply(**options)
    assert (
        "had -timeout" in PaperHost({"root": "5 * * * * solo -port=3000 -timeout=9 dump\n"}).apply(**BACKUP).warnings[0]
    )


def test_a_pause_outlasts_an_edit():
    host = PaperHost()
    host.entry()
    host.texts["root"] = host.texts["root"].replace("\n*", "\n#PAUSED *")
    plan = host.apply(**BACKUP)
    assert plan.rows[0].text.startswith("#PAUSED 5 ")


@pytest.mark.parametrize(
    "obstacle",
    [
        {"texts": {"alice": "@daily solo -port=62000 x\n"}},
        {"texts": {"/etc/cron.d/x": "# 0 0 * * * bob cd /srv && nice /opt/solo -silent -port=62000 x\n"}},
        {"texts": {"bob": "@daily sh -c 'perl solo.pl -port=62000 x'\n"}},
        {"busy": [62000]},
        {"services": [62000]},
    ],
)
def test_a_port_that_is_not_free_is_passed_over(obstacle):
    assert PaperHost(**obstacle).entry(port_range="62000-62001").port == 62001
    with pytest.raises(Refusal, match=r"job 'backup': port_range 62000-62000 is full.*widen"):
        PaperHost(**obstacle).entry(port_range="62000-62000")


def test_ephemeral_ports_are_the_last_resort():
    host = PaperHost()
    assert [host.entry(name=name, port_range="60999-61000").port for name in "ab"] == [61000, 60999]


def test_a_pinned_port_must_be_free():
    with pytest.raises(Refusal, match=r"port 62000 is taken by the crontab of alice .* line 1"):
        PaperHost({"alice": "@daily solo -port=62000 x\n"}).entry(port=62000)
    with pytest.raises(Refusal, match="port 62000 is in use"):
        PaperHost(busy=[62000]).entry(port=62000)
    with pytest.raises(Refusal, match="job 'b': port 62000 is taken by job 'a'"):
        PaperHost().apply(jobs=[{"name": "a"}, {"name": "b"}], job="x", port=62000)


def test_a_job_added_again_meets_its_own_last_run():
    assert PaperHost(busy=[50000], runs={("root", "backup"): 50000}).entry().port == 50000


def test_a_hand_written_line_keeps_its_port_unless_its_guard_stays_in_the_command():
    line = {"root": "#Ansible: backup\n* * * * * solo -port=3000 dump\n"}
    assert PaperHost(line).entry().port == 3000
    assert PaperHost(line).entry(job="solo -port=3000 dump").port != 3000


def test_a_copied_entry_gets_a_port_of_its_own():
    host = PaperHost()
    host.entry()
    host.texts["root"] += host.texts["root"].replace("backup", "copy")
    host.apply(jobs=[{"name": "backup"}, {"name": "copy"}], job="dump")
    assert len(set(host.ports().values())) == 2


def test_a_key_comes_from_the_name_and_survives_a_new_command():
    host = PaperHost()
    assert [host.entry(guard="cronlock", name="né 50% {x}", job=job).key for job in "ab"] == ["né 50% {x}"] * 2


def test_taking_over_a_cronlock_line_keeps_its_key():
    host = PaperHost({"root": "#Ansible: backup\n0 8 * * * cronlock dump 'a b'\n"})
    key = default_key(["dump", "a b"])
    assert [host.entry(guard="cronlock").key, host.entry(guard="cronlock", job="other").key] == [key, key]
    assert PaperHost({"root": "* * * * * CRONLOCK_KEY=k cronlock dump\n"}).entry(guard="cronlock").key == "k"


@pytest.mark.parametrize(
    ("line", "cause"), [("cronlock dump $DAY", "only a shell"), ("CRONLOCK_DB=2 cronlock dump", "CRONLOCK_DB")]
)
def test_a_cronlock_line_whose_lock_cannot_be_kept_is_refused(line, cause):
    with pytest.raises(Refusal, match=cause):
        PaperHost({"root": f"#Ansible: backup\n0 8 * * * {line}\n"}).entry(guard="cronlock")


def test_two_jobs_share_a_key_only_if_both_pin_it():
    both = [{"name": "a", "key": "b"}, {"name": "b", "key": "b"}]
    assert len(PaperHost().apply(jobs=both, job="x", guard="cronlock").rows) == 2
    with pytest.raises(Refusal, match="job 'b': key 'b' is also that of job 'a'"):
        PaperHost().apply(jobs=[both[0], {"name": "b"}], job="x", guard="cronlock")
    host = PaperHost()
    host.entry(guard="cronlock", user="alice")
    with pytest.raises(Refusal, match="also that of job 'backup' in the crontab of alice"):
        host.entry(guard="cronlock", user="bob")


def test_a_users_table_has_the_same_limit_and_a_file_that_cron_does_not_read_has_none():
    with pytest.raises(Refusal, match="would have 10001 lines"):
        PaperHost({"root": "#\n" * 9999}).entry()
    assert PaperHost({"/srv/jobs": "#\n" * 9999}).apply(**BACKUP, cron_file="/srv/jobs", user="root").changes


def test_a_job_in_a_table_that_is_too_long_already_can_still_be_changed():
    host = PaperHost()
    host.entry()
    host.texts["root"] += "#\n" * 10_000
    assert host.entry(job="other").command == "other"


def test_a_table_that_the_task_has_no_business_in_is_not_even_given_its_final_newline():
    plan = PaperHost({"alice": "@daily x"}).apply(**BACKUP)
    assert [change.after.owner for change in plan.changes] == ["root"]


def test_a_paused_line_of_ansibles_cron_module_is_taken_over_and_stays_paused():
    host = PaperHost({"root": "#Ansible: backup\n#PAUSED 0 0 * * * older\n"})
    [row] = host.apply(**BACKUP).rows
    assert row.is_paused and host.texts["root"] == f"#Ansible: backup\n{row.text}\n"


@pytest.mark.parametrize("comment", ["##0 0 * * * an old idea\n", " #0 0 * * * an old idea\n"])
def test_only_a_single_bare_hash_disables_a_job(comment):
    host = PaperHost({"root": f"#Ansible: backup\n{comment}"})
    host.apply(**BACKUP)
    assert host.texts["root"].endswith(comment)


def test_a_repeated_entry_is_one_second_line():
    host = PaperHost()
    host.apply(jobs=[BACKUP])
    once = host.texts["root"]
    plan = host.apply(jobs=[BACKUP])
    assert (len(plan.replaced), plan.warnings) == (1, [])
    host.texts["root"] = once * 2
    [warning] = host.apply(jobs=[BACKUP]).warnings
    assert "line 4 is a second line of this job" in warning and host.texts["root"] == once


def test_exclusive_cleans_the_table_of_a_deleted_user_but_not_a_backup_in_cron_d():
    host = PaperHost(strays=["alice", "/etc/cron.d/old"])
    host.apply(jobs=[BACKUP | {"user": "alice"}, {"name": "copy", "job": "x", "cron_file": "old", "user": "root"}])
    host.apply(jobs=[], exclusive=True)
    assert set(host.ports()) == {"copy"}
    host.apply(name="copy", cron_file="old", user="root", state="absent")
    assert host.ports() == {}
