"""The steps of cron_guarded."""

from __future__ import annotations

import time
from collections.abc import Sequence

from .._crontab.entry import CRONLOCK, SOLO, Entry
from .._crontab.secrets import redacted
from .._crontab.table import Row, cron_file_path
from .._guard.base import duration
from .._guard.port_lock import address_of
from .._host import fleet, hand_written, launchers, network, records, users
from .._host.activity import Activity
from .._host.crontabs import Crontabs, back_up
from .._host.lock import host_lock, scratch_folder
from .._plan.changes import Plan, plan_changes
from .._plan.options import Request, read_request
from .._refusal import Refusal, shown
from .commit import Preparation, describe_host
from .results import Params, Result, job_result

# Cron starts its jobs in the first seconds of a minute.
LAUNCHES_FROM, LAUNCHES_FOR = 58, 6


def apply(params: Params, check_mode: bool) -> Result:
    crontabs, layout = Crontabs(), launchers.layout_for(params["bin_dir"])
    request = read_request(params, describe_host(crontabs, layout))
    places = [(job.path, job.owner) for job in request.jobs]
    places += [(cron_file_path(params["cron_file"]), "")] if params["cron_file"] else []
    preparation = Preparation(crontabs, layout, check_mode)
    with host_lock(check_mode, scratch_folder(places)):
        plan = plan_changes(request, crontabs.read_all(places), network.read_network(Activity()))
        _refuse_if_running(plan.relocked)
        _refuse_if_key_is_not_the_real_one(plan.keys_kept, layout.bin_dir)
        preparation.prepare(plan.changes, plan.rows, params["check_lock"])
        backups = {} if check_mode else _write(plan, crontabs, request, params["backup"])
    result: Result = {
        "changed": bool(plan.changes) or preparation.changed,
        "jobs": [job_result(row) for row in plan.rows],
        "changes": plan.changes,
        "warnings": request.warnings + plan.warnings + preparation.warnings,
    }
    if params["cron_file"]:
        result["cron_file"] = params["cron_file"]
    if backups:
        result.update(backup_file=next(iter(backups.values())), backup_files=backups)
    if params["verify"]:
        from .verify import verdict  # A module's imports are compiled anew at every run.

        verified = verdict(crontabs, places)
        result.update(verified, warnings=result["warnings"] + verified["warnings"])
        # In check mode, the errors may be those that the changes would cure.
        result["failed"] &= not (check_mode and result["changed"])
    return result


def _write(plan: Plan, crontabs: Crontabs, request: Request, back_up_all: bool) -> dict[str, str]:
    """Returns the backups."""
    if plan.relocked:
        _wait_out_launches()
        _refuse_if_running(plan.relocked)
    wanted = {job.path for job in request.jobs if job.backup}
    backups = {before.path: back_up(before) for before, after in plan.changes if back_up_all or before.path in wanted}
    crontabs.write_all(plan.changes)
    records.forget_metrics(plan.replaced, plan.rows)
    return backups


def _refuse_if_key_is_not_the_real_one(keys_kept: Sequence[tuple[Row, Entry]], bin_dir: str) -> None:
    for row, entry in keys_kept:
        try:
            hand_written.config_of(row, row.calls[0], bin_dir)
        except Refusal as error:
            raise Refusal(f"job {shown(entry.name)} cannot keep the lock of {row.where}, as {error}") from error


def _wait_out_launches() -> None:
    """A job that cron is starting just now holds no lock yet, and would be missed."""
    into_launches = (time.time() - LAUNCHES_FROM) % 60
    time.sleep(max(LAUNCHES_FOR - into_launches, 0))


def _refuse_if_running(relocked: Sequence[tuple[Row, Entry]]) -> None:
    activity = Activity()
    rekeyed = fleet.statuses(row for row, entry in relocked if entry.guard == CRONLOCK and row.locks[0] != entry.lock)
    for row, entry in relocked:
        held = rekeyed.get(row, {}).get("holder")
        holder = f"pid {held['pid']} on {held['host']}" if held else _local_holder(row, activity)
        if holder:
            change = f"user {entry.user}" if row.user != entry.user else f"{entry.guard} with {entry.lock}"
            raise Refusal(
                f"job {shown(entry.name)} is running ({holder}), and a change to {change} would let a second run start "
                "beside it: try again when it has ended, or end it with ops.cronlock.pause and ops.cronlock.stop"
            )


def _local_holder(row: Row, activity: Activity) -> str:
    lock = row.locks[0]
    if lock.guard == SOLO and activity.is_listened_on(row.user, int(lock.id)):
        holder = activity.holder_of(row.user, int(lock.id))
        # Moving a job off a port that a stranger has taken is the cure for that.
        is_stranger = holder.members and not holder.is_run_of(row.holder_name)
        return "" if is_stranger else redacted(holder.describe())
    if lock.guard == SOLO and not row.entry:
        return (
            "" if network.is_bindable(int(lock.id), address_of(users.uid_of(row.user))) else "under the original solo"
        )
    launches = activity.launches_of(row.user, lock) if lock.guard == CRONLOCK else []
    return f"pid {launches[0].process.pid}, for {duration(launches[0].process.age())}" if launches else ""
