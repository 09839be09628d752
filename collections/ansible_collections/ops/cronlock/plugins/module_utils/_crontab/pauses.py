"""The pauses in front of a line, as in `#PAUSED [1740819600 deploy] #PAUSED [1740819900] `: an epoch, and a reason.

The first of them makes the line a comment under any cron. One from 1.0.0 is a bare `#PAUSED `.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from .._core.status import Pause
from .._core.text import parse_number, printable
from .._refusal import Refusal

LONGEST_REASON = 200
PAUSES = r"(?:#PAUSED (?:\[[^\]]*\] )?)+"
_PAUSE = re.compile(r"#PAUSED (?:\[(?P<since>[^\] ]*) ?(?P<reason>[^\]]*)\] )?")
# So that a reason cannot end its brackets, these are written as in a URL.
_ESCAPES = str.maketrans({"%": "%25", "]": "%5D"})


def new_pause(reason: str, now: float) -> Pause:
    """`reason` is empty, or has been through `clean_reason`."""
    inside = f"{int(now)} {reason.translate(_ESCAPES)}".rstrip()
    return Pause(reason, int(now), f"#PAUSED [{inside}] ")


def clean_reason(typed: str) -> str:
    """Blanks and line breaks become single spaces, and what else cannot be printed a question mark."""
    reason = printable(" ".join(typed.split()))
    if not reason:  # As from an unset variable. Taken for no reason, it would resume every pause.
        raise Refusal("the reason is empty: give one, or leave it out")
    if len(reason) > LONGEST_REASON:
        raise Refusal(f"the reason has {len(reason)} characters: shorten it to {LONGEST_REASON}")
    return reason


def parse_pauses(prefix: str) -> tuple[Pause, ...]:
    """Oldest first."""
    return tuple(
        Pause(_unescaped(found["reason"] or ""), parse_number(found["since"] or ""), found[0])
        for found in _PAUSE.finditer(prefix)
    )


def render_pauses(pauses: Iterable[Pause]) -> str:
    return "".join(pause.text for pause in pauses)


def one_for_each_reason(pauses: Iterable[Pause]) -> list[Pause]:
    kept: list[Pause] = []
    for pause in pauses:
        if not any(earlier.is_for(pause.reason) for earlier in kept):
            kept.append(pause)
    return kept


def _unescaped(text: str) -> str:
    return text.replace("%5D", "]").replace("%25", "%")
