"""The scripts that cronlock sends to Redis, put together from the steps in lua/. docs/lease.md explains them.

KEYS are the lock and its state, a hash. The one argument and the reply are JSON.
"""

from __future__ import annotations

from .lua import acquiring, holding, ledger, pauses, state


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


_READING = state.CLOCK + state.STATE
_WRITING = _READING + state.SAVE + state.TICKS + state.OPEN_TICK + state.LEASE
_RECORDING = ledger.READING + ledger.WRITING
_PROVING = acquiring.PROOF + acquiring.KEEPING
_DECIDING = ledger.LOSS + ledger.PERIODS + acquiring.SKIPPING + acquiring.SETTLING + acquiring.CATCHING_UP
_LOOKING = acquiring.PROOF + ledger.LOSS + ledger.SHOWING + holding.STATUS

CLOCK = Script("clock", state.CLOCK, "return cjson.encode({verdict = 'time', seconds = now / 1000})")
ACQUIRE = Script("acquire", _WRITING, _RECORDING, pauses.LOG, _PROVING, _DECIDING, acquiring.ACQUIRE)
RENEW = Script("renew", _WRITING, holding.RENEW)
RELEASE = Script("release", _WRITING, _RECORDING, holding.RELEASE)
RESET = Script("reset", _READING, state.SAVE, holding.RESET)
PREPARE = Script("prepare", _READING, state.SAVE, _RECORDING, _PROVING, pauses.LOG, pauses.CHANGING, acquiring.PREPARE)
STATUS = Script("status", _READING, ledger.READING, _LOOKING, "return status")
REVIEW = Script("review", _READING, state.SAVE, _RECORDING, _LOOKING, acquiring.KEEPING, holding.CLOSE, "return status")
SURVEY = Script("survey", _READING, acquiring.PROOF, holding.SURVEY)
