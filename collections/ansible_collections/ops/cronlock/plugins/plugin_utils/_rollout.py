"""Where a rollout leaves a fleet job running outside its lock, going by each host's preview of the role."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping

from ._registered import Json, why_unanswered
from ._terminal import named

_SILENT = "may stay unguarded on {hosts}, which did not answer"
_UNLISTED = "will stay unguarded on {hosts}, where cronlock_jobs does not list it with guard: cronlock"
_NOT_YET = "runs unguarded on {hosts} until the rollout gets there, and stays so if the rollout stops"
_TWIN = "will keep an unguarded twin on {hosts}, under another name, user, file or schedule: remove it"
_REFUSED = "will stay unguarded on {hosts}, where the role will refuse cronlock_jobs: "


def fleet_jobs_in(previews: Mapping[str, Json]) -> dict[str, str]:
    """Return the command of each fleet job that the rollout has for any host, by its name."""
    return {name: command for preview in previews.values() for name, command in preview.get("jobs", {}).items()}


def find_gaps(previews: Mapping[str, Json]) -> list[str]:
    """Return one warning for all the jobs and hosts that share a gap, as a hundred jobs would bury it."""
    commands = fleet_jobs_in(previews)
    hosts_with: dict[tuple[str, str], list[str]] = defaultdict(list)
    unknown: dict[str, list[str]] = defaultdict(list)
    for host, preview in previews.items():
        failure = why_unanswered(preview)
        if failure and not preview.get("unreachable"):
            unknown[str(failure)].append(host)
            continue
        gaps = [(name, _SILENT) for name in commands] if failure else _gaps_of(preview, commands)
        for gap in dict.fromkeys(gaps):
            hosts_with[gap].append(host)
    jobs_with: dict[str, list[str]] = defaultdict(list)
    for (name, warning), hosts in hosts_with.items():
        jobs_with[warning.replace("{hosts}", named(hosts), 1)].append(repr(name))
    warnings = [f"fleet job {named(jobs)} {warning}" for warning, jobs in jobs_with.items()]
    for why, hosts in unknown.items():
        warnings.append(f"the jobs of {named(hosts)} cannot be worked out, and were not compared: {why}")
    return warnings


def _gaps_of(preview: Json, commands: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yield the job and the warning for each line that runs a fleet job outside cronlock."""
    names = {command: name for name, command in commands.items()}
    solo_names = {job["name"] for job in preview["solo_jobs"]}
    solo_commands = {job["command"] for job in preview["solo_jobs"]}
    for line in preview["lines"]:
        if line["name"] in commands:
            name = line["name"]
        elif line["command"] in names and not line["is_managed"]:  # A managed job of another name is meant to stay.
            name = names[line["command"]]
        else:
            continue
        stays = not line["is_replaced"] or name in solo_names or line["command"] in solo_commands
        if preview["refusal"]:
            yield name, _REFUSED + preview["refusal"]
        elif stays and name not in preview["jobs"]:
            yield name, _UNLISTED
        else:
            yield name, _NOT_YET if line["is_replaced"] else _TWIN
