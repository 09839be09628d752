"""The runtime's end of a module: one request on standard input, and its result on standard output, both as JSON."""

from __future__ import annotations

import importlib
import json
import sys
from collections.abc import Iterable
from typing import Any

from .._crontab.table import Change
from .._crontab.variables import redacted_table
from .._model.problems import Refusal
from .results import Result


def main() -> None:
    request = json.load(sys.stdin)
    result = _result_of(request["operation"], request["params"], request["check_mode"])
    result["warnings"] = list(dict.fromkeys(map(str, result.get("warnings", ()))))
    changes = result.pop("changes", ())
    other_diffs = result.pop("diffs", ())
    if request["diff"] and (changes or other_diffs):
        result["diff"] = [*other_diffs, *_diffs(changes)]
    sys.stdout.write(f"\n{json.dumps(_valid_unicode(result))}\n")


def _result_of(operation: str, params: dict[str, Any], check_mode: bool) -> Result:
    """`operation` names a file of this package and its function, as in `apply.apply`."""
    chapter, function = operation.split(".")
    try:
        return dict(getattr(importlib.import_module(f"{__package__}.{chapter}"), function)(params, check_mode))
    except (Refusal, OSError) as error:
        return {"failed": True, "msg": str(error)}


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
    if isinstance(value, list):
        return [_valid_unicode(item) for item in value]
    return value
