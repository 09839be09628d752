"""The steps of cronlock_host: those of cronlock_guards, cronlock_config and cron_guarded, in one visit to a host."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .._crontab.adopted import identity
from .._crontab.table import Change, Row, rows_in
from .._host.cron.tables import Crontabs
from .._host.inspect.fleet import is_fleet_job
from .._model.job import CRONLOCK
from .._model.options import JOB_SPEC
from .._model.problems import Refusal, shown
from .._model.secrets import redacted
from .._plan.apply.changes import Plan, plan_changes
from .._plan.apply.listing import fleet_commands
from .._plan.apply.locks import IDLE_NETWORK
from .._plan.apply.matching import set_of
from .._plan.apply.request import Request
from .apply import apply_request, request_of, unguard
from .install import configure, manage_guards
from .prepare import why_ignored
from .results import Params, Result

CRON = "cron"
SERVICE = "service"
REDIS_PY = "redis_py"
VENV = "venv"


def set_up_host(params: Params, check_mode: bool) -> Result:
    params = _as_for_cron_guarded(params)
    visit = _Visit(params, request_of(params), check_mode)
    try:
        result = visit.take_steps() if params["state"] == "present" else visit.uninstall()
    except (Refusal, OSError) as error:
        # What an earlier step warned of may be the cause.
        result = {"failed": True, "msg": str(error)}
    return {**result, "changed": visit.changed, "warnings": visit.warnings, "diffs": visit.diffs}


def preview(params: Params, check_mode: bool) -> Result:
    """Say which fleet jobs the role would give this host, and what it would do to the lines outside cronlock."""
    params = _as_for_cron_guarded(params)
    crontabs = Crontabs()
    plan = Plan()
    refusal = ""
    try:
        request = request_of(params)
        tables = crontabs.read_all(wanted.place for wanted in request.wanted)
        plan = plan_changes(request, tables, IDLE_NETWORK)
    except Refusal as error:
        tables = crontabs.read_all()
        refusal = str(error)
    replaced = set(plan.replaced)
    loaded = [table for table in tables if why_ignored(table) is None]
    return {
        "changed": False,
        "jobs": fleet_commands(params["jobs"], params["job_defaults"] or {}),
        "refusal": refusal,
        "lines": [{**_outline(row), "is_replaced": row in replaced} for row in _outside_cronlock(rows_in(loaded))],
        "solo_jobs": [_outline(row) for row in _outside_cronlock(plan.rows)],
        "warnings": crontabs.unreadable,
    }


def _outside_cronlock(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if row.is_enabled and not is_fleet_job(row)]


def _outline(row: Row) -> Result:
    return {"name": row.name, "command": redacted(identity(row).command), "is_managed": bool(set_of(row))}


def _as_for_cron_guarded(params: Params) -> Params:
    is_present = params["state"] == "present"
    jobs = [{**job, "state": "absent"} for job in params["jobs"]] if params["state"] == "absent" else params["jobs"]
    defaults = {name: spec.get("default") for name, spec in JOB_SPEC.items()}
    return {**defaults, **params, "jobs": jobs, "check_lock": True, "verify": is_present}


class _Visit:
    def __init__(self, params: Params, request: Request, check_mode: bool) -> None:
        self._params = params
        self._request = request
        self._check_mode = check_mode
        self._fleet_users = [each.user for each in request.wanted if each.job and each.job.guard == CRONLOCK]
        self.changed = False
        self.warnings: list[str] = []
        self.diffs: list[Result] = []

    def take_steps(self) -> Result:
        host = self._manage_guards("present")
        lacks = [part for part in self._lacking(host) if part in self._params["can_supply"]]
        if lacks:
            return {"lacks": lacks, "host": host}
        config = self._params["config"]
        if config and _names_redis(config):
            self._configure(config, host)
        applied = self._noted(apply_request(self._request, self._params, self._check_mode))
        has_password = config and _names_redis(config) and (config["auth"] or config["sentinel_auth"])
        if has_password and applied["changed"] and host["cronlock_called"]:
            self._configure(config, host)  # Takes the password from users who no longer have a fleet job.
        return {**applied, "jobs_changed": applied["changed"], "lacks": []}

    def uninstall(self) -> Result:
        """Warns of all that goes, so that a slip in a list does not pass unseen."""
        state = self._params["state"]
        operation = unguard if state == "unguarded" else apply_request
        applied = self._noted(operation(self._request, self._params, self._check_mode))
        if applied.get("unguarded"):
            names = ", ".join(f"job {shown(name)}" for name in applied["unguarded"])
            self.warnings.append(f"cronlock_state: unguarded leaves {names} to plain cron, with no lock and no records")
        host = self._manage_guards("absent", applied["changes"])
        removed = [*(f"job {shown(name)}" for name in applied["removed"]), *host["removed"]]
        path = (self._params["config"] or {}).get("path") or host["config_path"]
        if not host["cronlock_called"]:
            options = {"state": "absent", "path": path}
            if self._noted(configure(options, self._check_mode))["changed"]:
                removed.append(path)
        if removed:
            self.warnings.append(f"cronlock_state: {state} removes {', '.join(removed)}")
        return {**applied, "jobs_changed": applied["changed"], "lacks": []}

    def _manage_guards(self, state: str, changes: Sequence[Change] = ()) -> Result:
        cron_files = [each.place.path for each in self._request.wanted if not each.place.owner]
        options = {"state": state, "bin_dir": self._params["bin_dir"], "cron_files": cron_files}
        return self._noted(manage_guards(options, self._check_mode, changes if self._check_mode else ()))

    def _lacking(self, host: Result) -> Iterator[str]:
        if not host["cron_installed"]:
            yield CRON
        if not (host["cron_running"] and host["cron_enabled"]):
            yield SERVICE
        uses_cronlock = _names_redis(self._params["config"]) or host["cronlock_called"] or self._fleet_users
        if uses_cronlock and not host["redis_py"]:
            yield REDIS_PY
        if uses_cronlock and not host["venv_in_use"]:
            yield VENV

    def _configure(self, config: Params, host: Result) -> None:
        path = config["path"] or host["config_path"]
        options = {**config, "state": "present", "path": path, "readers": config["readers"] + self._fleet_users}
        try:
            result = self._noted(configure(options, self._check_mode))
        except (Refusal, OSError) as error:
            raise Refusal(f"cannot write {path}: {error}") from error
        if result["foreign"]:
            self.warnings.append(
                f"{path} was not written by this role, so it is used as it is, and the role's Redis variables are not. "
                "Set cronlock_config_overwrite to replace it."
            )

    def _noted(self, result: Result) -> Result:
        self.changed = self.changed or result["changed"]
        self.warnings += result.pop("warnings", ())
        self.diffs += result.pop("diffs", ())
        return result


def _names_redis(config: Params | None) -> bool:
    settings = config["settings"] if config else {}
    return bool(settings.get("host") or settings.get("sentinel_host"))
