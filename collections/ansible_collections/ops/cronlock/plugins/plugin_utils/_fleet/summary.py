"""The audit as a short table for the terminal."""

from __future__ import annotations

from collections import Counter, defaultdict

from ...module_utils._guard.base import printable
from .answers import named
from .report import Report

_MOST_PROBLEMS = 25
_COLUMNS = ("running", "failing", "stuck", "paused", "unguarded")


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def render(report: Report) -> str:
    problems = Counter((host, found["severity"]) for found in report["problems"] for host in found["hosts"])
    alike: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for host, answer in report["hosts"].items():
        states = Counter(job["state"] for job in (*answer["jobs"], *answer["unguarded"]))
        figures = (
            len(answer["jobs"]),
            *(states[state] for state in _COLUMNS),
            problems[host, "error"],
            problems[host, "warning"],
        )
        alike[tuple(map(str, figures))].append(host)
    rows = [("HOST", "GUARDED", *(column.upper() for column in _COLUMNS), "ERRORS", "WARNINGS")]
    rows += (
        (hosts[0] + (f" and {len(hosts) - 1} alike" if hosts[1:] else ""), *figures) for figures, hosts in alike.items()
    )
    rows += ((host, "unreachable", *[""] * (len(_COLUMNS) + 2)) for host in report["unreachable"])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]
    lines += (
        f"{found['severity'].upper()} [{named(found['hosts'])}] {found['message']}"
        for found in report["problems"][:_MOST_PROBLEMS]
    )
    if len(report["problems"]) > _MOST_PROBLEMS:
        lines.append(f"and {len(report['problems']) - _MOST_PROBLEMS} more in the report")
    return "\n".join(map(printable, lines))
