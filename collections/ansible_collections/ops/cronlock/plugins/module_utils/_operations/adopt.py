"""The steps of cron_guarded_adopt."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from .._crontab.adopted import original_command
from .._crontab.table import SYSTEM_TABLE, Change, Place, Row, Table, cron_file_place, rows_in
from .._host import users
from .._host.activity import planned_on_free_ports
from .._host.cron.lock import host_lock, scratch_folder
from .._host.cron.packages import owned_by_packages
from .._host.cron.tables import Crontabs, back_up, why_unwritable, write_all
from .._host.inspect.disk import Scripts
from .._host.inspect.fleet import config_of
from .._host.install import launchers
from .._model.job import CRONLOCK, SOLO
from .._model.options import DEFAULT_PORT_RANGE
from .._model.problems import Problem, Refusal, shown
from .._model.secrets import redacted
from .._plan.adopt import adoption
from .._plan.adopt.adoption import AdoptionRequest
from .._plan.apply import values
from .._plan.apply.locks import Network
from .._plan.apply.request import HostFacts, user_table
from .._store.layout import Layout
from .prepare import Preparation, describe_host, require_runnable, users_refused
from .results import Params, Result, job_result, line_result

_BY_NAME = "name it as cron_file in a task of cron_guarded_adopt"


@dataclass
class HostPlan:
    tables: list[Change] = field(default_factory=list)  # Each table that it covers, changed or not.
    skipped_lines: list[adoption.Skipped] = field(default_factory=list)
    skipped_tables: dict[Table, Problem] = field(default_factory=dict)

    @property
    def changes(self) -> list[Change]:
        return [change for change in self.tables if change.alters_text]


def adopt(params: Params, check_mode: bool) -> Result:
    """Adopt or restore the table that the task names, or all that the host has, whole or not at all."""
    crontabs = Crontabs()
    layout = launchers.layout_for(params["bin_dir"])
    named = _named_places(params, describe_host(crontabs, layout))
    request = read_request(params, layout.bin_dir)
    with host_lock(check_mode, scratch_folder(named)):
        tables = crontabs.read_all(named)
        chosen = tables[:1] if named else None
        if params["state"] == "present":
            plan = adoption_of(tables, request, crontabs, chosen)
        else:
            plan = _restoration_of(chosen or _with_adopted_lines(tables), request.choice, crontabs, bool(named))
        if named and params["state"] == "present":
            _refuse_if_all_have_other_guard(plan.tables[0].after, request)
        written = write_adoption(plan.tables, request, crontabs, layout, backup=params["backup"], check_mode=check_mode)
    result: Result = {
        "changed": written.changed,
        "changes": written.changes,
        "jobs": [job_result(row) for row in written.jobs],
        "changed_lines": [{**_unadopted_result(row), "name": row.name} for row in changed_rows(written.changes)],
        "skipped_lines": [{**_unadopted_result(row), "reason": reason} for row, reason in plan.skipped_lines],
        "skipped_tables": [{"file": table.path, "reason": why.message} for table, why in plan.skipped_tables.items()],
        "unreadable": crontabs.unreadable,
        "backup_files": written.backups,
        "warnings": (_left_in(tables[0], plan) if named else crontabs.unreadable) + written.warnings,
    }
    if named and written.backups:
        result["backup_file"] = written.backups[tables[0].path]
    return result


def adoption_of(
    tables: Sequence[Table],
    request: adoption.AdoptionRequest,
    crontabs: Crontabs,
    chosen: Sequence[Table] | None = None,
) -> HostPlan:
    """Plan the adoption of the chosen tables, or else of those that are not a package's or the system's."""
    plan = HostPlan()
    if chosen is None:
        left = _tables_to_leave(tables, crontabs)
        chosen = [table for table in tables if table not in left]
        for table, reason in left.items():
            if any(row.is_enabled and not row.managed_job for row in request.choice.rows_of(table)):
                plan.skipped_tables[table] = reason
    for table, planned in zip(chosen, _plan_adoption(chosen, tables, request)):
        plan.tables.append(Change(table, planned.table))
        plan.skipped_lines += planned.skipped
    return plan


def _restoration_of(
    chosen: Sequence[Table], choice: adoption.LineChoice, crontabs: Crontabs, are_named: bool
) -> HostPlan:
    """A table that cannot be written is left, unless the task names it. Then it is refused later."""
    plan = HostPlan()
    for table in chosen:
        change = Change(table, adoption.restore(table, choice))
        barred = crontabs.program.why_barred(table.owner)
        if barred and change.alters_text and not are_named:
            plan.skipped_tables[table] = barred
        else:
            plan.tables.append(change)
    return plan


def _with_adopted_lines(tables: Sequence[Table]) -> list[Table]:
    return list(dict.fromkeys(row.table for row in rows_in(tables) if row.is_adopted))


def _left_in(table: Table, plan: HostPlan) -> list[str]:
    """Warn of what stays in a table that the task names. For a whole host, that would bury the rest."""
    if not table.exists and not table.owner:
        return [f"{table.path} does not exist, so there is nothing to adopt"]
    return [f"{row.where} was left as it is: {reason}" for row, reason in plan.skipped_lines]


def _tables_to_leave(tables: Sequence[Table], crontabs: Crontabs) -> dict[Table, Problem]:
    packaged = owned_by_packages(table.path for table in tables if not table.owner)
    names_of_file = Counter(os.path.realpath(table.path) for table in tables if not table.is_stray)

    def why_left(table: Table) -> Problem | None:
        if table.is_stray:
            return table.dropped
        if table.owner:
            return why_unwritable(crontabs, table)
        if table.path == SYSTEM_TABLE:
            return Problem("it is the system's own", f"move your lines to /etc/cron.d, or {_BY_NAME}")
        if isinstance(packaged, Problem):
            return Problem(f"a package may own it, as {packaged}", f"if none does, {_BY_NAME}")
        if table.path in packaged:
            return Problem("a package owns it, and an upgrade may replace it", f"to guard it all the same, {_BY_NAME}")
        if names_of_file[os.path.realpath(table.path)] > 1:
            return Problem("cron loads this file twice, through a link", "remove the link")
        return why_unwritable(crontabs, table)

    reasons = {table: why_left(table) for table in tables}
    return {table: reason for table, reason in reasons.items() if reason}


def _unadopted_result(row: Row) -> Result:
    """The line as it is without adoption's guard."""
    return {**line_result(row), "command": redacted(original_command(row))}


