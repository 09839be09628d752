"""The audit as one HTML page, with nothing to fetch. Only its filter needs the script."""

from __future__ import annotations

import base64
import hashlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import jinja2
from markupsafe import Markup

from ...module_utils._core.text import printable
from ...module_utils._refusal import Problem
from .details import definitions_of, last_lines, standings_of
from .marks import marks_of
from .prospects import candidates_headline
from .report import Report
from .rows import count_states, rows_of
from .timeline import Timeline
from .verdict import verdict_of
from .wording import counted, moment, named, time_until

_PROBLEMS_IN_VIEW = 6  # So that the first screen still has room for the worst jobs.


def render(report: Report) -> str:
    rows = rows_of(report.hosts)
    script = _read("filter.js")
    return _template().render(
        report=report,
        verdict=verdict_of(report, rows),
        problems_in_view=_PROBLEMS_IN_VIEW,
        rows=rows,
        states=count_states(rows),
        timeline=Timeline(report.hosts, report.time),
        style=Markup(_read("page.css")),
        script=Markup(script),
        script_hash=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
    )


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True,
        finalize=_without_control_characters,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(
        candidates_headline=candidates_headline,
        counted=counted,
        definitions=definitions_of,
        kinds=_count_kinds,
        last_lines=last_lines,
        marks=marks_of,
        moment=moment,
        named=named,
        standings=standings_of,
        time_until=time_until,
    )
    return environment.from_string(_read("page.html.j2"))


def _read(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _without_control_characters(value: object) -> object:
    """Escaping leaves these alone. They can reverse the text around them, or act on a terminal that shows the file."""
    if isinstance(value, str) and not isinstance(value, Markup) and not value.isprintable():
        return printable(value.expandtabs(1))
    return value


def _count_kinds(problems: Sequence[Problem]) -> str:
    kinds = Counter(problem.kind.replace("_", " ") for problem in problems)
    return ", ".join(f"{count} {kind}" for kind, count in kinds.items())
