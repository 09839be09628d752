"""Wall clocks that can be stepped while a process runs on them."""

from pathlib import Path

FAKED_WALL_CLOCK = {
    "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    "FAKETIME_NO_CACHE": "1",  # So that a running process sees a step.
    "NO_FAKE_STAT": "1",
}
LIBRARY = next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"), "libfaketime.so.1")


def on_clock_in(path, also_preloaded=""):
    """The variables that put a process on the clock whose offset is in that file."""
    return {**FAKED_WALL_CLOCK, "LD_PRELOAD": f"{LIBRARY} {also_preloaded}".strip(), "FAKETIME_TIMESTAMP_FILE": path}


class FakedClock:
    def __init__(self, shared, name, offset=0):
        self._file = shared / f"clocks/{name}"
        self._file.parent.mkdir(exist_ok=True)
        self.offset = 0
        self.step(offset)

    def step(self, seconds):
        self.offset += seconds
        draft = self._file.with_suffix(".new")
        draft.write_text(f"{self.offset:+f}\n")
        draft.replace(self._file)

    def environment(self, also_preloaded=""):
        return on_clock_in(f"/shared/clocks/{self._file.name}", also_preloaded)
