"""The scripts that cronlock sends to Redis, put together from the steps in lua/. docs/lease.md explains them.

KEYS are the lock and its state, a hash. The one argument and the reply are JSON.
"""

from __future__ import annotations

from .lua import acquiring, holding, operating, proving, reading, writing


class Script:
    def __init__(self, name: str, *parts: str) -> None:
        self.heading = f"-- cronlock:{name}"  # The first line, by which MONITOR and SLOWLOG tell scripts apart.
        self._parts = parts
        self._text = ""

    def text(self) -> str:
        """Without comments and indentation, as a running job sends a script every 2 s."""
        if not self._text:  # --status sends one script for each key.
            lines = (line.strip() for part in self._parts for line in part.splitlines())
            code = [line for line in lines if line and not line.startswith("--")]
            self._text = "\n".join([self.heading, *code])
        return self._text


_READING = reading.CLOCK + reading.STATE
_WRITING = _READING + writing.SAVE + writing.TICKS + writing.OPEN_TICK + writing.LEASE
_PROVING = proving.PROOF + proving.KEEPING
_DECIDING = acquiring.SKIPPING + acquiring.SETTLING + acquiring.CATCHING_UP

CLOCK = Script("clock", reading.CLOCK, "return cjson.encode({verdict = 'time', seconds = now / 1000})")
ACQUIRE = Script("acquire", _WRITING, writing.HISTORY, _PROVING, _DECIDING, acquiring.ACQUIRE)
RENEW = Script("renew", _WRITING, holding.RENEW)
RELEASE = Script("release", _WRITING, writing.HISTORY, holding.RELEASE)
RESET = Script("reset", _READING, writing.SAVE, operating.RESET)
PREPARE = Script("prepare", _READING, writing.SAVE, writing.TICKS, _PROVING, proving.PREPARE)
STATUS = Script("status", _READING, proving.PROOF, operating.STATUS)
SURVEY = Script("survey", _READING, proving.PROOF, operating.SURVEY)
