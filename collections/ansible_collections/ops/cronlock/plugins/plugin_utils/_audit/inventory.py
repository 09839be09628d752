"""Compares each host's jobs with those that the inventory lists for the role."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from ...module_utils._crontab.table import cron_file_place, is_system_file
from ...module_utils._model.problems import ERROR, Problem, Refusal
from ...module_utils._model.status import Kind
from ...module_utils._plan.apply.request import DEFAULT_SET
from .._job_lists import MAIN_LIST, MERGE, is_omitted, list_names
from .compare import each_once
from .hosts import Host

NOT_APPLIED = "not_applied"


@dataclass(frozen=True)
class Listing:
    """What the role would leave on a host."""

    job_set: str
    names: Sequence[str] = ()
    out_of_sight: Sequence[str] = ()  # Those of `names` whose file is none of cron's own, and is not read.


# By the host's name. A problem says why its list cannot be read. A host that has no list is left out.
Listings = Mapping[str, Listing | Problem]


def listing_of(variables: Mapping[str, Any], fill_in: Callable[[Any], Any]) -> Listing | None:
    """Only what names a job is filled in. The rest may need facts, secrets or lookups, which an audit does without."""

    def text(source: Mapping[str, Any], name: str) -> str:
        value = fill_in(source.get(name))
        return "" if value is None or is_omitted(value) else str(value).strip()

    def opened(value: Any) -> Any:
        return fill_in(value) if isinstance(value, str) else value

    merges = boolean(text(variables, MERGE), strict=False)
    lists = [name for name in list_names(variables) if merges or name == MAIN_LIST]
    if not lists:
        return None
    job_set = text(variables, "cronlock_job_set") or DEFAULT_SET
    if text(variables, "cronlock_state") not in ("", "present"):
        return Listing(job_set)
    defaults = opened(variables.get("cronlock_job_defaults")) or {}
    files = {}
    for variable in lists:
        listed = opened(variables[variable]) or []
        jobs = [opened(job) for job in listed] if isinstance(listed, list) else [listed]
        if not isinstance(listed, list) or not all(isinstance(job, Mapping) for job in (defaults, *jobs)):
            raise Refusal(f"{variable} is not a list of jobs, or cronlock_job_defaults is not a dictionary")
        for job in jobs:
            if (text(job, "state") or text(defaults, "state")).lower() != "absent":
                files[text(job, "name")] = text(job, "cron_file") or text(defaults, "cron_file")
    out_of_sight = [name for name, file in files.items() if file and not is_system_file(cron_file_place(file).path)]
    return Listing(job_set, list(files), out_of_sight)


def compare_with_inventory(hosts: Sequence[Host], listings: Listings) -> Iterator[Problem]:
    return each_once({host.name: _differences(host, listings[host.name]) for host in hosts if host.name in listings})


def is_listed_for_several(name: str, listings: Listings) -> bool:
    return sum(isinstance(listing, Listing) and name in listing.names for listing in listings.values()) > 1


def _differences(host: Host, listing: Listing | Problem) -> Iterator[Problem]:
    if isinstance(listing, Problem):
        yield Problem(f"the inventory's jobs cannot be compared with the host's: {listing}", kind="unknown")
        return
    # A play may give the role another set than the inventory does.
    set_of = [(job.name, job.job.job_set) for job in host.guarded if job.job and job.kind is Kind.MANAGED]
    found = {name for name, job_set in set_of}.union(listing.out_of_sight)
    is_partly_unread = any(problem.kind == "unreadable" for problem in host.problems or ())
    for name in listing.names:
        if name in found:
            continue
        if is_partly_unread:
            yield Problem(f"job {name!r} is in the inventory, and in no table that could be read", kind="unknown")
        else:
            cause = f"job {name!r} is in the inventory, and not on the host"
            yield Problem(cause, "apply the role", kind=NOT_APPLIED, severity=ERROR)
    listed = set(listing.names)
    for name, job_set in set_of:
        if job_set == listing.job_set and name not in listed:
            cause = f"job {name!r} of job_set {job_set!r} is on the host, and not in the inventory"
            yield Problem(cause, "list it, or remove it with state: absent or cronlock_exclusive", kind="unlisted")
