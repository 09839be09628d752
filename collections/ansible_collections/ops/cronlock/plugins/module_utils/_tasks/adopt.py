"""The steps of cron_guarded_adopt."""

from __future__ import annotations

import re
from functools import partial

from .._crontab.adopted import original_command
from .._crontab.secrets import redacted
from .._crontab.table import Change, Row, Table, cron_file_path
from .._host import hand_written, launchers, network, records, users
from .._host.activity import Activity
from .._host.crontabs import Crontabs, back_up
from .._host.lock import host_lock, scratch_folder
from .._plan import adoption, values
from .._plan.options import Host, user_table_path
from .._refusal import Refusal, shown
from .commit import Preparation, describe_host
from .results import Params, Result, job_result, line_result


def adopt(params: Params, check_mode: bool) -> Result:
    crontabs, layout = Crontabs(), launchers.layout_for(params["bin_dir"])
    host = describe_host(crontabs, layout)
    place, wish = _place(params, host), _wish(params, layout.bin_dir)
    preparation = Preparation(crontabs, layout, check_mode)
    with host_lock(check_mode, scratch_folder([place])):
        tables = crontabs.read_all([place])
        before, skipped = tables[0], []
        if params["state"] == "present":
            planned = adoption.adopt(before, tables, wish, host, network.read_network(Activity()))
            after, skipped = planned.table, planned.skipped
        else:
            after = adoption.restore(before, wish.choice)
        changes = [Change(before, after)] if after.text != before.text else []
        rows = [
            row for row in _adopted(after, wish) if row.entry and row.entry.program == layout.program(row.entry.guard)
        ]
        preparation.prepare(changes, rows)
        result = {"backup_file": back_up(before)} if changes and params["backup"] and not check_mode else {}
        if not check_mode:
            crontabs.write_all(changes)
            records.forget_metrics(before.rows, after.rows)
    warnings = [f"{row.where} was left as it is: {reason}" for row, reason in skipped]
    if not before.exists and not before.owner:
        warnings.append(f"{before.path} does not exist, so there is nothing to adopt")
    was_ours = {row.index for row in before.rows if row.entry}
    warnings += (
        f"{row.where} is job {shown(row.name)} of an ansible.builtin.cron task, whose next run will unguard it: "
        "change that task to ops.cronlock.cron_guarded"
        for row in rows
        if row.marker and row.index not in was_ours
    )
    return {
        **result,
        "changed": bool(changes) or preparation.changed,
        "jobs": [job_result(row) for row in _adopted(after, wish)],
        "skipped_lines": [
            {**line_result(row), "command": redacted(original_command(row)), "reason": reason}
            for row, reason in skipped
        ],
        "changes": changes,
        "warnings": warnings + preparation.warnings,
    }


def _adopted(table: Table, wish: adoption.Wish) -> list[Row]:
    return [row for row in wish.choice.rows_of(table) if row.entry and row.entry.adopted]


def _place(params: Params, host: Host) -> tuple[str, str]:
    if params["cron_file"]:
        path = cron_file_path(params["cron_file"])
        if path.startswith(host.dialect.spool + "/"):
            raise Refusal(f"cron_file {shown(path)} is a user's crontab: set user instead")
        return path, ""
    user = values.text("user", params["user"] or host.user)
    if not users.user_exists(user):
        raise Refusal(f"user {shown(user)} does not exist on this host: correct the name")
    return user_table_path(user, host), user


def _wish(params: Params, bin_dir: str) -> adoption.Wish:
    try:
        pattern = re.compile(params["match"] or "")
    except re.error as error:
        raise Refusal(
            f"match {shown(params['match'])} is not a regular expression ({error}): escape it with \\"
        ) from error
    alert_after = params["alert_after"]
    return adoption.Wish(
        choice=adoption.Choice(pattern, params["user"] if params["cron_file"] else None),
        guard=params["guard"],
        port_range=values.port_range(params["port_range"]),
        alert_after="" if alert_after is None else values.alert_after("alert_after", alert_after),
        metrics_dir=values.folder("metrics_dir", params["metrics_dir"]) if params["metrics_dir"] else "",
        config_of=partial(hand_written.config_of, bin_dir=bin_dir),
    )
