"""Finds the lines of a crontab that another tool writes, by the comments that it leaves."""

from __future__ import annotations

import re
from functools import lru_cache

from .._crontab.table import ASSIGNMENT, MARKER, Row, Table

# The comments with which a tool's block begins and ends.
_BLOCKS = {
    "whenever": ("# Begin Whenever generated tasks", "# End Whenever generated tasks"),
    "Magento": ("#~ MAGENTO START", "#~ MAGENTO END"),
}
# In a comment above one job and its variables.
_LABELS = {"Puppet": "# Puppet Name: ", "Chef": "# Chef Name: ", "Salt": "SALT_CRON_IDENTIFIER:"}
_DJANGO_COMMENT = "# django-cronjobs for "
_FILE_HEADER = re.compile(r"(?:managed|generated) by (puppet|chef|salt|ansible)|(ansible) managed", re.I)


def rewriter_of(row: Row) -> str | None:
    """The tool's name."""
    if _DJANGO_COMMENT in row.written:
        return "django-crontab"
    return _writer_of_file(row.table) or _writers_of_lines(row.table).get(row.index)


@lru_cache(maxsize=32)
def _writer_of_file(table: Table) -> str | None:
    """In a user's table these tools leave others' lines alone, whatever its header says."""
    for line in () if table.owner else table.lines:
        if line.strip() and (not line.startswith("#") or line.startswith(MARKER)):
            break
        header = _FILE_HEADER.search(line)
        if header:
            return (header[1] or header[2]).capitalize()
    return None


@lru_cache(maxsize=32)
def _writers_of_lines(table: Table) -> dict[int, str]:
    writers: dict[int, str] = {}
    begun: dict[str, int] = {}
    labelled_by = None
    for index, line in enumerate(table.lines):
        if labelled_by:
            writers[index] = labelled_by
        if not line.startswith("#"):
            labelled_by = labelled_by if labelled_by and ASSIGNMENT.match(line) else None
            continue
        labelled_by = next((tool for tool, label in _LABELS.items() if label in line), None)
        for tool, (first, last) in _BLOCKS.items():
            if line.startswith(first):
                begun[tool] = index
            elif line.startswith(last) and tool in begun:
                writers.update(dict.fromkeys(range(begun.pop(tool), index), tool))
    return writers
