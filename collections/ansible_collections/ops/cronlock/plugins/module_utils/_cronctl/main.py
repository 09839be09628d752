"""Starts a command, and turns its end into an exit code."""

from __future__ import annotations

import io
import signal
import sys
from argparse import Namespace
from collections.abc import Sequence

from .._model.problems import Refusal
from . import arguments
from .screen import Screen

_NO_SUCH_JOB = 4  # As systemctl's for a unit.


def main(argv: Sequence[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _carry_out(arguments.parse(argv))
    except KeyboardInterrupt:
        return _end_by(signal.SIGINT)
    except BrokenPipeError:
        return _end_by(signal.SIGPIPE)


def _carry_out(options: Namespace) -> int:
    # These take 0.1 s to load, which --help and --version need not wait for.
    from .commands import FAILED, Commands
    from .jobs import NoSuchJob

    errors = Screen(sys.stderr)
    try:
        return Commands(options, Screen(sys.stdout), errors).carry_out()
    except BrokenPipeError:
        raise
    except (Refusal, OSError) as error:
        errors.line(f"cronctl: {error.problem.at_prompt if isinstance(error, Refusal) else error}")
        return _NO_SUCH_JOB if isinstance(error, NoSuchJob) else FAILED


def _end_by(number: signal.Signals) -> int:
    """As a program that does not catch the signal would, so that Ctrl-C also stops the script that called us."""
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    return 128 + number
