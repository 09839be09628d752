"""Refuses a plan that would let a job run beside itself, on this host or on one that is yet to be built."""

from __future__ import annotations

from collections.abc import Sequence

from .._crontab.table import Table, rows_in
from .._host import users
from .._host.activity import Activity, Launching
from .._host.inspect.fleet import config_of
from .._host.inspect.probe import Free, Held, LockState, Probe, Unknown
from .._model.job import CRONLOCK
from .._model.keys import key_for_name
from .._model.problems import Refusal, shown
from .._plan.apply.changes import Plan, Succession


def refuse_while_running(plan: Plan, tables: Sequence[Table]) -> None:
    _refuse_if_running(plan.relocked)
    _refuse_if_group_is_in_use(plan.regrouped, tables)
    _refuse_if_running_under_old_name(plan, tables)


def refuse_keys_that_hosts_would_not_share(plan: Plan, bin_dir: str) -> None:
    """A host that never had the line that a job takes over can get its key only from the task."""
    for row, entry in plan.keys_kept:
        try:
            config_of(row, row.calls[0], bin_dir)
        except Refusal as error:
            raise Refusal(f"job {shown(entry.name)} cannot keep the lock of {row.where}, as {error}") from error
    for job in (row.managed_job for row in plan.rows):
        if job and job.guard == CRONLOCK and not job.pinned and job.key != key_for_name(job.name):
            raise Refusal(
                f"job {shown(job.name)} has its key from a line that was there before it. A new host would use "
                f"another, and run the job too: set key: {job.key!r}"
            )


def _refuse_if_running(relocked: Sequence[Succession]) -> None:
    probe = Probe(may_bind=True)
    # If only its user changes, a fleet job keeps its key, and a run on another host still keeps the next one out.
    losing_their_lock = [row for row, job in relocked if row.locks[0] != job.lock]
    probe.ask_redis(losing_their_lock)
    launching = Launching()
    for row, job in relocked:
        if launching.asleep_before(row):
            raise Refusal(
                f"job {shown(job.name)} is about to run, as {row.where} is in its sleep, and a change of its lock or "
                "user would let a second run start beside it: try again when it has ended, or end it with "
                "ops.cronlock.pause and ops.cronlock.stop"
            )
        state: LockState = probe.state_on_this_host(row)
        if isinstance(state, Free) and row.locks[0] != job.lock:
            state = probe.state_of(row)
        # A stranger is no obstacle: moving the job off its port is the cure.
        if isinstance(state, Held):
            change = f"user {job.user}" if row.user != job.user else f"{job.guard} with {job.lock}"
            raise Refusal(
                f"job {shown(job.name)} is running ({state.holder}), and a change to {change} would let a "
                "second run start beside it: try again when it has ended, or end it with ops.cronlock.pause and "
                "ops.cronlock.stop"
            )
        if isinstance(state, Unknown):
            raise Refusal(
                f"job {shown(job.name)} may be running on another host under {row.locks[0]}, and a change to "
                f"{job.lock} would let a second run start beside it. Redis could not tell ({state.reason}): try "
                "again when it can. If it is gone for good, remove the job with state: absent, and then add it anew"
            )


def _refuse_if_running_under_old_name(plan: Plan, tables: Sequence[Table]) -> None:
    """An earlier task may have removed the job while it ran. Under a new name, it has a new lock."""
    new = {(users.uid_of(row.user), row.command): row for row in plan.rows if not plan.lineages[row.name].rows}
    names = {row.name for row in rows_in(tables)}
    for launch in Activity().launches if new else ():
        row = new.get((launch.uid, "".join(launch.argv[-1:])))
        if row and launch.job.is_entry and launch.job.name not in names and launch.job.lock != row.locks[0]:
            raise Refusal(
                f"job {shown(row.name)} has the command of the removed job {shown(launch.job.name)}, which is still "
                "running, and would start beside it: try again when that has ended, or end it with ops.cronlock.stop"
            )


def _refuse_if_group_is_in_use(regrouped: Sequence[Succession], tables: Sequence[Table]) -> None:
    """Under its new name the group has a new lock, which a member that is running now does not hold."""
    new_names = {row.managed_job.lock_group: job.lock_group for row, job in regrouped if row.managed_job}
    members = {
        row: row.managed_job for row in rows_in(tables) if row.managed_job and row.managed_job.lock_group in new_names
    }
    probe = Probe()
    probe.ask_redis(members)
    for row, job in members.items():
        state = probe.state_of(row)
        if isinstance(state, (Held, Unknown)):
            doing = f"is running ({state.holder})" if isinstance(state, Held) else f"may be running ({state.reason})"
            raise Refusal(
                f"job {shown(job.name)} of lock_group {shown(job.lock_group)} {doing}, and a change to "
                f"{shown(new_names[job.lock_group])} would let another member start beside it: try again when it has "
                "ended"
            )
