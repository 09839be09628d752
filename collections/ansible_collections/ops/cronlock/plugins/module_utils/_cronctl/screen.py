"""The only way to the terminal. Names, commands, reasons and output are other people's text, so all is made safe."""

from __future__ import annotations

import codecs
import io
import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from typing import TextIO

from .._model.text import aligned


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

    def stream(self) -> Callable[[bytes], None]:
        """Return a function that shows a job's output, chunk by chunk."""
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8")("replace"), translate=True)

        def show(chunk: bytes) -> None:
            with suppress(OSError):  # The job goes on when its reader has gone.
                self.text(decoder.decode(chunk, final=not chunk))

        return show

    def table(self, rows: Sequence[Sequence[Cell]]) -> None:
        texts = [[visible(cell.text) for cell in row] for row in rows]
        lines = aligned(texts, lambda row, column, text: self._painted(text, rows[row][column].style))
        self._write("".join(f"{line}\n" for line in lines))

    def json(self, value: object) -> None:
        # A crontab may hold bytes that are not UTF-8, which have no place in JSON.
        valid = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
        self._write(json.dumps(valid, indent=2 if self._stream.isatty() else None) + "\n")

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
