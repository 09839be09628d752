"""What a job would lose by taking the place of a line that somebody else wrote."""

from __future__ import annotations

from collections.abc import Mapping

from ..._crontab.adopted import original
from ..._crontab.calls import find_calls
from ..._crontab.dialect import unescape
from ..._crontab.table import Row
from ..._model.job import CRONLOCK, SOLO, Job
from ..._model.keys import key_for_name
from ..._model.problems import Refusal


def keeps_its_guard_inside(row: Row, job: Job) -> bool:
    """The job's command is the whole line, with the guard that the line calls."""
    return row.managed_job is None and row.command.strip() == job.command


def check_lock_survives(row: Row, job: Job) -> None:
    calls = [call for call in original(row).calls if call.guard == CRONLOCK]
    was_fleet_job = bool(calls) or (row.managed_job is not None and row.managed_job.guard == CRONLOCK)
    still_calls_cronlock = any(call.guard == CRONLOCK for call in find_calls(job.command, {}))
    if not was_fleet_job or job.pinned or still_calls_cronlock:
        return
    if job.guard == SOLO:
        raise Refusal(
            f"{row.where} runs under cronlock, and under solo it would run on every host: set guard: cronlock, or "
            "remove that line first"
        )
    lost_settings = [name for call in calls for name, value in call.settings if name != "CRONLOCK_KEY"]
    if lost_settings:
        raise Refusal(
            f"{row.where} sets {lost_settings[0]} for its lock, and the new entry would not: move that to "
            "/etc/cronlock.conf, then set key to confirm the change"
        )
    if any(call.lock is None for call in calls):
        raise Refusal(f"only a shell can work out the key of {row.where}: set key to the one that it uses")


def check_key_is_kept(row: Row, job: Job) -> None:
    """Only the task can give every host one key: a host that never had the replaced line could not inherit it."""
    if job.guard != CRONLOCK or job.pinned:
        return
    for lock in row.locks:
        if lock.guard == CRONLOCK and lock.key != key_for_name(job.name):
            raise Refusal(
                f"it replaces {row.name!r}, whose key is {lock.key!r}, and hosts that still have that entry would run "
                f"it too: set key: {lock.key!r}"
            )


def variables_lost(row: Row, job: Job, variables: Mapping[str, str]) -> list[str]:
    """`variables` are those that its table gives the new entry. Their values may be secrets, and are not shown."""
    given = {**variables, **dict(job.job_env)}
    names = [name for name, value in row.environment.items() if given.get(name) != value]
    if not names:
        return []
    return [f"{row.where} had {', '.join(names)} from its table, and the new entry has not: check that this is right"]


def changes_of_meaning(row: Row, job: Job) -> list[str]:
    line = original(row)
    if line.calls and not keeps_its_guard_inside(row, job):
        lost = [flag for flag in ("sleep", "timeout") if line.calls[0].flags.get(flag) and not getattr(job, flag)]
        if lost:
            return [f"the line that it takes over had -{' and -'.join(lost)}, and the new entry has not"]
    if line.standard_input and line.bare_command == job.command:
        return ["the line that it takes over had input after a bare %, and the new entry has none: pipe it in"]
    is_typed_alike = unescape(line.written.strip(), "%") == job.command
    if not is_typed_alike or line.received.strip() == job.command:
        return []
    dialect = row.table.dialect
    had_input = dialect.split_input(line.written)[1]
    cause = "the text after a bare % was its input" if had_input else f"{dialect.name} changed its backslashes"
    return [f"it changes meaning. Before, {cause}; now the shell gets the command as typed. Check that this is right"]
