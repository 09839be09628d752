"""A job takes the place of other entries by name, and an adopted line answers to its name."""

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._model.problems import Refusal

from support.planning import PaperHost, adopt

BACKUP = {"name": "backup", "job": "dump --all", "minute": 7}


def adopted(text, place="root", guard="solo"):
    host = PaperHost({place: text})
    adopt(host, place, guard=guard)
    return host, host.table(place).rows[0]


def test_a_job_takes_the_line_and_the_port_of_an_adopted_one():
    host, old = adopted("A=1\n5 * * * * dump\nA=2\n")
    plan = host.apply(**BACKUP, replaces=old.name)
    assert host.texts["root"] == f"A=1\n#Ansible: backup\n{plan.rows[0].text}\nA=2\n"
    assert plan.rows[0].managed_job.port == old.managed_job.port
    assert not plan.relocked
    assert not plan.warnings
    again = host.apply(**BACKUP, replaces=old.name)
    assert not again.changes
    assert not again.warnings


def test_a_renamed_job_keeps_its_port_and_stays_paused():
    host = PaperHost()
    old = host.apply(name="dump", job="dump", minute=5).rows[0]
    host.texts["root"] = host.texts["root"].replace(old.text, "#PAUSED " + old.text)
    assert host.table("root").rows[0].is_paused
    host.apply(jobs=[BACKUP | {"replaces": [" dump\r\n", "dump"]}])
    [new] = host.table("root").rows
    assert (new.name, new.managed_job.port, new.is_paused) == ("backup", old.managed_job.port, True)
    assert "#Ansible: dump" not in host.texts["root"]


def test_the_second_of_two_replaced_jobs_changes_its_lock_and_so_must_not_be_running():
    host = PaperHost()
    host.apply(jobs=[{"name": 1, "job": "one", "minute": 1}, {"name": "2, b", "job": "two", "minute": 2}])
    plan = host.apply(**BACKUP, replaces=[1, "2, b"])
    assert list(host.ports()) == ["backup"]
    assert [row.name for row, job in plan.relocked] == ["2, b"]


def test_a_line_in_another_table_goes_first_and_its_variables_are_named_but_not_shown():
    host, old = adopted("TOKEN=hunter2\n5 * * * * alice dump\n", "/etc/cron.d/app")
    plan = host.apply(**BACKUP, replaces=old.name)
    assert plan.changes[0].before.path == "/etc/cron.d/app"
    assert host.texts["/etc/cron.d/app"] == "TOKEN=hunter2\n"
    [warning] = plan.warnings
    assert "had TOKEN from its table" in warning
    assert "hunter2" not in warning


def test_another_users_job_of_that_name_stays():
    host = PaperHost()
    host.apply(name="dump", job="other", minute=5, user="alice")
    [warning] = host.apply(**BACKUP, replaces="dump").warnings
    assert "has another user and command, so it stays" in warning
    assert set(host.ports()) == {"dump", "backup"}


def test_each_user_has_the_own_job_of_one_name_replaced():
    host = PaperHost()
    ports = [
        host.apply(name="dump", job=user, minute=5, user=user).rows[0].managed_job.port for user in ("alice", "bob")
    ]
    jobs = [BACKUP | {"name": user, "user": user, "replaces": "dump", "job": "alice"} for user in ("bob", "alice")]
    host.apply(jobs=jobs)
    assert host.ports() == {"alice": ports[0], "bob": ports[1]}


def test_an_earlier_job_does_not_take_the_line_that_a_later_one_replaces():
    host, old = adopted("7 * * * * dump --all\n")
    host.apply(jobs=[BACKUP, {"name": "heir", "job": "other", "minute": 1, "replaces": old.name}])
    assert host.ports()["heir"] == old.managed_job.port != host.ports()["backup"]


def test_a_fleet_job_must_pin_the_key_of_what_it_replaces():
    host, old = adopted("5 * * * * dump\n", guard="cronlock")
    with pytest.raises(Refusal, match=f"job 'backup': it replaces .* set key: '{old.managed_job.key}'"):
        host.apply(**BACKUP, guard="cronlock", replaces=old.name)
    plan = host.apply(**BACKUP, guard="cronlock", replaces=old.name, key=old.managed_job.key)
    assert plan.rows[0].locks == old.locks


