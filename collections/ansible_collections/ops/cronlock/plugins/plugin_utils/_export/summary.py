"""What an export tells the person who ran it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from ...module_utils._model.problems import Problem
from ...module_utils._model.text import printable
from .._terminal import counted, named
from .folder import EarlierFile
from .jobs import ExportedHost, traits_of
from .layout import Inventory, JobFile

Thing = TypeVar("Thing")


def render(
    dest: Path,
    files: Sequence[JobFile],
    hosts: Sequence[ExportedHost],
    silent: Mapping[str, Problem],
    check_mode: bool,
) -> str:
    found = sum(len(host.lines) for host in hosts)
    new = sum(len(file.jobs) * len(file.hosts) for file in files)
    jobs = {job for file in files for job in file.jobs}
    lines = [f"Nothing new to export from {counted(len(hosts), 'host')}."]
    if files:
        verb = "Would export" if check_mode else "Exported"
        lines = [f"{verb} {counted(new, 'line')} as {counted(len(jobs), 'job')}, to {dest}:"]
        lines += (f"  {file.path}: {named([job.name for job in file.jobs])}" for file in files)
    in_tables = sorted({name for job in jobs for line in job.lines.values() for name in line.variables})
    if in_tables:
        lines.append(f"A new host needs {named(in_tables)} in its table: each file begins with the tasks for that.")
    if found > new:
        lines.append(f"The inventory or that folder already has a job for {counted(found - new, 'line')}.")
    left = _grouped((line, host.name) for host in hosts for line in host.left)
    if left:
        lines += ["", "Not exported, and left as they are:"]
        for line, names in left.items():
            lines += [f"  {line.label}, in {line.where}, on {named(names)}", f"    {line.reason}"]
    tables = _grouped((reason, table) for host in hosts for table, reason in host.left_tables.items())
    if tables:
        lines += ["", "Crontabs of which only adopted lines are exported:"]
        for reason, names in tables.items():
            lines += [f"  {named(sorted(set(names)))}", f"    {reason}"]
    if silent:
        lines += ["", "No answer, so none of their groups was given a job:"]
        reasons = _grouped((failure, host) for host, failure in silent.items())
        lines += (f"  {named(names)}: {failure}" for failure, names in reasons.items())
    return "\n".join(printable(line) for line in lines)


def warnings(
    files: Sequence[JobFile], hosts: Sequence[ExportedHost], inventory: Inventory, earlier: Sequence[EarlierFile]
) -> Iterator[str]:
    for message, names in _grouped((message, host.name) for host in hosts for message in host.unreadable).items():
        yield f"the export of {named(names)} may lack lines: {message}"
    defaults = {
        option: host
        for file in files
        for host in file.hosts
        for option in inventory.defaults.get(host, ())
        if option not in file.spelt_out
    }
    if defaults:
        yield f"cronlock_job_defaults will give the exported jobs {named(sorted(defaults))}: check that this suits them"
    for file in earlier:
        for name, names in _grouped(_jobs_without_a_line(file, hosts, inventory)).items():
            yield f"job {name!r} in {file.path} has no line on {named(names)}, and a rollout would add it there"


def _jobs_without_a_line(
    file: EarlierFile, hosts: Sequence[ExportedHost], inventory: Inventory
) -> Iterator[tuple[str, str]]:
    """As when a line was changed or removed after its export."""
    members = set(inventory.hosts_in(file.scope))
    jobs = [job for jobs in file.lists.values() for job in jobs if job.get("state") != "absent"]
    for host in (host for host in hosts if host.name in members):
        present = traits_of(line.options for line in host.lines) | host.names
        yield from ((str(job.get("name")), host.name) for job in jobs if present.isdisjoint(traits_of([job])))


def _grouped(pairs: Iterable[tuple[Thing, str]]) -> dict[Thing, list[str]]:
    names = defaultdict(list)
    for thing, name in pairs:
        names[thing].append(name)
    return names
