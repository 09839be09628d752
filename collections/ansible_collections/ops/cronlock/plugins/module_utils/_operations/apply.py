"""The steps of cron_guarded."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from functools import partial

from .._crontab.table import Table, cron_file_place, rows_in
from .._host import users
from .._host.activity import planned_on_free_ports, wait_out_launches
from .._host.cron.lock import host_lock, scratch_folder
from .._host.cron.tables import Crontabs, back_up, write_all
from .._host.inspect.disk import Scripts
from .._host.install import launchers, leaders
from .._host.install.secret_files import SecretChanges
from .._model.ledger import Ledger
from .._model.problems import Refusal, shown
from .._model.timeline import followed_by
from .._plan.adopt.harms import problems_of_guarding
from .._plan.apply.changes import Plan, plan_changes
from .._plan.apply.edits import effects_of_edit
from .._plan.apply.listing import listed_jobs
from .._plan.apply.request import Request, missing_users, read_request
from .._plan.apply.unguarding import plan_unguarding
from .._plan.checks.following import UNKNOWN_LEADER, Following
from .._store import zones
from .inspect import facts_of_each
from .prepare import Preparation, describe_host, require_runnable, still_paused, users_refused
from .results import Params, Result, job_result
from .second_runs import refuse_keys_that_hosts_would_not_share, refuse_while_running
from .verify import verdict


def apply(params: Params, check_mode: bool) -> Result:
    return apply_request(request_of(params), params, check_mode)


def request_of(params: Params) -> Request:
    host = describe_host(Crontabs(), launchers.layout_for(params["bin_dir"]))
    return read_request(params, listed_jobs(params), host)


def apply_request(request: Request, params: Params, check_mode: bool) -> Result:
    crontabs = Crontabs()
    layout = launchers.layout_for(params["bin_dir"])
    owners = {wanted.user for wanted in request.wanted}
    unknown_users = _require_users(request, check_mode)
    places = [wanted.place for wanted in request.wanted]
    if params["cron_file"]:
        places.append(cron_file_place(params["cron_file"]))
    preparation = Preparation(crontabs, layout, check_mode)
    with host_lock(check_mode, scratch_folder(places)):
        tables = crontabs.read_all(places)
        plan = planned_on_free_ports(partial(plan_changes, request, tables), owners)
        require_runnable(plan.rows, crontabs)
        refuse_while_running(plan, tables)
        refuse_keys_that_hosts_would_not_share(plan, layout.bin_dir)
        following = _checked_following(plan, tables, may_lack_leaders=check_mode and not request.is_list)
        preparation.prepare(plan.changes, plan.rows, params["check_lock"])
        if (plan.relocked or plan.regrouped) and not check_mode:
            wait_out_launches()
            refuse_while_running(plan, tables)
        plan.warnings += _effects_of_edits(plan, tables)
        secrets = _secret_changes(request, plan, tables)
        is_linked = leaders.link(following, check_mode)
        with preparation.replacing(plan.replaced, plan.rows, plan.lineages):
            backups = {} if check_mode else _write(plan, secrets, crontabs, request, params["backup"])
    warnings = unknown_users + request.warnings + plan.warnings + preparation.warnings + users_refused(plan.rows)
    warnings += still_paused({row: row.pauses for row in plan.rows if row.is_paused})
    warnings += (problem.message for problem in problems_of_guarding(plan.rows, Scripts()))
    result: Result = {
        "changed": bool(plan.changes or secrets) or preparation.changed or is_linked,
        "jobs": [job_result(row) for row in plan.rows],
        "removed": plan.removed,
        "changes": plan.changes,
        "warnings": warnings,
        **_about_backups(backups),
    }
    if params["cron_file"]:
        result["cron_file"] = params["cron_file"]
    if params["verify"]:
        verified = verdict(crontabs, places).to_dict()
        result.update(verified, warnings=warnings + verified["warnings"])
        if check_mode and result["changed"]:
            result["failed"] = False  # The errors may be those that the changes would cure.
    return result


def unguard(request: Request, params: Params, check_mode: bool) -> Result:
    """Write the jobs as plain lines."""
    crontabs = Crontabs()
    _require_users(request, check_mode)
    places = [wanted.place for wanted in request.wanted]
    preparation = Preparation(crontabs, launchers.layout_for(params["bin_dir"]), check_mode)
    with host_lock(check_mode, scratch_folder(places)):
        tables = crontabs.read_all(places)
        plan = plan_unguarding(request, tables)
        _checked_following(plan, tables, may_lack_leaders=False)
        require_runnable(plan.rows, crontabs)
        preparation.prepare(plan.changes, rows=[])
        plan.warnings += _effects_of_edits(plan, tables)
        secrets = _secret_changes(request, plan, tables)
        with preparation.replacing(plan.replaced, []):
            backups = {} if check_mode else _write(plan, secrets, crontabs, request, params["backup"])
    were_guarded = [name for name, lineage in plan.lineages.items() if any(row.managed_job for row in lineage.rows)]
    return {
        "changed": bool(plan.changes or secrets) or preparation.changed,
        "jobs": [],
        "unguarded": were_guarded,
        "removed": plan.removed,
        "changes": plan.changes,
        "warnings": plan.warnings + preparation.warnings,
        **_about_backups(backups),
    }


def _require_users(request: Request, check_mode: bool) -> list[str]:
    """Returns warnings for check mode, in which an earlier task that creates the user has not done so."""
    unknown_users = missing_users(request, set(filter(users.user_exists, {each.user for each in request.wanted})))
    if unknown_users and not check_mode:
        raise Refusal(unknown_users[0])
    return unknown_users


def _about_backups(backups: dict[str, str]) -> Result:
    return {"backup_file": next(iter(backups.values())), "backup_files": backups} if backups else {}


def _write(
    plan: Plan, secrets: SecretChanges, crontabs: Crontabs, request: Request, back_up_all: bool
) -> dict[str, str]:
    """Returns the backups."""
    wanted = {each.place.path for each in request.wanted if each.backup}
    backups = {before.path: back_up(before) for before, after in plan.changes if back_up_all or before.path in wanted}
    with secrets.around():
        write_all(crontabs, plan.changes)
    return backups


def _checked_following(plan: Plan, tables: Sequence[Table], may_lack_leaders: bool) -> Following:
    """Refuse what the task would break. In check mode, an earlier task that adds a leader has not done so."""
    after = {table.path: table for table in (*tables, *(change.after for change in plan.changes))}
    following = Following(rows_in(after.values()))
    touched = {row.name for row in (*plan.rows, *plan.replaced)}
    affected = [
        row for row in following.followers if not touched.isdisjoint([row.name, *following.names_followed_by(row)])
    ]
    for problem in following.problems(affected, zones.timeline_for_ever, time.time()):
        if not (may_lack_leaders and problem.kind == UNKNOWN_LEADER and not plan.removed):
            raise Refusal(problem)
        plan.warnings.append(problem.message)
    return following


def _secret_changes(request: Request, plan: Plan, tables: Sequence[Table]) -> SecretChanges:
    return SecretChanges(request.wanted, plan.rows, plan.replaced, staying=set(rows_in(tables)) - set(plan.replaced))


def _effects_of_edits(plan: Plan, tables: Sequence[Table]) -> Iterator[str]:
    now = time.time()
    edits = {}
    for row in plan.rows:
        old = next((each for each in plan.lineages[row.name].rows if each.managed_job), None)
        if old and row.effective_job and (old.schedule, old.zone) != (row.schedule, row.zone) and not row.is_disabled:
            edits[old] = row.effective_job
    for old, facts in facts_of_each(list(edits), tables).items():
        job = edits[old]
        evidence = facts.ledger.evidence
        spans = followed_by(evidence.timeline.spans, zones.span_of(job, now))
        if len(spans) > 1:
            ledger = Ledger(evidence.replace(job=job, timeline=zones.timeline_of(spans)), now)
            yield from (f"job {shown(job.name)}: {effect}" for effect in effects_of_edit(ledger))
