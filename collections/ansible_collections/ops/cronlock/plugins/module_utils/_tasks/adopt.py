"""The steps of cron_guarded_adopt."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .._core.job import CRONLOCK, SOLO
from .._core.secrets import redacted
from .._crontab.adopted import original_command
from .._crontab.table import Change, Place, Row, Table, cron_file_place
from .._host import hand_written, launchers, network, users
from .._host.crontabs import Crontabs
from .._host.lock import host_lock, scratch_folder
from .._host.scripts import Scripts
from .._plan import adoption, values
from .._plan.listing import DEFAULT_PORT_RANGE
from .._plan.ports import Network
from .._plan.request import Host, user_table
from .._refusal import Failure, Refusal, shown
from .adoption_writer import write_adoption
from .commit import describe_host
from .results import Params, Result, job_result, line_result


def adopt(params: Params, check_mode: bool) -> Result:
    crontabs = Crontabs()
    layout = launchers.layout_for(params["bin_dir"])
    place = _place(params, describe_host(crontabs, layout))
    request = read_request(params, layout.bin_dir)
    with host_lock(check_mode, scratch_folder([place])):
        tables = crontabs.read_all([place])
        before = tables[0]
        skipped = []
        if params["state"] == "present":
            [planned] = plan_adoption([before], tables, request)
            after = planned.table
            skipped = planned.skipped
            _refuse_if_all_have_other_guard(after, request)
        else:
            after = adoption.restore(before, request.choice)
        written = write_adoption(
            [Change(before, after)], request, crontabs, layout, backup=params["backup"], check_mode=check_mode
        )
    warnings = [f"{row.where} was left as it is: {reason}" for row, reason in skipped]
    if not before.exists and not before.owner:
        warnings.append(f"{before.path} does not exist, so there is nothing to adopt")
    result: Result = {"backup_file": written.backups[before.path]} if written.backups else {}
    return {
        **result,
        "changed": written.changed,
        "changes": written.changes,
        "jobs": [job_result(row) for row in written.jobs],
        "skipped_lines": [{**unadopted_result(row), "reason": reason} for row, reason in skipped],
        "warnings": warnings + written.warnings,
    }


def unadopted_result(row: Row) -> Result:
    """The line as it is without adoption's guard."""
    return {**line_result(row), "command": redacted(original_command(row))}


def _refuse_if_all_have_other_guard(table: Table, request: adoption.AdoptionRequest) -> None:
    """If only some have, this may be the task for the rest of a table, and a warning does."""
    rows = [row for row in request.choice.rows_of(table) if row.is_adopted]
    if request.names_its_guard and rows and all(adoption.is_under_other_guard(row, request.guard) for row in rows):
        raise Refusal(
            f"job {shown(rows[0].name)} in {rows[0].where}: {adoption.why_guard_stays(rows[0], request.guard)}"
        )


def _place(params: Params, host: Host) -> Place:
    if params["cron_file"]:
        place = cron_file_place(params["cron_file"])
        if place.path.startswith(host.dialect.spool + "/"):
            raise Refusal(f"cron_file {shown(place.path)} is a user's crontab: set user instead")
        return place
    user = values.text("user", params["user"] or host.user)
    if not users.user_exists(user):
        raise Refusal(f"user {shown(user)} does not exist on this host: correct the name")
    return user_table(user, host)


def plan_adoption(
    chosen: Sequence[Table], tables: Sequence[Table], request: adoption.AdoptionRequest
) -> list[adoption.Adoption]:
    configs: dict[Row, str | Failure] = {}
    for row in (row for table in chosen for row in request.choice.rows_of(table)):
        if row.is_enabled and not row.entry and row.calls and row.calls[0].guard == CRONLOCK:
            try:
                configs[row] = hand_written.config_of(row, row.calls[0], request.bin_dir)
            except Refusal as refusal:
                configs[row] = Failure(str(refusal))
    known_users = users.known_in(chosen)

    def plan_on(ports: Network) -> adoption.Adoptions:
        return adoption.adopt(chosen, request, adoption.Surroundings(tables, known_users, ports, configs, Scripts()))

    return network.planned_on_free_ports(plan_on, known_users).each


def default_request(bin_dir: str) -> adoption.AdoptionRequest:
    """That of the playbook ops.cronlock.adopt, when it is given no variables."""
    every_line = adoption.Choice(re.compile(""))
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
        choice=adoption.Choice(pattern, params["user"] if params["cron_file"] else None),
        guard=params["guard"] or SOLO,
        names_its_guard=params["guard"] is not None,
        bin_dir=bin_dir,
        port_range=values.port_range(params["port_range"]),
        **{name: values.of_option(name, value) for name, value in given.items()},
    )
