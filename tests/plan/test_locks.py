"""The edges of giving out ports and keys, and what a plan tells its task about them."""

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._model.problems import Refusal

from support.planning import PaperHost

BACKUP = {"name": "backup", "job": "dump"}


def test_a_new_port_is_left_for_the_task_to_try_and_a_kept_one_is_not():
    host = PaperHost()
    jobs = [BACKUP, {"name": "pinned", "job": "x", "port": 3000}]
    assert host.apply(jobs=jobs).assumed_free == {host.ports()["backup"], 3000}
    assert host.apply(jobs=jobs).assumed_free == set()


def test_a_pinned_port_may_be_busy_with_the_jobs_own_run():
    host = PaperHost()
    host.entry(port=3000)
    assert PaperHost(host.texts, busy=[3000]).entry(port=3000).port == 3000
    assert PaperHost(busy=[3000], runs={("root", "backup"): 3000}).entry(port=3000).port == 3000


def test_a_job_added_again_does_not_take_back_a_port_that_is_now_anothers():
    host = PaperHost({"alice": "@daily solo -port=50000 x\n"}, runs={("root", "backup"): 50000})
    assert host.entry(port_range="62000-62000").port == 62000


def test_1024_is_the_lowest_port_for_a_user_and_the_lowest_that_is_assigned():
    assert PaperHost().entry(user="alice", port=1024).port == 1024
    assert PaperHost().entry(port_range="1000-1024").port == 1024
    assert PaperHost().entry(port=1023).port == 1023
    with pytest.raises(Refusal, match="port 1023 is for root alone"):
        PaperHost().entry(user="alice", port=1023)


def test_a_job_that_moves_to_a_user_who_cannot_bind_its_port_gets_another():
    host = PaperHost()
    host.apply(jobs=[BACKUP | {"port": 80}])
    host.apply(jobs=[BACKUP | {"user": "alice", "port_range": "62000-62000"}])
    assert host.ports() == {"backup": 62000}


def test_the_port_of_a_guard_inside_the_command_is_not_given_out():
    inner = "solo -port=62000 dump"
    with pytest.raises(Refusal, match="port 62000 is taken by a guard inside the command of job 'backup'"):
        PaperHost().entry(job=inner, port=62000)
    with pytest.raises(Refusal, match="is full"):
        PaperHost().entry(job=inner, port_range="62000-62000")


def test_a_job_cannot_pin_the_key_of_a_guard_inside_its_own_command():
    with pytest.raises(Refusal, match="key 'k' is also that of a guard inside the command"):
        PaperHost().entry(guard="cronlock", key="k", job="CRONLOCK_KEY=k cronlock dump")


def test_a_pinned_key_is_not_shared_with_a_job_that_did_not_pin_it():
    host = PaperHost()
    host.entry(guard="cronlock")
    with pytest.raises(Refusal, match="job 'other': key 'backup' is also that of job 'backup'"):
        host.entry(name="other", guard="cronlock", key="backup")


def test_a_pinned_key_may_be_shared_with_a_hand_written_line():
    host = PaperHost({"alice": "@daily CRONLOCK_KEY=k cronlock x\n"})
    assert host.entry(guard="cronlock", key="k").key == "k"


def test_a_clash_is_reported_against_the_new_job_wherever_it_is_listed():
    host = PaperHost()
    host.apply(jobs=[BACKUP], port=3000)
    with pytest.raises(Refusal, match="job 'added': port 3000 is taken by job 'backup'"):
        host.apply(jobs=[{"name": "added", "job": "x"}, BACKUP], port=3000)


def test_the_order_of_a_list_does_not_decide_its_ports():
    jobs = [{"name": name, "job": "x"} for name in "abcde"]
    forwards, backwards = PaperHost(), PaperHost()
    forwards.apply(jobs=jobs, port_range="62000-62004")
    backwards.apply(jobs=jobs[::-1], port_range="62000-62004")
    assert forwards.ports() == backwards.ports()


def test_a_key_that_is_no_longer_pinned_goes_back_to_the_name():
    host = PaperHost()
    host.entry(guard="cronlock", key="k")
    plan = host.apply(**BACKUP, guard="cronlock")
    assert [(row.managed_job.key, job.key) for row, job in plan.relocked] == [("k", "backup")]


def test_a_key_that_is_inherited_from_a_hand_written_line_is_left_for_the_task_to_check():
    line = {"root": "* * * * * CRONLOCK_KEY=k cronlock dump\n"}
    host = PaperHost(line)
    plan = host.apply(**BACKUP, guard="cronlock")
    assert [job.key for _, job in plan.keys_kept] == ["k"]
    assert host.apply(**BACKUP, guard="cronlock").keys_kept == []

    pinned = PaperHost(line).apply(**BACKUP, guard="cronlock", key="k")
    assert (pinned.keys_kept, pinned.warnings) == ([], [])


def test_an_inherited_port_concerns_no_other_host():
    plan = PaperHost({"root": "* * * * * solo -port=3000 dump\n"}).apply(**BACKUP)
    assert (plan.keys_kept, plan.relocked) == ([], [])


def test_of_two_lines_the_one_with_a_lock_passes_it_on():
    host = PaperHost({"root": "* * * * * dump\n* * * * * solo -port=3000 dump\n"})
    assert host.entry().port == 3000
