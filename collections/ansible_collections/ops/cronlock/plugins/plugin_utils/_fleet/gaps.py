"""Where a rollout leaves a fleet job running outside its lock."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ...module_utils._core.job import CRONLOCK
from ...module_utils._core.secrets import redacted
from ...module_utils._crontab.dialect import unescape
from ...module_utils._plan.listing import Validator
from ...module_utils._refusal import Failure, Refusal
from .hosts import Kind
from .job_lists import Listed
from .lines import FleetLines, HostLines, Line
from .rehearsal import Fate, Rehearsal, Wanted
from .wording import named

_SILENT = "may stay unguarded on {hosts}, which did not answer"
_UNLISTED = "will stay unguarded on {hosts}, where cronlock_jobs does not list it with guard: cronlock"
_NOT_YET = "runs unguarded on {hosts} until the rollout gets there, and stays so if the rollout stops"
_TWIN = "will keep an unguarded twin on {hosts}, under another name, user, file or schedule: remove it"
_PERHAPS_TWIN = "may keep an unguarded twin on {hosts}, if a line has other variables or another password: audit after"
_REFUSED = "will stay unguarded on {hosts}, where the role will refuse cronlock_jobs: "
_WARNING_FOR = {Fate.REPLACED: _NOT_YET, Fate.KEPT: _TWIN, Fate.UNSURE: _PERHAPS_TWIN}

Commands = Mapping[str, str]  # Of fleet jobs, by name, as cron_guarded_info would show them.


@dataclass(frozen=True)
class Gap:
    job: str
    warning: str  # With {hosts} still to be filled in.


def find_gaps(wanted: Mapping[str, Wanted], answers: FleetLines, validator: Validator) -> list[str]:
    """`answers` has the hosts of this rollout, and `wanted` at least those whose jobs are known."""
    commands = _commands_rolled_out(wanted, answers)
    hosts_with: dict[Gap, list[str]] = defaultdict(list)
    for host, answer in answers.items():
        if host in wanted:
            for gap in dict.fromkeys(_gaps_of(answer, wanted[host], commands, validator)):
                hosts_with[gap].append(host)
    # One warning for all the jobs that share a gap, or a hundred jobs would bury it.
    jobs_with: dict[str, list[str]] = defaultdict(list)
    for gap, hosts in hosts_with.items():
        warning = gap.warning.replace("{hosts}", named(hosts), 1)
        jobs_with[warning].append(repr(gap.job))
    return [f"fleet job {named(jobs)} {warning}" for warning, jobs in jobs_with.items()]


def hosts_left_out(wanted: Mapping[str, Wanted], answers: FleetLines) -> list[str]:
    """Those that share a fleet job with this rollout. They were not asked, so they may or may not guard it."""
    rolled_out = set(_commands_rolled_out(wanted, answers))
    not_asked = [host for host in wanted if host not in answers]
    return [host for host in not_asked if rolled_out.intersection(_fleet_commands(wanted[host]))]


def _gaps_of(answer: HostLines | Failure, wanted: Wanted, commands: Commands, validator: Validator) -> list[Gap]:
    if isinstance(answer, Failure):
        return [Gap(name, _SILENT) for name in commands]
    outside_lock = list(_lines_outside_lock(answer, commands))
    if not outside_lock:
        return []
    try:
        rehearsal = Rehearsal(wanted, answer, validator)
    except Refusal as refusal:
        return [Gap(name, f"{_REFUSED}{refusal}") for name, line in outside_lock]
    listed_here = _fleet_commands(wanted)
    solo_names = {row.name for row in rehearsal.solo_rows}
    solo_commands = {row.command for row in rehearsal.solo_rows}
    gaps = []
    for name, line in outside_lock:
        fate = rehearsal.fate_of(line)
        stays_under_solo = name in solo_names or line.command in solo_commands
        if name not in listed_here and (fate is Fate.KEPT or stays_under_solo):
            gaps.append(Gap(name, _UNLISTED))
        else:
            gaps.append(Gap(name, _WARNING_FOR[fate]))
    return gaps


def _lines_outside_lock(host: HostLines, commands: Commands) -> Iterator[tuple[str, Line]]:
    """The lines that run a fleet job outside cronlock, each with that job's name."""
    names = {command: name for name, command in commands.items()}
    for line in host.lines:
        if not line.is_enabled or line.is_under_cronlock:
            continue
        if line.name in commands:
            yield line.name, line
        elif line.command in names and line.kind is not Kind.MANAGED:  # A managed job of another name is meant to stay.
            yield names[line.command], line


def _commands_rolled_out(wanted: Mapping[str, Wanted], answers: FleetLines) -> Commands:
    commands: dict[str, str] = {}
    for host in answers:
        if host in wanted:
            commands.update(_fleet_commands(wanted[host]))
    return commands


def _fleet_commands(wanted: Wanted) -> Commands:
    """The jobs are read as they were typed, since a list that the role will refuse still shows what was meant."""
    commands = {}
    for listed in wanted.jobs:
        job = {**wanted.defaults, **{option: value for option, value in listed.items() if value is not None}}
        is_fleet_job = _text(job, "guard").lower() == CRONLOCK
        is_present = _text(job, "state").lower() != "absent"
        if is_fleet_job and is_present:
            command = _text(job, "job") or _text(job, "value")
            commands[_text(job, "name")] = redacted(unescape(command, "%"))
    return commands


def _text(job: Listed, option: str) -> str:
    return "" if job.get(option) is None else str(job[option]).strip()
