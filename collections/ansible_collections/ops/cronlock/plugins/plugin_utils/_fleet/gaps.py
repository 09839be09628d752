"""Where a rollout leaves a fleet job running outside its lock."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...module_utils._crontab.dialect import unescape
from .answers import Answer, named

Listed = Mapping[str, Any]


def find_gaps(listed: Mapping[str, Sequence[Listed]], answers: Mapping[str, Answer]) -> list[str]:
    """`listed` has the jobs of every host in the inventory, and `answers` only the hosts of this rollout."""
    fleet = {host: {_text(job, "name"): job for job in jobs if _is_fleet_job(job)} for host, jobs in listed.items()}
    rolled_out = {name: job for host in answers for name, job in fleet.get(host, {}).items()}
    by_command = {unescape(_text(job, "job") or _text(job, "value"), "%"): name for name, job in rolled_out.items()}
    gaps: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for host in {**listed, **answers}:
        own = fleet.get(host, {})
        for name, gap in _gaps_of(answers.get(host), own, rolled_out, by_command):
            gaps[name, gap][host] = None
    # One warning for all the jobs that share a gap, or a hundred jobs would bury it.
    jobs: dict[str, list[str]] = defaultdict(list)
    for (name, gap), hosts in gaps.items():
        jobs[gap.format(hosts=named(hosts))].append(repr(name))
    return [f"fleet job {named(names)} {gap}" for gap, names in jobs.items()]


def _gaps_of(
    answer: Answer | None, own: Mapping[str, Listed], rolled_out: Mapping[str, Listed], by_command: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    if answer is None or "jobs" not in answer:
        why = "this rollout leaves out" if answer is None else "did not answer"
        yield from ((name, f"may stay unguarded on {{hosts}}, which {why}") for name in own if name in rolled_out)
        return
    for line in (*answer["unguarded"], *(job for job in answer["jobs"] if job["guard"] == "solo")):
        is_another_job = line.get("kind") == "managed"
        name = (
            line["name"] if line["name"] in rolled_out else None if is_another_job else by_command.get(line["command"])
        )
        if name is None or not line["enabled"]:
            continue
        if name not in own:
            yield name, "will stay unguarded on {hosts}, where cronlock_jobs does not list it with guard: cronlock"
        elif _is_taken_over(line, own[name]):
            yield name, "runs unguarded on {hosts} until the rollout gets there, and stays so if the rollout stops"
        else:
            yield name, "will keep an unguarded twin on {hosts}, under another name, user, file or schedule: remove it"


def _is_taken_over(line: Answer, job: Listed) -> bool:
    if line.get("kind") == "managed":
        return True
    file = _text(job, "cron_file")
    in_place = line["file"].endswith(f"/{file.lstrip('/')}") if file else line["file"].startswith("/var/spool/")
    fields = " ".join(_text(job, name) or "*" for name in ("minute", "hour", "day", "month", "weekday"))
    schedule = _text(job, "schedule") or (f"@{_text(job, 'special_time')}" if job.get("special_time") else fields)
    is_identical = not line["name"] and line["schedule"].lower().split() == schedule.lower().split()
    has_user = bool(file) or _text(job, "user") in ("", line["user"])
    return bool(in_place and has_user and (line["name"] == _text(job, "name") or is_identical))


def _is_fleet_job(job: Listed) -> bool:
    return _text(job, "guard").lower() == "cronlock" and _text(job, "state").lower() != "absent"


def _text(job: Listed, option: str) -> str:
    return "" if job.get(option) is None else str(job[option]).strip()
