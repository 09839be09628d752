"""A folder of installed code. Its name holds the hash of its source, so new code never disturbs what is running."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator, Mapping

from . import files, launchers


class CodeFolder:
    def __init__(self, start_of_path: str, sources: Mapping[str, str]) -> None:
        fingerprint = hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:16]
        self.path = start_of_path + fingerprint
        self._package = f"{self.path}/{launchers.PACKAGE}"
        self.sources = sources

    def is_whole(self) -> bool:
        return next(self._differing_sources(), None) is None

    def write(self) -> None:
        for folder in {os.path.dirname(f"{self._package}/{name}") for name in self.sources}:
            files.make_folder(f"{folder}/__pycache__")
        for path, text in self._differing_sources():
            files.replace_file(path, text, 0o644)

    def _differing_sources(self) -> Iterator[tuple[str, str]]:
        for name, text in self.sources.items():
            if files.text_or_none(f"{self._package}/{name}") != text:
                yield f"{self._package}/{name}", text
