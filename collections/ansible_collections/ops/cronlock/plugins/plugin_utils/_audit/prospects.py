"""What could be done next: the lines that adoption would take, and the commands that could be fleet jobs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils._model.schedule import REBOOT
from ...module_utils._model.status import JobStatus
from .._terminal import counted
from .fleet_jobs import FleetJob, hosts_of
from .hosts import Host


@dataclass(frozen=True)
class SameCommand:
    """The lines on which one user runs one command."""

    command: str
    user: str
    lines: Sequence[JobStatus]

    @property
    def hosts(self) -> list[str]:
        return hosts_of(self.lines)

    @property
    def schedules(self) -> list[str]:
        return list(dict.fromkeys(line.schedule for line in self.lines))


@dataclass(frozen=True)
class Left:
    reason: str
    commands: Sequence[SameCommand]

    @property
    def lines(self) -> list[JobStatus]:
        return [line for command in self.commands for line in command.lines]


@dataclass(frozen=True)
class FleetForecast:
    taken: Sequence[SameCommand]
    left: Sequence[Left]  # The lines of packages come last, as nobody need act on those.

    @property
    def headline(self) -> str:
        taken = sum(len(command.lines) for command in self.taken)
        left = sum(len(each.lines) for each in self.left)
        return f"Adoption would take {counted(taken, 'line')} and leave {left}"


def forecast_of(hosts: Sequence[Host]) -> FleetForecast | None:
    """None if adoption has no line to consider, or no host was asked."""
    taken = []
    left_for = defaultdict(list)
    for line in (line for host in hosts for line in host.jobs):
        if line.forecast and line.forecast.is_taken:
            taken.append(line)
        elif line.forecast and line.forecast.is_taken is False:
            left_for[line.forecast.reason].append(line)
    if not taken and not left_for:
        return None
    left = [Left(reason, _by_command(lines)) for reason, lines in left_for.items()]
    left.sort(
        key=lambda each: (all(line.forecast and line.forecast.is_packaged for line in each.lines), -len(each.lines))
    )
    return FleetForecast(_by_command(taken), left)


def candidates_among(hosts: Sequence[Host], fleet_jobs: Sequence[FleetJob]) -> list[SameCommand]:
    """Commands that several hosts run, each on its own. A fleet job's stray lines are a problem, and listed as one."""
    strays = {line for job in fleet_jobs for line in job.outside_lock}
    lines = [line for host in hosts for line in host.jobs if _could_take_turns(line) and line not in strays]
    return [command for command in _by_command(lines) if len(command.hosts) > 1]


def candidates_headline(candidates: Sequence[SameCommand]) -> str:
    verb = "runs" if len(candidates) == 1 else "run"
    return f"{counted(len(candidates), 'command')} {verb} on several hosts, each on its own"


def _could_take_turns(line: JobStatus) -> bool:
    is_meant_for_every_host = (
        line.forecast is None or line.forecast.is_packaged is not False or line.schedule.lstrip("-") == REBOOT
    )
    return line.is_enabled and not line.is_fleet_job and not is_meant_for_every_host


def _by_command(lines: Sequence[JobStatus]) -> list[SameCommand]:
    """Those on the most hosts first."""
    alike = defaultdict(list)
    for line in lines:
        alike[line.command, line.user].append(line)
    commands = [SameCommand(command, user, same) for (command, user), same in alike.items()]
    return sorted(commands, key=lambda command: (-len(command.hosts), command.command))
