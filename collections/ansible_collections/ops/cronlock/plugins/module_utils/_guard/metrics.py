"""A job's state in Prometheus's text format."""

from __future__ import annotations

from . import history


def render(labels: dict[str, str], runs: list[history.Run], skips: int) -> str:
    success = history.latest(runs, (history.RAN,))
    last = history.latest(runs, history.STARTED_THE_JOB)
    gauges = [
        ("last_success_timestamp_seconds", "When the job last exited 0; 0 if never.", success.ended if success else 0),
        ("skips", "Runs skipped in a row because an earlier run was still going.", skips),
    ]
    if last:
        gauges.append(("last_duration_seconds", "How long the last run took.", max(last.ended - last.started, 0)))
        gauges.append(("last_exit_code", "The last run's exit code.", last.exit_code))
    selector = ",".join(f'{name}="{_escaped(value)}"' for name, value in labels.items())
    return "".join(
        f"# HELP cronlock_{name} {meaning}\n# TYPE cronlock_{name} gauge\n"
        f"cronlock_{name}{{{selector}}} {round(value, 3)}\n"
        for name, meaning, value in gauges
    )


def _escaped(value: str) -> str:
    return value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
