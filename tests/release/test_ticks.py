"""What 1.1.1 knew of each tick, in its journals and in Redis, still decides whether the tick runs."""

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
    redis_cli,
    start,
    starts_of,
)

pytestmark = [pytest.mark.hosts, pytest.mark.faketime]
SHOW_TICK = "echo $CRONLOCK_TICK"


def begin_proof(host, store, at, *keys):
    """Have the proof begin at that time. A module begins it by the true clock, whatever its own says."""
    redis_cli(store, "flushall")
    host.run(["cronlock", "--prepare", *keys], env=clock_at(at))


def ticks_run(host, jobs, at=None):
    """Launch each entry, by default now. Returns the tick of each job that ran, by its name."""
    printed = {name: launch(host, job, env=at and clock_at(at)).stdout for name, job in jobs.items()}
    return {name: int(tick) for name, tick in printed.items() if tick}


def states(modules):
    return {job["name"]: job["state"] for job in modules.cron_guarded_info()["jobs"]}


def test_a_tick_in_a_journal_does_not_run_again(host, store, earlier, modules, tick):
    jobs = [
        {"name": "zoned", "schedule": daily_at(tick, 9), "timezone": "Asia/Tokyo"},
        {"name": "solo", "schedule": daily_at(tick), "catch_up": "6h"},
        {"name": "fleet", "schedule": daily_at(tick), "catch_up": "6h", "guard": "cronlock"},
    ]
    task = {"jobs": jobs, "job": SHOW_TICK, "user": "alice"}
    written = by_name(earlier.cron_guarded(**task))
    assert ticks_run(host, written, tick + 2) == dict.fromkeys(written, tick)
    redis_cli(store, "flushall")  # Now only the host knows.

    applied = by_name(modules.cron_guarded(**task))
    assert ticks_run(host, written, tick + 9) == ticks_run(host, applied, tick + 9) == ticks_run(host, applied) == {}
    assert ticks_run(host, applied, tick + DAY + 2) == dict.fromkeys(written, tick + DAY)


def test_a_waiting_tick_is_caught_up_once_and_no_other_is(host, store, earlier, old, modules, tick):
    def under_each_guard(name, at):
        return [{"name": f"{name} {guard}", "guard": guard, "schedule": daily_at(at)} for guard in GUARDS]

    applied_again = [
        *under_each_guard("applied again", tick),
        *under_each_guard("older than its job", tick - HOUR),
        {"name": "unproven", "guard": "cronlock", "schedule": daily_at(tick)},
    ]
    task = {"job": SHOW_TICK, "catch_up": "6h"}
    written = by_name(earlier.cron_guarded(jobs=[*applied_again, *under_each_guard("left", tick)], **task))
    proven = [name for name in written if name.endswith("cronlock")]
    begin_proof(host, store, tick - 2 * HOUR, *proven)
    waiting = {f"{name} {guard}" for name in ("applied again", "left") for guard in GUARDS}
    before = states(old)
    assert {name for name, state in before.items() if state == "waiting"} == waiting

    entries = written | by_name(modules.cron_guarded(jobs=applied_again, **task))
    assert states(modules) == before
    assert ticks_run(host, entries) == dict.fromkeys(waiting, tick)
    assert ticks_run(host, entries) == {}


def test_a_lost_run_starts_again_once_if_its_job_asks_for_that(host, store, earlier, modules, tick):
    def jobs_of(guard, **options):
        again = gated_job(f"again-{guard}", guard=guard, rerun_if_lost=True, **options)
        return [again, gated_job(f"once-{guard}", guard=guard, **options)]

    task = {"jobs": [*jobs_of("solo"), *jobs_of("cronlock", lease=8)], "schedule": daily_at(tick), "catch_up": "6h"}
    written = by_name(earlier.cron_guarded(**task))
    keys = ["again-cronlock", "once-cronlock"]
    begin_proof(host, store, tick - 30, *keys)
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