def _refuse_if_all_have_other_guard(table: Table, request: adoption.AdoptionRequest) -> None:
    """If only some have, this may be the task for the rest of a table, and a warning does."""
    rows = [row for row in request.choice.rows_of(table) if row.is_adopted]
    if request.names_its_guard and rows and all(adoption.is_under_other_guard(row, request.guard) for row in rows):
        raise Refusal(
            f"job {shown(rows[0].name)} in {rows[0].where}: {adoption.why_guard_stays(rows[0], request.guard)}"
        )


def _named_places(params: Params, host: HostFacts) -> list[Place]:
    if params["all_tables"] and params["cron_file"]:
        raise Refusal(f"all_tables cannot be limited to cron_file {shown(params['cron_file'])}: remove one of the two")
    return [] if params["all_tables"] else [_place(params, host)]


def _place(params: Params, host: HostFacts) -> Place:
    if params["cron_file"]:
        place = cron_file_place(params["cron_file"])
        if place.path.startswith(host.dialect.spool + "/"):
            raise Refusal(f"cron_file {shown(place.path)} is a user's crontab: set user instead")
        return place
    user = values.text("user", params["user"] or host.user)
    if not users.user_exists(user):
        raise Refusal(f"user {shown(user)} does not exist on this host: correct the name")
    return user_table(user, host)


def _plan_adoption(
    chosen: Sequence[Table], tables: Sequence[Table], request: adoption.AdoptionRequest
) -> list[adoption.Adoption]:
    configs: dict[Row, str | Problem] = {}
    for row in (row for table in chosen for row in request.choice.rows_of(table)):
        if row.is_enabled and not row.managed_job and row.calls and row.calls[0].guard == CRONLOCK:
            try:
                configs[row] = config_of(row, row.calls[0], request.bin_dir)
            except Refusal as refusal:
                configs[row] = Problem(str(refusal))
    known_users = users.known_in(chosen)

    def plan_on(ports: Network) -> adoption.Adoptions:
        return adoption.adopt(chosen, request, adoption.Surroundings(tables, known_users, ports, configs, Scripts()))

    return planned_on_free_ports(plan_on, known_users).each


