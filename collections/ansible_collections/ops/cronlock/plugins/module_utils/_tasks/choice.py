"""Which jobs an operator means, for cron_guarded_control and for cronctl."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .._crontab.table import Row
from .._plan.matching import set_of


@dataclass(frozen=True)
class Choice:
    """Only managed and adopted jobs can be chosen. Give one of the first three fields."""

    names: Sequence[str] = ()
    job_set: str | None = None
    all: bool = False
    user: str | None = None  # Leaves out the jobs of all others.

    def among(self, rows: Iterable[Row]) -> list[Row]:
        return [row for row in rows if row.entry and self.user in (None, row.user) and self._covers(row)]

    def unmatched(self, chosen: Iterable[Row]) -> list[str]:
        """The names that no job has."""
        found = {row.name for row in chosen}
        return [name for name in dict.fromkeys(self.names) if name not in found]

    def _covers(self, row: Row) -> bool:
        is_in_set = self.job_set is not None and set_of(row) == self.job_set
        return self.all or is_in_set or row.name in self.names
