"""What modules return. This package, private to the collection, holds each module's steps."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Dict, NoReturn, Protocol

from .._core.job import SOLO
from .._core.secrets import redacted
from .._crontab.secrets import redacted_table
from .._crontab.table import Change, Row
from .._host.memory import forget_earlier_tasks
from .._refusal import Refusal

Result = Dict[str, Any]
Params = Dict[str, Any]
_MOST_WARNINGS = 50


class Module(Protocol):
    """What a task needs of AnsibleModule."""

    params: Params
    check_mode: bool
    _diff: bool

    def warn(self, warning: str) -> None:
        """Shows a warning with the result."""

    def fail_json(self, msg: str, **result: Any) -> NoReturn:
        """Ends the module as failed."""

    def exit_json(self, **result: Any) -> NoReturn:
        """Ends the module."""


def run(module: Module, task: Callable[[Params, bool], Result]) -> None:
    forget_earlier_tasks()
    try:
        result = valid_unicode(task(module.params, module.check_mode))
    except (Refusal, OSError) as error:
        module.fail_json(msg=valid_unicode(str(error)))
    warnings = list(dict.fromkeys(result.pop("warnings", ())))
    for warning in warnings[:_MOST_WARNINGS]:
        module.warn(warning)
    if len(warnings) > _MOST_WARNINGS:
        module.warn(f"and {len(warnings) - _MOST_WARNINGS} more warnings")
    changes = result.pop("changes", ())
    if module._diff and changes:
        result["diff"] = valid_unicode(_diffs(changes))
    if result.pop("failed", False):
        module.fail_json(**result)
    module.exit_json(**result)


def line_result(row: Row) -> Result:
    return {"user": row.user, "schedule": row.schedule, "file": row.table.path, "line": row.index + 1}


def job_result(row: Row) -> Result:
    lock = row.locks[0]
    port_or_key = {"port": lock.port} if lock.guard == SOLO else {"key": lock.key}
    return {"name": row.name, "guard": lock.guard, **port_or_key, **line_result(row), "entry": redacted(row.text)}


def kind_of(row: Row) -> str:
    if row.entry is None:
        return "hand_written"
    return "adopted" if row.is_adopted else "managed"


def _diffs(changes: Iterable[Change]) -> list[Result]:
    return [
        {
            "before_header": change.before.label,
            "before": redacted_table(change.before.text),
            "after_header": change.after.label if change.after.exists else "/dev/null",
            "after": redacted_table(change.after.text),
        }
        for change in changes
    ]


def valid_unicode(value: Any) -> Any:
    """Crontabs may hold bytes that are not UTF-8, which Ansible refuses in a result."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, dict):
        return {name: valid_unicode(item) for name, item in value.items()}
    if isinstance(value, list):
        return [valid_unicode(item) for item in value]
    return value
