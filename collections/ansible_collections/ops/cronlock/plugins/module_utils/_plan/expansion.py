"""Works out what a shell would make of a word, as far as that needs nothing to be run."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

_MOST_ROUNDS = 6
_LONGEST = 1000
_OWN_PATH = re.compile(r"\$BASH_SOURCE\b|(?<=\$\{)BASH_SOURCE(\[0\])?")
_VARIABLE = re.compile(r"\$(?P<bare>[A-Za-z_]\w*|\d)|\$\{(?P<braced>\w+)(?P<cut>##\*/|%/\*)?\}")
# Of the programs that only turn one path into another, and with nothing left to expand in their argument.
_PATH_TOOL = re.compile(
    r"(?:\$\(|`) ?(?P<tool>basename|dirname|realpath|readlink|which|command|cd)(?: -[-\w]+)* (?P<path>[^\s$`();]+)"
    r"(?: (?P<suffix>\.\w+)|[^$`()]{1,30}pwd(?: -P)?)? ?[)`]"
)
_UNEXPANDED = re.compile(r"\$[\w({@*$!]|`")


def expanded(word: str, variables: Mapping[str, str]) -> str | None:
    """None if only a shell could tell. The variable `0` is the path of the script."""

    def value_of(found: re.Match[str]) -> str:
        value = variables.get(found["bare"] or found["braced"])
        if value is None or (found["cut"] and _UNEXPANDED.search(value)):
            return found[0]
        if found["cut"]:
            folder, name = os.path.split(value)
            return name if found["cut"] == "##*/" else folder
        return value[: _LONGEST + 1]

    for _round in range(_MOST_ROUNDS):
        if not _UNEXPANDED.search(word):
            return word
        if len(word) > _LONGEST:
            return None
        word = _OWN_PATH.sub(lambda found: "$0" if found[0].startswith("$") else "0", word)
        word = _PATH_TOOL.sub(_output_of, _VARIABLE.sub(value_of, word))
    return None


def resolved(path: str | None, folder: str | None) -> str | None:
    """The path as seen from that working directory. None stands for what only a shell could tell."""
    if path is None or path.startswith("/"):
        return path
    return os.path.join(folder, path[2:] if path.startswith("./") else path) if folder else None


def _output_of(call: re.Match[str]) -> str:
    folder, name = os.path.split(call["path"])
    if call["tool"] == "dirname":
        return folder or "."
    if call["tool"] != "basename":
        return call["path"]
    suffix = call["suffix"]
    return name[: -len(suffix)] if suffix and name.endswith(suffix) else name
