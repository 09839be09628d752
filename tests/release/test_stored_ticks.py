"""What 1.1.1 knew of each tick, in its journals and in Redis, still decides whether the tick runs."""

import re
import time

import pytest

from lab.waiting import wait_for
from support.modules import guard_and_watchdog, launch
from support.release import (
    DAY,
    GUARDS,
    HOUR,
    by_name,
    clock_at,
    daily_at,
    gated_job,
    lease_left,
    let_finish,
    modules_at,
    redis_cli,
    release_modules,
    start,
    starts_of,
)

pytestmark = [pytest.mark.hosts, pytest.mark.faketime]
SHOW_TICK = "echo $CRONLOCK_TICK"


def begin_proof(host, store, at, *keys):
    """Empty Redis, and have the proof begin at that time. A module always begins it by the true clock."""
    redis_cli(store, "flushall")
    host.run(["cronlock", "--prepare", *keys], env=clock_at(at))


def ticks_run(host, entries, names, at=None):
    """Launch the named entries, by default now. Returns the tick of each job that ran, by its name."""
    printed = {name: launch(host, entries[name], env=at and clock_at(at)).stdout for name in names}
    return {name: int(tick) for name, tick in printed.items() if tick}


def states(modules):
    return {job["name"]: job["state"] for job in modules.cron_guarded_info()["jobs"]}


def test_a_waiting_tick_is_caught_up_once_and_no_other_tick_runs(host, store, earlier, old, modules, tick):
    def under_each_guard(name, at):
        return [{"name": f"{name} {guard}", "guard": guard, "schedule": daily_at(at)} for guard in GUARDS]

    zoned = {"name": "ran zoned", "schedule": daily_at(tick, 9), "timezone": "Asia/Tokyo", "catch_up": False}
    applied_again = [
        *under_each_guard("waits", tick),
        *under_each_guard("ran", tick),
        zoned,
        *under_each_guard("younger than its tick", tick - HOUR),
        {"name": "unproven", "guard": "cronlock", "schedule": daily_at(tick)},
    ]
    left_alone = under_each_guard("waits in its old entry", tick)
    task = {"job": SHOW_TICK, "catch_up": "6h", "user": "alice"}
    written = by_name(earlier.cron_guarded(jobs=applied_again + left_alone, **task))
    ran = [name for name in written if name.startswith("ran")]
    waiting = [name for name in written if name.startswith("waits")]
    assert ticks_run(host, written, ran, tick + 2) == dict.fromkeys(ran, tick)
    # That also wipes the claim of "ran cronlock", so only the host's journal keeps it from running again.
    begin_proof(host, store, tick - 2 * HOUR, *(name for name in written if name.endswith("cronlock")))
    before = states(old)
    assert {name for name, state in before.items() if state == "waiting"} == set(waiting)

    entries = written | by_name(modules.cron_guarded(jobs=applied_again, **task))
    assert states(modules) == before | {"unproven": "unknown"}  # 1.1.1 called that missed, though it may have run.
    assert ticks_run(host, entries, ran, tick + 9) == {}
    assert ticks_run(host, entries, entries) == dict.fromkeys(waiting, tick)
    assert ticks_run(host, entries, waiting) == {}
    assert ticks_run(host, entries, ran, tick + DAY + 2) == dict.fromkeys(ran, tick + DAY)


def test_what_it_stored_opens_as_a_ledger_whose_day_an_edit_does_not_run_again(host, store, earlier, modules, tick):
    first = tick - 3 * DAY
    zone = "Etc/GMT-12" if time.gmtime(tick).tm_hour > 20 else "UTC"  # The day has an hour left there.
    east = 0 if zone == "UTC" else 12
    jobs = [{"name": guard, "guard": guard} for guard in GUARDS]
    task = {
        "jobs": jobs,
        "job": f"{SHOW_TICK}; exit $CODE",
        "schedule": daily_at(tick, east),
        "timezone": zone,
        "catch_up": "6h",
    }
    written = release_modules(host, at=first - 55).cron_guarded(**task)["jobs"]
    begin_proof(host, store, first - 55, "cronlock")
    for day, code in ((0, 0), (1, 3), (3, 0)):
        for job in written:
            assert launch(host, job, env={"CODE": code, **clock_at(first + day * DAY + 2)}).returncode == code
    # Redis timed them all by its own clock, which cannot be set.
    [state] = [key for key in redis_cli(store, "keys", "*").split() if redis_cli(store, "type", key) == "hash"]
    lines = [
        re.sub(r"(started|ended)=[\d.]+", rf"\1={first + day * DAY + 2}", line) + "\n"
        for day, line in zip((0, 1, 3), redis_cli(store, "hget", state, "history").splitlines(), strict=True)
    ]
    redis_cli(store, "hset", state, "history", "".join(lines), "success", lines[-1], "successes", lines[-1])

    # The upgrade comes with a move to a later time of the same day.
    moved = by_name(modules.cron_guarded(**task | {"schedule": daily_at(tick + HOUR, east)}))
    assert ticks_run(host, moved, moved, tick + HOUR + 2) == {}
    found = modules_at(host, tick + 2 * HOUR).cron_guarded_info(ticks=9)["jobs"]
    ledgers = {job["name"]: [each["outcome"] for each in job["ticks"]] for job in found}
    assert ledgers == {guard: ["ran", "failed", "missed", "ran", "superseded"] for guard in GUARDS}


def test_a_lost_run_starts_again_once_if_its_job_asks_for_that(host, store, earlier, modules, tick):
    def jobs_of(guard, **options):
        again = gated_job(f"again-{guard}", guard=guard, rerun_if_lost=True, **options)
        return [again, gated_job(f"once-{guard}", guard=guard, **options)]

    task = {"jobs": [*jobs_of("solo"), *jobs_of("cronlock", lease=8)], "schedule": daily_at(tick), "catch_up": "6h"}
    written = by_name(earlier.cron_guarded(**task))
    keys = ["again-cronlock", "once-cronlock"]
    begin_proof(host, store, tick - 55, *keys)
    start(host, written.values(), tick + 2)
    for name in written:
        guard, watchdog = guard_and_watchdog(host, starts_of(host, name)[0][0])
        host.run(f"kill -STOP {guard}; kill -KILL {watchdog} {guard}")  # Neither may live to record the end.

    applied = modules.cron_guarded(**task)["jobs"]
    wait_for(lambda: all(lease_left(store, key) < 0 for key in keys), "the leases to end")
    assert states(modules) == dict.fromkeys(written, "lost")
    let_finish(host, *written)
    for job in applied * 2:
        launch(host, job)
    first, second = [str(tick), "1"], [str(tick), "2"]
    found = {name: [noted[1:] for noted in starts_of(host, name)] for name in written}
    assert found == {name: [first, second] if name.startswith("again") else [first] for name in written}
