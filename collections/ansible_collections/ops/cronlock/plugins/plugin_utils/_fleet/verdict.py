"""The audit's answer to "is everything all right?"."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils._core.status import State
from ...module_utils._refusal import ERROR, WARNING
from .report import Report
from .rows import JobRow
from .wording import counted, moment


class Level(enum.Enum):
    BAD = "bad"
    DOUBTFUL = "doubtful"
    GOOD = "good"


@dataclass(frozen=True)
class Verdict:
    level: Level
    headline: str
    detail: str


def verdict_of(report: Report, rows: Sequence[JobRow]) -> Verdict:
    errors = report.count(ERROR)
    warnings = report.count(WARNING)
    in_trouble = sum(row.state.is_trouble for row in rows)
    unknown = sum(row.state is State.UNKNOWN for row in rows)

    findings = []
    if report.unreachable:
        findings.append(f"{counted(len(report.unreachable), 'host')} unreachable")
    if in_trouble:
        findings.append(f"{counted(in_trouble, 'job')} in trouble")
    if unknown:
        findings.append(f"{counted(unknown, 'job')} in an unknown state")
    if errors:
        findings.append(counted(errors, "error"))
    if warnings:
        findings.append(counted(warnings, "warning"))

    detail = _what_was_seen(report, rows)
    if errors or in_trouble:
        return Verdict(Level.BAD, f"Not all right: {', '.join(findings)}", detail)
    if findings:
        return Verdict(Level.DOUBTFUL, f"Needs a look: {', '.join(findings)}", detail)
    return Verdict(Level.GOOD, "No problems found", detail)


def _what_was_seen(report: Report, rows: Sequence[JobRow]) -> str:
    seen = f"{counted(len(rows), 'job')} on {counted(len(report.hosts), 'host')}, at {moment(report.time)} UTC."
    unrecorded = sum(not row.guarded for row in rows)
    if unrecorded:
        return f"{seen} Nothing records the runs of {unrecorded} of them."
    return seen
