"""What a job would lose by taking the place of a line that somebody else wrote."""

from __future__ import annotations

from .._crontab.adopted import original
from .._crontab.calls import find_calls
from .._crontab.dialect import unescape
from .._crontab.entry import CRONLOCK, SOLO, Entry
from .._crontab.table import Row
from .._refusal import Refusal


def keeps_its_guard_inside(row: Row, entry: Entry) -> bool:
    """The job's command is the whole line, with the guard that the line calls."""
    return row.entry is None and row.command.strip() == entry.command


def check_lock_survives(row: Row, entry: Entry) -> None:
    calls = [call for call in original(row).calls if call.guard == CRONLOCK]
    is_fleet_job = calls or (row.entry and row.entry.guard == CRONLOCK)
    if not is_fleet_job or entry.pinned or any(call.guard == CRONLOCK for call in find_calls(entry.command, {})):
        return
    if entry.guard == SOLO:
        raise Refusal(
            f"{row.where} runs under cronlock, and under solo it would run on every host: set guard: cronlock, or "
            "remove that line first"
        )
    for name in (word.value.partition("=")[0] for call in calls for word in call.assignments):
        if name != "CRONLOCK_KEY":
            raise Refusal(
                f"{row.where} sets {name} for its lock, and the new entry would not: move that to "
                "/etc/cronlock.conf, then set key to confirm the change"
            )
    if any(call.lock is None for call in calls):
        raise Refusal(f"only a shell can work out the key of {row.where}: set key to the one that it uses")


def changes_of_meaning(row: Row, entry: Entry) -> list[str]:
    line, dialect = original(row), row.table.dialect
    flags = line.calls[0].flags if line.calls and not keeps_its_guard_inside(row, entry) else {}
    lost = [flag for flag in ("sleep", "timeout") if flags.get(flag) and not getattr(entry, flag)]
    if lost:
        return [f"the line that it takes over had -{' and -'.join(lost)}, and the new entry has not"]
    if unescape(line.written.strip(), "%") != entry.command or line.received.strip() == entry.command:
        return []
    had_input = dialect.split_input(line.written)[1]
    cause = "the text after a bare % was its input" if had_input else f"{dialect.name} changed its backslashes"
    return [f"it changes meaning. Before, {cause}; now the shell gets the command as typed. Check that this is right"]
