"""cronctl's answer to a rollout, which asks for what cronlock_lines_info returns."""

from __future__ import annotations

import json
import sys

from .._tasks.lines import list_lines
from .._tasks.results import valid_unicode

_LEFT_TO_THE_MODULE = 1


def print_lines() -> int:
    answer = list_lines({}, check_mode=True)
    if answer["warnings"]:
        return _LEFT_TO_THE_MODULE  # Which shows them as Ansible does.
    sys.stdout.write(json.dumps(valid_unicode(answer)) + "\n")
    sys.stdout.flush()
    return 0
