"""The only way to the terminal. Names, commands, reasons and output are other people's text, so all is made safe."""

from __future__ import annotations

import json
import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import TextIO

_GAP = "  "


class Style(Enum):
    """The values are the terminal's codes."""

    BOLD = 1
    RED = 31
    GREEN = 32
    YELLOW = 33
    CYAN = 36


@dataclass(frozen=True)
class Cell:
    text: str
    style: Style | None = None


class Screen:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._has_colour = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"

    def line(self, text: str = "", style: Style | None = None) -> None:
        self._write(self._painted(visible(text), style) + "\n")

    def text(self, text: str) -> None:
        """What a job printed, which keeps its lines and tabs."""
        self._write(visible(text, keep="\n\t"))

    def table(self, rows: Sequence[Sequence[Cell]]) -> None:
        safe_rows = [[Cell(visible(cell.text), cell.style) for cell in row] for row in rows]
        widths = [max(_width(cell.text) for cell in column) for column in zip(*safe_rows)]
        lines = [_GAP.join(map(self._padded, row, widths)).rstrip(" ") for row in safe_rows]
        self._write("".join(f"{line}\n" for line in lines))

    def json(self, value: object) -> None:
        # A crontab may hold bytes that are not UTF-8, which have no place in JSON.
        valid = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
        self._write(json.dumps(valid, indent=2 if self._stream.isatty() else None) + "\n")

    def _padded(self, cell: Cell, width: int) -> str:
        return self._painted(cell.text, cell.style) + " " * (width - _width(cell.text))

    def _painted(self, text: str, style: Style | None) -> str:
        return f"\033[{style.value}m{text}\033[0m" if style and self._has_colour else text

    def _write(self, text: str) -> None:
        self._stream.write(text)
        self._stream.flush()


def headings(*names: str) -> list[Cell]:
    return [Cell(name, Style.BOLD) for name in names]


def visible(text: str, keep: str = "") -> str:
    """With an escape such as \\x1b for each character that a terminal might obey."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char in keep else ascii(char)[1:-1] for char in text)


def _width(text: str) -> int:
    """In the terminal's columns."""
    if text.isascii():
        return len(text)
    spacing = [char for char in text if not unicodedata.combining(char)]
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in spacing)
