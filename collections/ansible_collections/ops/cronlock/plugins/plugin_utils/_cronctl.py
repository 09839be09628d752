"""How the controller asks a host's cronctl for its lines. This module is private to the collection."""

from __future__ import annotations

import json
import shlex
from pathlib import PurePosixPath
from typing import Any

from ..module_utils._ctl.arguments import LINES_FLAG
from ..module_utils._host import launchers


def command_for_lines() -> str:
    """A shell command. It fails unless cronctl is of this very edition, and root alone can change it."""
    layout = launchers.Layout(launchers.SYSTEM_BIN)
    program = layout.program(launchers.CRONCTL)
    paths = sorted({*_way_to(program), *_way_to(layout.lib)})
    steps = [
        f"test -O {program}",  # Other users would only be told what they cannot read.
        f"open_to_others=$(find {shlex.join(paths)} -maxdepth 0 '(' ! -user root -o -perm /022 ')')",
        'test -z "$open_to_others"',
        f"grep -qxF {shlex.quote(launchers.own_edition_line())} {program}",
        f"{program} {LINES_FLAG}",
    ]
    return " && ".join(steps)


def lines_in(output: str) -> dict[str, Any] | None:
    """As cronlock_lines_info returns them. A login script may have printed something first."""
    try:
        answer = json.loads(output.splitlines()[-1])
        return {"changed": False, "jobs": answer["jobs"], "unguarded": answer["unguarded"], "host": answer["host"]}
    except (IndexError, KeyError, TypeError, ValueError):
        return None


def _way_to(path: str) -> list[str]:
    return [path, *map(str, PurePosixPath(path).parents)]
