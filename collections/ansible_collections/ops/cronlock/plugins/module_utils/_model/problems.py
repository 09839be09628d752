"""What is wrong, and what to do about it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Final, Literal, NamedTuple

from .secrets import redacted

Severity = Literal["error", "warning"]
ERROR: Final = "error"
WARNING: Final = "warning"
_MOST_LISTED = 10


class Fix(NamedTuple):
    """Advice that depends on where the reader is."""

    in_task: str
    at_prompt: str


BECOME = Fix("set become: true", "use sudo")


@dataclass(frozen=True)
class Problem:
    """Why something will not work, for a caller that may refuse, warn or merely report."""

    cause: str
    fix: str | Fix = ""
    subject: str = ""
    kind: str = ""  # Only what verification and the audit report has the rest.
    severity: Severity = WARNING
    hosts: tuple[str, ...] = ()

    @property
    def message(self) -> str:
        """Its words for somebody who runs Ansible."""
        return self._worded(self.fix.in_task if isinstance(self.fix, Fix) else self.fix)

    @property
    def at_prompt(self) -> str:
        """Its words for somebody who runs cronctl."""
        return self._worded(self.fix.at_prompt if isinstance(self.fix, Fix) else self.fix)

    def about(self, subject: str) -> Problem:
        return replace(self, subject=subject)

    def found(self, severity: Severity, kind: str, subject: str = "") -> Problem:
        """Return it as verification reports it."""
        return replace(self, severity=severity, kind=kind, subject=subject)

    def to_dict(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"severity": self.severity, "kind": self.kind, "message": self.message}
        return {**fields, "hosts": list(self.hosts)} if self.hosts else fields

    def __str__(self) -> str:
        return self.message

    def _worded(self, fix: str) -> str:
        return ": ".join(filter(None, (self.subject, self.cause, fix)))


class Refusal(Exception):
    """A problem that ends a task."""

    def __init__(self, cause: str | Problem, fix: str | Fix = "") -> None:
        self.problem = cause if isinstance(cause, Problem) else Problem(cause, fix)
        super().__init__(self.problem.message)


def first_few(items: Sequence[object], noun: str) -> list[str]:
    """Return a line for each of the first items, and one that counts the others."""
    lines = [str(item) for item in items[:_MOST_LISTED]]
    if len(items) > _MOST_LISTED:
        lines.append(f"and {len(items) - _MOST_LISTED} more {noun}")
    return lines


@contextmanager
def about_job(name: str) -> Iterator[None]:
    try:
        yield
    except Refusal as error:
        problem = error.problem
        subject = ": ".join(filter(None, (f"job {shown(name)}", problem.subject)))
        raise Refusal(problem.about(subject)) from error


def shown(value: object) -> str:
    """A value as a message quotes it."""
    text = repr(redacted(value)) if isinstance(value, str) else redacted(repr(value))
    return text if len(text) <= 120 else f"{text[:100]}... ({len(text)} characters)"
