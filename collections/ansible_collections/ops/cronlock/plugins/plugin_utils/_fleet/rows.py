"""One row for each job, however many hosts have it. The page and the terminal both list these."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils._core.history import RAN_ELSEWHERE, Run
from ...module_utils._core.status import JobStatus, State
from .fleet_jobs import fleet_jobs_among, hosts_of
from .hosts import Host
from .wording import counted

_MOST_RUNS = 10
_MOST_HOSTS_NAMED = 2


@dataclass(frozen=True)
class JobRow:
    label: str
    lines: Sequence[JobStatus]  # Worst first.

    @property
    def worst(self) -> JobStatus:
        return self.lines[0]

    @property
    def state(self) -> State:
        return self.worst.state

    @property
    def hosts(self) -> list[str]:
        return hosts_of(self.lines)

    @property
    def hosts_in_state(self) -> list[str]:
        return hosts_of(line for line in self.lines if line.state is self.state)

    @property
    def where_in_state(self) -> str:
        """As in "on 7 of 50", and empty if on all. Every host reports a fleet job's run, so that names its holder."""
        worst = self.worst
        if worst.is_fleet_job and worst.is_enabled and worst.holder and worst.holder.host:
            return f"on {worst.holder.host}"
        in_state = self.hosts_in_state
        if len(in_state) == len(self.hosts):
            return ""
        return f"on {len(in_state)} of {len(self.hosts)}"

    @property
    def where(self) -> str:
        hosts = sorted(self.hosts)
        takes_turns = all(line.is_fleet_job for line in self.lines)
        if len(hosts) <= _MOST_HOSTS_NAMED:
            return (" or " if takes_turns else " and ").join(hosts)
        return f"{'one' if takes_turns else 'each'} of {counted(len(hosts), 'host')}"

    @property
    def locks(self) -> list[str]:
        return sorted({line.lock_kind for line in self.lines})

    @property
    def guarded(self) -> list[JobStatus]:
        return [line for line in self.lines if line.job]

    @property
    def runs(self) -> list[Run]:
        """Oldest first. A fleet job has one history; any other has one on each host, and this is the worst host's."""
        with_runs = [line for line in self.guarded if line.runs]
        if not with_runs:
            return []
        if with_runs[0].is_fleet_job:
            return recent_runs([line for line in with_runs if line.is_fleet_job])
        return recent_runs(with_runs[:1])

    @property
    def next_run(self) -> float | None:
        return min((line.next_run for line in self.lines if line.next_run), default=None)

    @property
    def last_failure_output(self) -> Run | None:
        """The latest, but that of a host which is still failing goes before that of one which has recovered."""
        kept = [(line.state.is_trouble, line.last_failure_output) for line in self.guarded if line.last_failure_output]
        return max(kept, key=lambda found: (found[0], found[1].ended))[1] if kept else None


def recent_runs(lines: Sequence[JobStatus]) -> list[Run]:
    """Oldest first. Hosts are asked at different moments, so each may know of a run that another does not."""
    runs = {(run.started, run.host, run.outcome): run for line in lines for run in line.runs}
    launches = [run for run in runs.values() if run.outcome != RAN_ELSEWHERE]
    return sorted(launches, key=lambda run: run.started)[-_MOST_RUNS:]


def rows_of(hosts: Sequence[Host]) -> list[JobRow]:
    """Worst first. A line that runs a fleet job outside its lock is in that job's row."""
    lines = [line for host in hosts for line in host.jobs]
    rows = []
    placed: set[JobStatus] = set()
    for job in fleet_jobs_among(lines):
        own_lines = [line for line in (*job.copies, *job.outside_lock) if line not in placed]
        placed.update(own_lines)
        rows.append(_row(job.label, own_lines))

    alike: dict[tuple[str, str], list[JobStatus]] = defaultdict(list)
    for line in lines:
        if line not in placed:
            alike[line.label, line.user].append(line)
    rows += [_row(label, own_lines) for (label, user), own_lines in alike.items()]
    return sorted(rows, key=lambda row: (row.state.rank, -len(row.hosts_in_state), row.label))


def count_states(rows: Sequence[JobRow]) -> Counter[State]:
    return Counter(row.state for row in rows)


def _row(label: str, lines: Sequence[JobStatus]) -> JobRow:
    return JobRow(label, sorted(lines, key=lambda line: line.state.rank))
