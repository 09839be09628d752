"""Prints a summary for the person who runs a playbook. This module is private to the collection."""

from __future__ import annotations

from ansible import constants
from ansible.utils.display import Display


def show(text: str) -> None:
    """Under a callback such as ansible.posix.json, standard output is for a program, and this goes to stderr."""
    callback = constants.DEFAULT_STDOUT_CALLBACK  # type: ignore[attr-defined]
    Display().display(text, stderr="json" in callback)
