"""The end of what a job printed, and how that becomes text that is safe to show."""

from __future__ import annotations

from .record import Record

LONGEST_TAIL = 16 * 1024


class Tail(Record):
    data: bytes = b""
    cut: int = 0  # How many bytes came before it.

    def extended(self, more: bytes) -> Tail:
        data = (self.data + more[-LONGEST_TAIL:])[-LONGEST_TAIL:]
        return Tail(data=data, cut=self.cut + len(self.data) + len(more) - len(data))

    def text(self) -> str:
        """Valid Unicode, without secrets, and with no control character but tabs and line ends."""
        from .secrets import redacted  # It needs `re`, which a guard that only keeps output does without.

        text = self.data.decode(errors="backslashreplace").replace("\r\n", "\n")
        if self.cut:  # The cut may have parted a secret from the name by which it would be known.
            text = text.partition("\n")[2] or text
        return "".join(map(_visible, redacted(text)))


def _visible(char: str) -> str:
    if char.isprintable() or char in "\t\n":
        return char
    return char.encode("unicode_escape").decode()
