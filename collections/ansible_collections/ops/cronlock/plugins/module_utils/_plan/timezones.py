"""A job's timezone, as the host spells it."""

from __future__ import annotations

import difflib
from collections.abc import Mapping

from .._refusal import Refusal, shown

_CLOSE_ENOUGH = 0.8


def folded(name: str) -> str:
    """Equal for the ways in which people type one name."""
    return "_".join(name.lower().split())


def resolve(name: str, zones: Mapping[str, str]) -> str:
    """`zones` has the name of each zone of the host, by its folded form."""
    if folded(name) in zones:
        return zones[folded(name)]
    raise Refusal(f"timezone {shown(name)} is not a zone that this host knows: {_fix(folded(name), zones)}")


def _fix(name: str, zones: Mapping[str, str]) -> str:
    by_city = {key.rpartition("/")[2]: zone for key, zone in sorted(zones.items())}
    for typed, candidates in ((name, zones), (name.rpartition("/")[2], by_city)):
        near = difflib.get_close_matches(typed, candidates, 1, _CLOSE_ENOUGH)
        if near:
            return f"did you mean {candidates[near[0]]}? If not, install or update tzdata"
    return "give a name such as America/New_York, or install or update tzdata"
