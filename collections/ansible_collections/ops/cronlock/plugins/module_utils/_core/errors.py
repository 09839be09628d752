"""The error that keeps a guard from running its job."""

from __future__ import annotations


class GuardError(Exception):
    """A reason not to run the job, worded for the operator."""


class RedisTrouble(GuardError):
    """Redis refused, and would refuse again."""
