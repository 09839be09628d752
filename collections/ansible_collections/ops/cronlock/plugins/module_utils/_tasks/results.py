"""What modules return. This package, private to the collection, holds each module's steps."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Dict

from ansible.module_utils.basic import AnsibleModule

from .._crontab.entry import SOLO
from .._crontab.secrets import redacted, redacted_table
from .._crontab.table import Change, Row
from .._refusal import Refusal

Result = Dict[str, Any]
Params = Dict[str, Any]
_MOST_WARNINGS = 50


def run(module: AnsibleModule, task: Callable[[Params, bool], Result]) -> None:
    try:
        result = _valid_unicode(task(module.params, module.check_mode))
    except (Refusal, OSError) as error:
        module.fail_json(msg=_valid_unicode(str(error)))
    warnings = list(dict.fromkeys(result.pop("warnings", ())))
    for warning in warnings[:_MOST_WARNINGS]:
        module.warn(warning)
    if len(warnings) > _MOST_WARNINGS:
        module.warn(f"and {len(warnings) - _MOST_WARNINGS} more warnings")
    changes = result.pop("changes", ())
    if module._diff and changes:
        result["diff"] = _valid_unicode(_diffs(changes))
    if module.params.get("jobs"):
        # Ansible would echo the whole list back, which takes longer than applying it.
        result["invocation"] = {"module_args": {**module.params, "jobs": f"({len(module.params['jobs'])} jobs)"}}
    if result.pop("failed", False):
        module.fail_json(**result)
    module.exit_json(**result)


def line_result(row: Row) -> Result:
    return {"user": row.user, "schedule": row.schedule, "file": row.table.path, "line": row.index + 1}


def job_result(row: Row) -> Result:
    guard, lock = row.locks[0]
    port_or_key = {"port": int(lock)} if guard == SOLO else {"key": lock}
    return {"name": row.name, "guard": guard, **port_or_key, **line_result(row), "entry": redacted(row.text)}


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


def _valid_unicode(value: Any) -> Any:
    """Crontabs may hold bytes that are not UTF-8, which Ansible refuses in a result."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, dict):
        return {name: _valid_unicode(item) for name, item in value.items()}
    return [_valid_unicode(item) for item in value] if isinstance(value, list) else value