def default_request(bin_dir: str) -> adoption.AdoptionRequest:
    """That of the playbook ops.cronlock.adopt, when it is given no variables."""
    every_line = adoption.LineChoice(re.compile(""))
    return adoption.AdoptionRequest(every_line, SOLO, bin_dir, values.port_range(DEFAULT_PORT_RANGE))


def read_request(params: Params, bin_dir: str) -> adoption.AdoptionRequest:
    try:
        pattern = re.compile(params["match"] or "")
    except re.error as error:
        raise Refusal(
            f"match {shown(params['match'])} is not a regular expression ({error}): escape it with \\"
        ) from error
    given = {name: params[name] for name in ("alert_after", "metrics_dir") if params[name] not in (None, "")}
    return adoption.AdoptionRequest(
        choice=adoption.LineChoice(pattern, (params["user"] or "").strip() or None),
        guard=params["guard"] or SOLO,
        names_its_guard=params["guard"] is not None,
        bin_dir=bin_dir,
        port_range=values.port_range(params["port_range"]),
        **{name: values.of_option(name, value) for name, value in given.items()},
    )


@dataclass(frozen=True)
class Written:
    changed: bool  # A table, or what its guards need.
    changes: list[Change]
    jobs: list[Row]  # The chosen lines that are now adopted.
    backups: dict[str, str]  # By the table's path.
    warnings: list[str]


def write_adoption(
    tables: Sequence[Change],
    request: AdoptionRequest,
    crontabs: Crontabs,
    layout: Layout,
    *,
    backup: bool,
    check_mode: bool,
) -> Written:
    """`tables` has each table that the task covers, changed or not. The caller holds the host lock."""
    changes = [change for change in tables if change.alters_text]
    jobs = [row for change in tables for row in request.choice.rows_of(change.after) if row.is_adopted]
    rows = [row for row in jobs if row.managed_job and row.managed_job.program == layout.program(row.managed_job.guard)]
    rows = [row for row in rows if not _has_metrics_dir_of_its_own(row, request)]
    require_runnable(rows, crontabs)
    preparation = Preparation(crontabs, layout, check_mode)
    preparation.prepare(changes, rows)
    backups = {}
    adopted_before = _all_adopted(change.before for change in tables)
    adopted_after = _all_adopted(change.after for change in tables)
    with preparation.replacing(adopted_before, adopted_after):
        if not check_mode:
            if backup:
                backups = {change.before.path: back_up(change.before) for change in changes}
            write_all(crontabs, changes)
    warnings = [*_owned_by_other_tasks(changes), *preparation.warnings, *users_refused(rows)]
    return Written(bool(changes) or preparation.changed, changes, jobs, backups, warnings)


def _has_metrics_dir_of_its_own(row: Row, request: AdoptionRequest) -> bool:
    """Its user may have written that folder into the line, and root must not make a file of theirs there."""
    is_another_users = row.table.owner not in ("", users.current_user())
    return (
        is_another_users
        and row.managed_job is not None
        and row.managed_job.metrics_dir not in ("", request.metrics_dir)
    )


def changed_rows(changes: Iterable[Change]) -> Iterator[Row]:
    """Each as it is under its guard, where it has a name. Adoption moves no line."""
    for before, after in changes:
        for row in (*before.rows, *after.rows):
            if row.is_adopted and before.lines[row.index] != after.lines[row.index]:
                yield row


def _all_adopted(tables: Iterable[Table]) -> list[Row]:
    """Chosen or not, as the lines of one command share their records."""
    return [row for table in tables for row in table.rows if row.is_adopted]


def _owned_by_other_tasks(changes: Sequence[Change]) -> list[str]:
    """A warning for each newly adopted line that has Ansible's marker."""
    new_tables = {change.after for change in changes}
    return [
        f"{row.where} is job {shown(row.name)} of an ansible.builtin.cron task, whose next run will unguard it: "
        "change that task to ops.cronlock.cron_guarded"
        for row in changed_rows(changes)
        if row.marker and row.table in new_tables
    ]
