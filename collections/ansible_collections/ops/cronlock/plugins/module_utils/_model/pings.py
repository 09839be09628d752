"""What a guard tells a monitor."""

from __future__ import annotations

from .record import TYPE_CHECKING, Record

if TYPE_CHECKING:
    from typing import Final, Literal

    Event = Literal["start", "success", "failure"]

START: Final = "start"
SUCCESS: Final = "success"
FAILURE: Final = "failure"
EVENTS = (START, SUCCESS, FAILURE)
HEALTHCHECKS = "url"  # In the file, the name of the one URL that serves all three.


class Ping(Record):
    event: Event
    exit_code: int | None = None  # Only if it tells how the run went.
    summary: str = ""
    output: bytes = b""
    cut: int = 0