def test_a_solo_job_cannot_replace_a_fleet_job():
    host = PaperHost()
    host.apply(name="dump", job="dump", minute=5, guard="cronlock")
    with pytest.raises(Refusal, match="under solo it would run on every host"):
        host.apply(**BACKUP, replaces="dump")


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"name": "dump"}, "job 'backup': replaces 'dump', which is listed too"),
        ({"name": "second", "replaces": "dump"}, "job 'second': replaces 'dump', and so does job 'backup'"),
        ({"name": "second", "replaces": {"a": 1}}, "job 'second': replaces .* is not text"),
    ],
)
def test_a_list_that_contradicts_itself_is_refused(other, message):
    with pytest.raises(Refusal, match=message):
        PaperHost().apply(jobs=[BACKUP | {"replaces": "dump"}, BACKUP | other])


def test_the_replaced_job_may_be_listed_as_absent():
    host = PaperHost()
    port = host.entry(name="dump", minute=5).port
    host.apply(jobs=[{"name": "dump", "state": "absent"}, BACKUP | {"replaces": "dump"}], exclusive=True)
    assert host.ports() == {"backup": port}


def test_whoever_would_add_the_line_again_is_named():
    host = PaperHost({"root": "#Ansible: stock\n5 * * * * dump\n"})
    host.apply(name="dump", job="other", minute=5, job_set="db")
    stock, other_set = host.apply(**BACKUP, replaces=["stock", "dump"]).warnings
    assert "remove the task for 'stock'" in stock
    assert "job_set 'db' would add 'dump' again" in other_set
    assert len(host.table("root").rows) == 1


def test_a_name_with_several_lines_draws_a_warning():
    host, old = adopted("5 * * * * dump\n35 2 * * * dump\n")
    [warning] = host.apply(**BACKUP, replaces=old.name).warnings
    assert "has 2 lines, and all go" in warning
    assert len(host.table("root").rows) == 1


def test_a_misspelt_name_draws_a_warning_but_a_new_host_does_not():
    host, old = adopted("5 * * * * dump\n")
    [warning] = host.apply(**BACKUP, replaces=old.name.upper()).warnings
    assert "no line has that name" in warning
    assert not PaperHost().apply(**BACKUP, replaces=old.name).warnings


def test_a_job_beside_an_adopted_line_with_its_command_points_to_replaces():
    host, old = adopted("5 * * * * dump --all\n")
    [warning] = host.apply(**BACKUP).warnings
    assert f"set replaces: '{old.name}'" in warning


@pytest.mark.parametrize("place", ["root", "alice"])
def test_absent_removes_an_adopted_line_by_its_name(place):
    host, old = adopted("5 * * * * dump\n6 * * * * other\n", place)
    other = host.table(place).rows[1].text
    plan = host.apply(name=old.name, state="absent")
    assert host.texts[place] == other + "\n"
    assert len(plan.warnings) == (0 if place == "root" else 1)


def test_absent_says_how_to_reach_another_users_adopted_line_with_a_chosen_name():
    host, _ = adopted("#Ansible: backup\n5 * * * * dump\n", "alice")
    plan = host.apply(name="backup", state="absent")
    assert not plan.changes
    assert "set user and cron_file" in plan.warnings[0]


def test_a_job_with_the_name_of_an_adopted_line_takes_it_over():
    host, old = adopted("7 * * * * dump --all\n")
    plan = host.apply(**BACKUP | {"name": old.name})
    [new] = host.table("root").rows
    assert (new.is_adopted, new.locks, plan.warnings) == (False, old.locks, [])


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("schedule", ["0 3 * * *", "H H * * *"])
def test_a_fleet_job_is_not_renamed_in_silence(schedule, exclusive):
    host = PaperHost()
    old = {"name": "bill", "job": "bill", "schedule": schedule, "guard": "cronlock"}
    new = {**old, "name": "billing"}
    host.apply(jobs=[old])
    with pytest.raises(Refusal, match=r"job 'billing' differs only in its name .* replaces: 'bill' and key: 'bill'"):
        host.apply(jobs=[new], exclusive=exclusive)
    for jobs in ([old, new], [{**new, "job": "bill -v"}], [{**new, "replaces": "bill", "key": "bill"}]):
        assert PaperHost(host.texts).apply(jobs=jobs, exclusive=exclusive).rows
