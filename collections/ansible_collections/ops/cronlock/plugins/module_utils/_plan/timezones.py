"""A job's timezone, as the host spells it."""

from __future__ import annotations

from collections.abc import Mapping

from .._refusal import Refusal, shown

_SHORTEST_MISTYPED_CITY = 5  # Among shorter names, one letter makes another place.


def folded(name: str) -> str:
    """Equal for the ways in which people type one name."""
    return "_".join(name.lower().split())


def resolve(name: str, zones: Mapping[str, str]) -> str:
    """`zones` has the host's name for each zone, by the folded form of each name that stands for it."""
    if folded(name) in zones:
        return zones[folded(name)]
    raise Refusal(f"timezone {shown(name)} is not a zone that this host knows: {_fix(folded(name), zones)}")


def _fix(name: str, zones: Mapping[str, str]) -> str:
    meant = {zone for known, zone in zones.items() if _may_mean(name, known)}
    if len(meant) == 1:
        return f"did you mean {meant.pop()}? If not, install or update tzdata"
    return "give a name such as America/New_York, or install or update tzdata"


def _may_mean(typed: str, known: str) -> bool:
    """Whether `typed` is that name with a part left out, or with one slip. Names that merely look alike are not."""
    if any(map(str.isdigit, typed + known)):
        return False  # One digit is another offset, and Etc/GMT+2 is two hours behind GMT.
    *area, city = typed.split("/")
    *known_area, known_city = known.split("/")
    if city == known_city and area in ([], known_area[:1]):
        return True
    is_longer_word = city != known_city and city.startswith(known_city)  # Eastern is not Easter.
    if not area or is_longer_word or (city != known_city and len(city) < _SHORTEST_MISTYPED_CITY):
        return False
    return _is_one_slip(typed, known)


def _is_one_slip(typed: str, known: str) -> bool:
    """Whether one letter is wrong, missing or extra, or two have changed places."""
    while typed and known and typed[0] == known[0]:
        typed, known = typed[1:], known[1:]
    is_swap = typed[:2] == known[:2][::-1] and typed[2:] == known[2:]
    return is_swap or typed[1:] == known[1:] or typed == known[1:] or typed[1:] == known
