"""What an operator does next, through the modules and the entries that they write, doubles no run and hides no loss."""

import json
import time

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._model.journal import OpenRun
from ansible_collections.ops.cronlock.plugins.module_utils._store.record_files import JournalFile
from ansible_collections.ops.cronlock.plugins.plugin_utils._audit import report, summary
from ansible_collections.ops.cronlock.plugins.plugin_utils._audit.hosts import read_answers

from lab.waiting import wait_for
from support.modules import Modules, launch, snapshot
from support.release import (
    CONFIG,
    DAY,
    GUARDS,
    HOUR,
    by_name,
    clock_at,
    gated_job,
    let_finish,
    modules_at,
    redis_cli,
    spawn,
    start,
    starts_of,
    tools_clock,
)

pytestmark = [pytest.mark.hosts, pytest.mark.faketime]
TWO = (int(time.time()) // DAY + 2) * DAY + 2 * HOUR  # 02:00 UTC, when Redis's own clock is still before it.
NIGHTLY = {"job": "echo $CRONLOCK_TICK", "schedule": "0 2 * * *", "catch_up": "6h"}


class Site:
    """A host on which each step happens at a time of the test's choosing."""

    def __init__(self, host):
        self.host = host
        self.entries = {}
        host.write("/etc/cronlock.conf", CONFIG)

    def apply(self, at, jobs, check_mode=False, **task):
        """Returns the warnings."""
        result = modules_at(self.host, at, check_mode=check_mode).cron_guarded(jobs=jobs, **{**NIGHTLY, **task})
        if not check_mode:
            self.entries = by_name(result)
        return result["warnings"]

    def control(self, at, action):
        modules_at(self.host, at).cron_guarded_control(all=True, action=action)

    def launch(self, at, *names, **env):
        """Launch those entries, or all. Returns the tick of each job that ran."""
        done = {
            name: launch(self.host, self.entries[name], env=clock_at(at + 2) | env) for name in names or self.entries
        }
        self.errors = {name: each.stderr for name, each in done.items() if each.stderr}
        return {name: int(each.stdout) for name, each in done.items() if each.stdout}

    def info(self, at):
        return modules_at(self.host, at).cron_guarded_info(ticks=10, verify=True)

    def ledgers(self, at):
        """Each job's state, and then the outcomes of its ticks."""
        return {
            job["name"]: [job["state"], *(tick["outcome"] for tick in job["ticks"])] for job in self.info(at)["jobs"]
        }


@pytest.fixture
def site(host, store):
    return Site(host)


@pytest.fixture
def other(lab, store):
    return Site(lab.add_host("web2"))


def under_each_guard(**options):
    return [{"name": guard, "guard": guard, **options} for guard in GUARDS]


def for_each_guard(value):
    return dict.fromkeys(GUARDS, value)


def audit(at, *sites):
    return report.build(read_answers({site.host.name: site.info(at) for site in sites}), at, max_skew=5)


def findings(audited):
    return [(each.kind, *each.hosts) for each in audited.problems if each.kind != "cron_not_running"]


def test_a_job_that_is_paused_moved_and_resumed_does_not_run_the_day_again(site):
    moved = under_each_guard(schedule="30 2 * * *")
    site.apply(TWO - HOUR, under_each_guard())
    assert site.launch(TWO) == for_each_guard(TWO)
    site.control(TWO + 60, "pause")
    before = snapshot(site.host)
    foretold = site.apply(TWO + 120, moved, check_mode=True)
    assert snapshot(site.host) == before
    for warnings in (foretold, site.apply(TWO + 120, moved)):
        assert len([each for each in warnings if "has had this day's run" in each and "is superseded" in each]) == 2
    site.control(TWO + 180, "resume")
    site.apply(TWO + 240, moved)
    assert [site.launch(TWO + 1800), site.launch(TWO + 2100)] == [{}, {}]
    assert site.ledgers(TWO + HOUR) == for_each_guard(["ok", "ran", "superseded"])
    assert site.launch(TWO + DAY + 1800) == for_each_guard(TWO + DAY + 1800)


def test_the_task_and_check_mode_tell_what_an_edit_does_to_the_next_runs(site):
    edits = {
        "earlier": ("0 3 * * *", "0 1 * * *", "this day now has no run"),
        "plain": ("0 2 * * *", "0 4 * * *", "runs again at"),
        "close": ("50 23 * * 0-6", "10 3 * * *", "comes only 3 h"),
        "harmless": ("0 3 * * *", "0 4 * * *", ""),
    }

    def jobs(version):
        return [
            {"name": name, "job": f"echo 1 # {name}", "schedule": edit[version], "catch_up": name != "plain" and "6h"}
            for name, edit in edits.items()
        ]

    site.apply(TWO - 3 * HOUR, jobs(0))
    assert site.launch(TWO - 130 * 60, "close") and site.launch(TWO, "plain")
    for check_mode in (True, False):
        warnings = site.apply(TWO + 1800, jobs(1), check_mode)
        assert [each.split("'")[1] for each in warnings] == ["earlier", "plain", "close"]
        assert [each for each in warnings if edits[each.split("'")[1]][2] not in each] == []
    assert site.apply(TWO + 1900, jobs(1)) == []
    assert site.launch(TWO + 2100, "earlier") == {}
    assert site.ledgers(TWO + 2200)["earlier"] == ["missed", "missed"]


def test_a_rename_that_moves_h_says_so_and_runs_the_day_on_no_host_again(site, other):
    old = under_each_guard(schedule="H H(3-20) * * *", catch_up="20h")
    new = [{**job, "name": f"new {job['name']}", "replaces": job["name"]} for job in old]
    new[1]["key"] = "cronlock"
    night = TWO + 20 * HOUR  # Both times have passed, whichever is the later.
    site.apply(TWO, old)
    other.apply(TWO, old[1:])
    assert site.launch(TWO + HOUR - 300) == {}
    warnings = site.apply(TWO + 60, new)
    assert len([each for each in warnings if "H goes by the name" in each]) == 2
    assert list(site.launch(night)) == ["new solo", "new cronlock"]
    assert other.launch(night) == {}
    assert list(other.launch(night + DAY)) == ["cronlock"]
    assert list(site.launch(night + DAY)) == ["new solo"]


def test_a_tick_that_waits_or_was_missed_stays_so_through_any_edit(site):
    edits = {
        "catch_up": {"catch_up": "8h"},
        "hours": {"schedule": "0 2,14 * * *"},
        "zone": {"timezone": "UTC"},
        "user": {"user": "alice"},
        "file": {"cron_file": "app", "user": "root"},
        "port": {"port": 4000},
        "name": {},
        "disabled": {},
    }
    before, after = [], []
    for fate, catch_up in (("waiting", "6h"), ("missed", False)):
        for guard, (kind, edit) in ((guard, edit) for guard in GUARDS for edit in edits.items()):
            name = f"{fate} {guard} {kind}"
            if kind == "port":
                edit = {"port": 4000 + len(after)} if guard == "solo" else {"retries": 1}
            if kind == "name":
                edit = {"name": f"{name} anew", "replaces": name, "key": name if guard == "cronlock" else None}
            before.append({"name": name, "guard": guard, "catch_up": catch_up, "job": f"echo $CRONLOCK_TICK # {name}"})
            after.append({**before[-1], **edit})
    site.apply(TWO - HOUR, before)
    site.apply(TWO + 600, [{**job, "disabled": job["name"].endswith("disabled")} for job in before])
    site.apply(TWO + 1200, after)
    fates = {name: name.split()[0] for name in site.entries}
    assert site.ledgers(TWO + 1500) == {name: [fate, fate] for name, fate in fates.items()}

    waiting, missed = ([name for name in fates if fates[name] == fate] for fate in ("waiting", "missed"))
    assert site.launch(TWO + 1800, *waiting, *(name for name in missed if name.endswith("catch_up"))) == dict.fromkeys(
        waiting, TWO
    )
    for name in missed:
        assert launch(site.host, site.entries[name], env=clock_at(TWO + 1900) | {"CRONLOCK_MISSED": TWO}).stdout, name
    assert site.ledgers(TWO + 2000) == {name: ["ok", "ran"] for name in fates}

    # And back, with the tick that has run.
    site.apply(
        TWO + 2100,
        [
            {**old, "replaces": new["name"] if "replaces" in new else None}
            for old, new in zip(before, after, strict=True)
        ],
    )
    assert site.launch(TWO + 2400, *(name for name in site.entries if name.startswith("waiting"))) == {}
    assert site.ledgers(TWO + 2500) == {name: ["ok", "ran"] for name in site.entries}


def test_a_move_that_comes_with_another_edit_does_not_run_the_day_again(site, other):
    fleet = {"guard": "cronlock"}
    edits = {
        "name": ({}, {"name": "renamed", "replaces": "name"}),
        "user": ({}, {"user": "alice"}),
        "port": ({}, {"port": 4000}),
        "gains catch_up": ({"catch_up": False}, {}),
        "key": (fleet, {**fleet, "key": "another"}),
        "joins the fleet": ({}, fleet),
        "leaves the fleet": (fleet, {}),
        "leaves the fleet, in which another host ran it": (fleet, {}),
    }
    common = [{"name": name, "job": f"echo 1 # {name}"} for name in edits]
    before = [{**job, **edits[job["name"]][0]} for job in common]
    after = [{**job, **edits[job["name"]][1], "schedule": "0 4 * * *"} for job in common]
    site.apply(TWO - HOUR, before)
    other.apply(TWO - HOUR, before[-1:])
    assert len(other.launch(TWO) | site.launch(TWO)) == len(edits)
    site.apply(TWO + HOUR, after)
    assert site.launch(TWO + 2 * HOUR) == {}
    assert len(site.launch(TWO + DAY + 2 * HOUR)) == len(edits)


@pytest.mark.parametrize("is_applied_again", [False, True])
def test_a_change_of_the_hosts_zone_does_not_run_the_day_again(site, is_applied_again):
    site.apply(TWO - HOUR, under_each_guard())
    assert site.launch(TWO) == for_each_guard(TWO)
    site.host.run(f"ln -sf /usr/share/zoneinfo/Etc/GMT+3 /etc/localtime; touch -h -d @{TWO + HOUR} /etc/localtime")
    if is_applied_again:
        site.apply(TWO + 2 * HOUR, under_each_guard())
    assert [site.launch(TWO + 3 * HOUR), site.launch(TWO + 4 * HOUR)] == [{}, {}]
    assert site.launch(TWO + DAY + 3 * HOUR) == for_each_guard(TWO + DAY + 3 * HOUR)
    assert site.ledgers(TWO + DAY + 4 * HOUR) == for_each_guard(["ok", "ran", "superseded", "ran"])


def test_a_group_is_not_renamed_while_a_member_runs(site):
    def members(guard, group):
        return [gated_job(f"{name}-{guard}", guard=guard, lock_group=f"{group}-{guard}") for name in ("dump", "vacuum")]

    site.apply(TWO - HOUR, [*members("solo", "db"), *members("cronlock", "db")])
    processes = start(site.host, [site.entries[f"dump-{guard}"] for guard in GUARDS], TWO + 2)
    for guard in GUARDS:
        # Only the member that is idle is given the new name.
        refusal = modules_at(site.host, TWO + 60).refusal("cron_guarded", jobs=members(guard, "new")[1:], **NIGHTLY)
        assert f"job 'dump-{guard}' of lock_group 'db-{guard}' is running" in refusal
    let_finish(site.host, *processes)
    assert [process.wait(30) for process in processes.values()] == [0, 0]
    site.apply(TWO + 120, [*members("solo", "new"), *members("cronlock", "new")])


def test_a_tick_that_fell_in_a_pause_starts_when_the_job_is_resumed(site):
    site.apply(TWO - HOUR, under_each_guard())
    site.control(TWO - 600, "pause")
    site.control(TWO + HOUR, "resume")
    assert [site.launch(TWO + HOUR + 300), site.launch(TWO + HOUR + 600)] == [for_each_guard(TWO), {}]


def test_a_host_that_is_built_after_a_pause_knows_the_tick_that_waits(site, other):
    jobs = [{"name": "billing", "guard": "cronlock"}]
    site.apply(TWO - HOUR, jobs)
    site.control(TWO - 600, "pause")
    other.apply(TWO + HOUR, jobs)
    assert other.ledgers(TWO + HOUR + 60) == {"billing": ["waiting", "waiting"]}
    dry = modules_at(other.host, TWO + HOUR + 60, check_mode=True)
    assert "waits to be caught up" in dry.refusal("cron_guarded_control", name="billing", action="run")
    assert other.launch(TWO + HOUR + 300) == {"billing": TWO}
    site.control(TWO + HOUR + 400, "resume")
    assert site.launch(TWO + HOUR + 600) == {}


def test_missed_and_paused_ticks_stay_on_record_when_the_next_has_run(site):
    site.apply(TWO - HOUR, under_each_guard())
    site.control(TWO + 2 * DAY + 12 * HOUR, "pause")
    site.control(TWO + 3 * DAY + 12 * HOUR, "resume")
    assert site.launch(TWO + 4 * DAY) == for_each_guard(TWO + 4 * DAY)
    assert [guard for guard in GUARDS if "missed 3 ticks" in site.errors[guard]] == list(GUARDS)
    outcomes = ["missed", "missed", "missed", "paused", "ran"]
    now = TWO + 4 * DAY + HOUR
    assert site.ledgers(now) == for_each_guard(["ok", *outcomes])
    assert summary.render(audit(now, site)).count("!!!-+") == 2

    def cronctl(*arguments):
        return site.host.run(["cronctl", "ticks", *arguments], env=tools_clock(now)).stdout

    for guard in GUARDS:
        ticks = json.loads(cronctl(guard, "--json"))["ticks"]
        assert [(tick["tick"], tick["outcome"]) for tick in ticks] == list(
            zip(range(TWO, now, DAY), outcomes, strict=True)
        )
    day = time.strftime("%Y-%m-%d", time.gmtime(TWO + 3 * DAY))
    _heading, line = cronctl("solo", "--since", day, "--until", day).splitlines()
    assert line.split()[:4] == [day, "02:00", "UTC", "paused"]


def test_nights_that_fail_on_a_full_disk_are_on_record(site):
    site.host.run("mkdir -p /var/lib/cronlock && mount -t tmpfs -o size=256k,mode=755 tmpfs /var/lib/cronlock")
    jobs = [{"name": "plain", "catch_up": False}, {"name": "careful"}]
    site.apply(TWO - HOUR, jobs, job="echo 1; test ! -e /var/lib/cronlock/filler")
    assert len(site.launch(TWO)) == 2
    # A history may have room left in its last block.
    for history in site.host.path("/var/lib/cronlock/0").glob("*.history"):
        history.write_text(f"{history.read_text()[:-1]}\tfiller=".ljust(4095, "x") + "\n")
    site.host.run("cat /dev/zero >/var/lib/cronlock/filler", check=False)
    for night in (1, 2, 3):
        assert len(site.launch(TWO + night * DAY)) == 2
    failures = ["ran", "failed", "failed", "failed"]
    assert site.ledgers(TWO + 3 * DAY + HOUR) == {name: ["failing", *failures] for name in site.entries}
    site.host.run("rm /var/lib/cronlock/filler")
    site.launch(TWO + 4 * DAY)
    assert site.ledgers(TWO + 4 * DAY + HOUR) == {name: ["ok", *failures, "ran"] for name in site.entries}


def test_a_job_that_gets_its_old_port_back_does_not_make_up_twice_for_a_lost_run(site):
    def on_port(port):
        return [{"name": "dump", "port": port, "rerun_if_lost": True}]

    site.apply(TWO - HOUR, on_port(20_001))
    [journal] = site.host.path("/var/lib/cronlock/0").glob("*.journal")
    lost = OpenRun(started=TWO + 1, tick=TWO)
    JournalFile(str(journal), 0).update(lambda found: found.with_tick(TWO).replace(run=lost))
    site.apply(TWO + 600, on_port(20_002))
    assert site.launch(TWO + 1200) == {"dump": TWO}
    site.apply(TWO + 1800, on_port(20_001))
    assert site.launch(TWO + 2400) == {}


def test_a_job_is_not_renamed_while_a_full_disk_has_no_room_for_its_records(site):
    site.host.run("mkdir -p /var/lib/cronlock && mount -t tmpfs -o size=256k,mode=755 tmpfs /var/lib/cronlock")
    site.apply(TWO - HOUR, [{"name": "old"}])
    site.host.run("cat /dev/zero >/var/lib/cronlock/filler", check=False)
    renamed = [{"name": "new", "replaces": "old"}]
    assert "No space left" in modules_at(site.host, TWO + 60).refusal("cron_guarded", jobs=renamed, **NIGHTLY)
    site.host.run("rm /var/lib/cronlock/filler")
    site.apply(TWO + HOUR, renamed)
    assert site.launch(TWO + 2 * HOUR) == {"new": TWO}


def test_a_run_under_a_clock_that_was_ahead_hides_no_missed_day(site):
    site.apply(TWO - HOUR, [*under_each_guard(), {"name": "plain", "catch_up": False}], job="echo 1")
    assert len(site.launch(TWO)) == len(site.launch(TWO + 365 * DAY)) == 3
    now = TWO + 4 * DAY + 12 * HOUR
    assert site.ledgers(now) == {name: ["missed", "ran", *["missed"] * 4] for name in site.entries}
    listed = json.loads(site.host.run("cronctl list --json", env=tools_clock(now), check=False).stdout)["jobs"]
    assert [job["state"] for job in listed] == ["missed"] * 3
    assert findings(audit(now, site)).count(("missed", "web1")) == 3
    assert len(site.launch(TWO + 5 * DAY)) == 3


def test_a_last_success_outlasts_the_runs_of_another_job_with_its_key(site):
    site.apply(TWO - HOUR, [{"name": "rare"}, {"name": "often", "schedule": "* * * * *"}], guard="cronlock", key="db")
    assert site.launch(TWO, "rare")
    success = by_name(site.info(TWO + 30))["rare"]["last_success"]
    for minute in range(1, 52):
        assert site.launch(TWO + 60 * minute, "often")
    rare = by_name(site.info(TWO + HOUR))["rare"]
    assert success and (rare["state"], rare["last_success"], rare["ticks"][0]["outcome"]) == ("ok", success, "ran")


def test_the_audit_finds_a_member_that_its_group_starves(site):
    jobs = [gated_job(f"{name}-{guard}", guard=guard, lock_group=guard) for guard in GUARDS for name in ("hog", "thin")]
    site.apply(TWO - HOUR, jobs)
    hogs, thin = ([site.entries[f"{name}-{guard}"] for guard in GUARDS] for name in ("hog", "thin"))
    let_finish(site.host, *(entry["name"] for entry in thin))
    for entry in thin:
        assert spawn(site.host, entry, TWO + 2).wait(30) == 0
    processes = start(site.host, hogs, TWO + DAY + 2)
    for night in (1, 2):
        # So late in the window that it gives up within seconds.
        for waiter in [spawn(site.host, entry, TWO + night * DAY + 6 * HOUR - 4) for entry in thin]:
            waiter.wait(30)
    now = TWO + 2 * DAY + 7 * HOUR
    ledgers = site.ledgers(now)
    assert [ledgers[entry["name"]] for entry in thin] == [["missed", "ran", "missed", "missed"]] * 2
    missed = sorted(problem.message for problem in audit(now, site).problems if problem.kind == "missed")
    assert len(missed) == 2 and "hog-cronlock" in missed[0] and "hog-solo" in missed[1], missed
    let_finish(site.host, *processes)


def test_the_audit_blames_only_the_host_on_which_a_fleet_job_failed(site, other):
    for each in (site, other):
        each.apply(TWO - HOUR, [{"name": "billing", "guard": "cronlock", "job": "echo 1; false"}])
    assert [other.launch(TWO), site.launch(TWO)] == [{"billing": 1}, {}]
    audited = audit(TWO + HOUR, site, other)
    assert findings(audited) == [("failing", "web2")]
    assert "failing on web2" in summary.render(audited)


def test_the_audits_strip_is_that_of_the_host_that_missed_a_tick(site, other):
    for each in (site, other):
        each.apply(TWO - HOUR, [{"name": "backup"}])
    assert site.launch(TWO) and site.launch(TWO + DAY) and other.launch(TWO + DAY)
    assert " !+ " in summary.render(audit(TWO + DAY + HOUR, site, other))


def test_what_a_host_knows_first_hand_outlasts_a_redis_that_forgot(site, other, store):
    for each in (site, other):
        each.apply(TWO - HOUR, [{"name": "billing", "guard": "cronlock"}])
    assert [site.launch(TWO), other.launch(TWO)] == [{"billing": TWO}, {}]
    store.redis.restart(empty=True)
    assert (other.launch(TWO + 300), other.errors) == ({}, {})
    assert site.ledgers(TWO + HOUR) == {"billing": ["ok", "ran"]}
    assert other.ledgers(TWO + HOUR) == {"billing": ["unknown", "unknown"]}


def test_a_flush_or_a_backup_that_is_put_back_lets_a_tick_run_again(site, store):
    """No record is left that could tell. The manual lists both."""
    site.apply(TWO - HOUR, under_each_guard())
    site.host.run("cp -a /var/lib/cronlock /root/backup")
    assert site.launch(TWO) == for_each_guard(TWO)
    site.host.run("cp -a /root/backup/. /var/lib/cronlock; rm /var/lib/cronlock/0/*.history")
    redis_cli(store, "flushall")
    assert site.launch(TWO + 20) == for_each_guard(TWO)


@pytest.mark.parametrize("system", ["systemd"])
def test_an_orderly_reboot_uses_up_no_tick_of_a_waiter_or_of_a_job_that_asks_for_a_rerun(site, host):
    def jobs_under(guard):
        member = {"guard": guard, "lock_group": guard}
        return [
            gated_job(f"once-{guard}", **member),
            gated_job(f"waits-{guard}", **member),
            gated_job(f"again-{guard}", guard=guard, rerun_if_lost=True),
        ]

    def states():
        return {job["name"]: job["state"] for job in Modules(host).cron_guarded_info()["jobs"] if job["running"]}

    host.stop_cron()
    site.apply(TWO - HOUR, [*jobs_under("solo"), *jobs_under("cronlock")])
    waiters = [f"waits-{guard}" for guard in GUARDS]
    start(host, [entry for name, entry in site.entries.items() if name not in waiters], TWO + 2)
    for name in waiters:
        spawn(host, site.entries[name], TWO + 2)
    wait_for(lambda: [states().get(name) for name in waiters] == ["waiting"] * 2, "both to wait")
    host.run("systemctl disable cron")
    host.reboot()

    let_finish(host, *site.entries)
    for at in (TWO + 300, TWO + 600):
        site.launch(at)
    attempts = {"once": ["1"], "waits": ["1"], "again": ["1", "2"]}
    found = {name: [attempt for pid, tick, attempt in starts_of(host, name)] for name in site.entries}
    assert found == {name: attempts[name.partition("-")[0]] for name in site.entries}
    outcomes = {name: ledger[-1] for name, ledger in site.ledgers(TWO + 900).items()}
    # The job gets its own TERM from systemd, and may end of that before its guard has stopped it.
    assert {outcomes.pop(f"once-{guard}") for guard in GUARDS} <= {"stopped", "failed"}
    assert set(outcomes.values()) == {"ran"}
