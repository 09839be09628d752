"""The files that keep the end of a job's output: one for each of its last runs, and one for its last failure.

Each has the run's history line, a line `SERIAL CUT SIZE`, and SIZE bytes of output. The serial counts the job's runs,
so their order does not depend on the clock.
"""

from __future__ import annotations

import os

from ..._core import history
from ..._core.output import LONGEST_TAIL, Tail
from ..._core.record import TYPE_CHECKING, Record
from .record_files import lock_briefly, open_own, record_id

if TYPE_CHECKING:
    from ..._core.job import Job

SLOTS = 10
LARGEST_FILE = LONGEST_TAIL + 4096
LONGEST_NUMBER = 20


class Kept(Record):
    run: history.Run
    serial: int
    tail: Tail


class OutputFiles:
    def __init__(self, state_folder: str, uid: int, job: Job) -> None:
        self._stem = f"{state_folder}/{uid}/{record_id(job)}.output"
        self._uid = uid

    def recent(self) -> list[Kept]:
        """Newest first. A file that is damaged, or is not the user's own, is left out."""
        found = (self._read(str(slot)) for slot in range(SLOTS))
        return sorted(filter(None, found), key=lambda kept: kept.serial, reverse=True)

    def last_failure(self) -> Kept | None:
        return self._read("failure")

    def add(self, run: history.Run, tail: Tail) -> None:
        """Raises OSError."""
        recent = self.recent()
        serial = recent[0].serial + 1 if recent else 0
        content = os.fsencode(f"{run.line()}{serial} {tail.cut} {len(tail.data)}\n") + tail.data
        if run.outcome != history.RAN:
            self._write("failure", content)
        self._write(str(serial % SLOTS), content)

    def _read(self, slot: str) -> Kept | None:
        try:
            with open(open_own(f"{self._stem}-{slot}", self._uid, os.O_RDONLY), "rb") as file:
                return _parse(file.read(LARGEST_FILE))
        except OSError:
            return None

    def _write(self, slot: str, content: bytes) -> None:
        """In place, which needs no new room on a full disk unless the output has grown."""
        with open(open_own(f"{self._stem}-{slot}", self._uid, os.O_WRONLY | os.O_CREAT), "wb") as file:
            lock_briefly(file.fileno())
            file.write(content)
            file.truncate()


def _parse(content: bytes) -> Kept | None:
    if content.count(b"\n") < 2:
        return None
    run_line, number_line, data = content.split(b"\n", 2)
    runs = history.parse(run_line.decode(errors="replace") + "\n")
    numbers = number_line.split()
    if not runs or len(numbers) != 3 or not all(word.isdigit() and len(word) <= LONGEST_NUMBER for word in numbers):
        return None
    serial, cut, size = map(int, numbers)
    return Kept(run=runs[0], serial=serial, tail=Tail(data=data, cut=cut)) if size == len(data) else None
