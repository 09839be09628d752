"""Turns lines into the options of managed jobs. A job is kept only if a rehearsed rollout keeps its line's meaning."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..._crontab.adopted import original
from ..._crontab.dialect import CRONIE
from ..._crontab.entry import render
from ..._crontab.faults import Fault, faults_of, meaning_of, why_dropped
from ..._crontab.table import CRON_D, SYSTEM_TABLE, Change, Row, Table, rows_in
from ..._crontab.variables import MAIL_VARIABLES, may_be_secret, variables_of_job
from ..._model.job import CRONLOCK, SOLO, Job, LockId
from ..._model.problems import Problem, Refusal, shown
from ..._model.schedule import REBOOT
from ..._model.secrets import redacted
from ..apply.changes import check_fits, plan_changes
from ..apply.listing import Options
from ..apply.locks import IDLE_NETWORK
from ..apply.matching import Matcher
from ..apply.request import HostFacts, Request, read_request
from .adoptable import check_harms
from .adoption import Skipped
from .harms import ScriptReader
from .naming import LONGEST_DETAIL, Naming, naming_of

# A guard starts the program of that name, where a shell would do its own thing.
_SHELL_WORDS = re.compile(r"echo|printf|test|\[|time|kill|pwd|cd|exec|eval|exit|source|\.|[A-Za-z_]\w*=.*")
_MAY_CHANGE = {"name", "job_set", "adopted", "program", "command", "schedule", "port"}
_TAKEN_FROM_THE_TABLE = {"job_env", "chdir", "timezone", "zone"}
_MAY_CHANGE_IF_HAND_WRITTEN = {"original_call", "settings", "lease", "lock_children", "release_on_exit"}


@dataclass(frozen=True)
class Exported:
    row: Row  # As it is now.
    guarded: Job  # As adoption has it, or would have.
    options: Options  # With a name only if a marker gives it one: the others depend on the whole fleet.
    naming: Naming
    table_variables: Mapping[str, str | None]  # Those that a new host's table needs too. None for a secret.


@dataclass
class Export:
    jobs: list[Exported] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


@dataclass(frozen=True)
class ExportFacts:
    """What an export needs to know of the host, besides its tables."""

    host: HostFacts
    known_users: Collection[str]
    scripts: ScriptReader


def export_lines(tables: Sequence[Table], adoption: Sequence[Change], facts: ExportFacts) -> Export:
    """The lines that are adopted, or that would be by those changes."""
    result = Export()
    once_adopted = dict(adoption)
    guarded_tables = [once_adopted.get(table, table) for table in tables]
    lines = {(row.table.path, row.index): row for row in rows_in(tables)}
    live = [row for row in rows_in(guarded_tables) if row.is_enabled or row.is_paused]
    sharing: dict[LockId, list[Row]] = defaultdict(list)
    for row in live:
        for lock in row.locks:
            sharing[lock].append(row)
    markers = Counter(row.marker for row in live)
    faults = {table: list(faults_of(table, facts.known_users)) for table in tables}
    for guarded in live:
        if guarded.managed_job is None or not guarded.is_adopted:
            continue
        row = lines[guarded.table.path, guarded.index]
        try:
            _check_cron_runs_it(row, faults[row.table])
            _check_can_be_a_job(guarded)
            _check_alone(guarded, sharing[guarded.managed_job.lock], markers[guarded.marker])
            result.jobs.append(_job_that_fits(row, guarded.managed_job, facts))
        except Refusal as reason:
            result.skipped.append(Skipped(row, str(reason)))

    # What one job takes over depends on the others, so the jobs that remain are rehearsed anew.
    while True:
        failures = _rehearse(result.jobs, tables, facts.host)
        if not failures:
            break
        result.skipped += (Skipped(row, failure.message) for row, failure in failures.items())
        result.jobs = [job for job in result.jobs if job.row not in failures]
    return result


def naming_for(row: Row) -> Naming:
    file = "" if row.table.owner else row.table.path
    return naming_of(redacted(original(row).bare_command), file, row.user)


def _check_cron_runs_it(row: Row, faults: list[Fault]) -> None:
    """Much may have changed since a line was adopted. A job for a user who has gone would stop the rollout."""
    for fault in faults:
        if fault.line_index == row.index:
            raise Refusal(fault.message)
    dropped = why_dropped(row.table, faults)
    if dropped:
        raise Refusal(f"cron does not run it: {dropped}")


def _check_alone(row: Row, on_its_lock: Sequence[Row], namesakes: int) -> None:
    for other in on_its_lock:
        if other is not row:
            raise Refusal(
                f"it shares a lock with {other.where}, and each job has its own: leave both to adoption, or write "
                "them as two jobs of one lock_group"
            )
    if row.marker and namesakes > 1:
        raise Refusal(f"another line of this host is also named {shown(row.marker)}: rename one of them")


def _check_can_be_a_job(row: Row) -> None:
    if row.table.path == SYSTEM_TABLE:
        raise Refusal(f"a job cannot live in {SYSTEM_TABLE}: leave it adopted, or move the line to a file in {CRON_D}")
    if row.standard_input:
        raise Refusal("it has input after a bare %, which a job cannot have: pipe that in, or leave it to adoption")
    if row.launch_times.startswith("-"):
        raise Refusal("a job cannot keep the - that hides it from cronie's log: remove that, or leave it to adoption")
    if row.delay.before:
        raise Refusal("as a job, its sleep would hold the lock: leave it to adoption, or remove the sleep")


def _job_that_fits(row: Row, guarded: Job, facts: ExportFacts) -> Exported:
    """Variables that would make the line too long stay in the table. What needs no other line is checked here, as
    each refusal in a rehearsal costs several more rehearsals."""
    job = _exported(row, guarded, facts.host, has_room_for_variables=True)
    if row.table.dialect.excess(_entry_of(job, facts.host)):
        job = _exported(row, guarded, facts.host, has_room_for_variables=False)
    entry = _entry_of(job, facts.host)
    check_fits(entry, row.table.dialect)
    check_harms(replace(row, written=entry), facts.scripts)
    return job


def _exported(row: Row, guarded: Job, host: HostFacts, has_room_for_variables: bool) -> Exported:
    options: Options = {"name": row.marker} if row.marker else {}
    options["schedule"] = row.launch_times
    if row.user != "root" or not row.table.owner or not host.is_root:
        options["user"] = row.user
    if not row.table.owner:
        folder, name = os.path.split(row.table.path)
        options["cron_file"] = name if folder == CRON_D else row.table.path
    options["job"] = _command(row, guarded)
    options.update(_options_of_guard(guarded))
    if row.is_adopted and not row.marker:
        options["replaces"] = row.name
    if row.table.dialect.is_a(CRONIE) and row.environment.get("CRON_TZ") and row.schedule != REBOOT:
        options["timezone"] = row.environment["CRON_TZ"]

    variables = variables_of_job(row)
    known = {name: value for name, value in variables.items() if not may_be_secret(name, value)}
    own = known if has_room_for_variables else {}
    needed = {name: known.get(name) for name in variables if name not in own}
    if "HOME" in own:
        options["chdir"] = own["HOME"]  # Cron starts a job there.
    if own:
        options["job_env"] = dict(sorted(own.items()))
    if needed:
        options["needs_env"] = sorted(needed)
    mail = {name: value for name, value in row.environment.items() if name in MAIL_VARIABLES}
    for value in (*options.values(), *known.values(), *mail.values()):
        _check_may_be_written(str(value))
    _check_lock_needs_no_table(row, guarded)
    return Exported(row, guarded, options, naming_for(row), {**mail, **needed})


def _check_lock_needs_no_table(row: Row, guarded: Job) -> None:
    of_table = row.environment if guarded.guard == CRONLOCK else {}
    for name in (*dict(guarded.settings), *of_table):
        if name.startswith("CRONLOCK_") and name != "CRONLOCK_KEY":
            raise Refusal(f"a job cannot keep the {name} of its lock: move that to /etc/cronlock.conf")


def _check_may_be_written(text: str) -> None:
    if redacted(text) != text:
        raise Refusal(
            "it seems to hold a secret, which must not reach the YAML: have the job read that from a file. For a "
            "monitor's URL, write the job by hand, with ping"
        )
    if re.search("[\ud800-\udfff]", text):
        raise Refusal("it is not UTF-8, which YAML must be: retype it, or leave it to adoption")


def _command(row: Row, guarded: Job) -> str:
    line = original(row)
    if guarded.original_call and _needs_no_stand_in(line):
        return _trimmed(line.bare_command)
    return _trimmed(guarded.command)


def _trimmed(command: str) -> str:
    trimmed = command.strip(" \t")
    return command.lstrip(" \t") if trimmed.endswith("\\") else trimmed


def _needs_no_stand_in(line: Row) -> bool:
    """Whether the line's shell would start the command just as its hand-written guard does."""
    call = line.calls[0]
    first = call.job[0]
    if line.received[call.start : call.program.start].split() != [word.raw for word in call.assignments]:
        return False
    if call.guard == SOLO and len(call.job) == 1 and first.raw != first.value:  # solo hands that to /bin/sh.
        is_whole_line = not line.received[: call.start].strip() and line.received[first.start :].strip() == first.raw
        return is_whole_line and first.is_literal() and line.environment.get("SHELL", "/bin/sh") == "/bin/sh"
    return first.raw == first.value and not _SHELL_WORDS.fullmatch(first.value)


def _options_of_guard(job: Job) -> Options:
    options: Options = {}
    if job.guard == CRONLOCK:
        options.update(guard=CRONLOCK, key=job.key)
    # The original solo's lock passes to whatever the job leaves running, and the original cronlock's does not.
    if job.original_call and job.guard == SOLO:
        options.update(port=job.port, lock_children=True)
    elif job.original_call or job.release_on_exit:
        options["release_on_exit"] = True
    if job.timeout:
        options["timeout"] = int(job.timeout) if isinstance(job.timeout, float) else job.timeout
    if job.alert_after is not None:
        options["alert_after"] = job.alert_after
    if job.metrics_dir:
        options["metrics_dir"] = job.metrics_dir
    return options


def _entry_of(job: Exported, host: HostFacts) -> str:
    try:
        request = _request([job], host)
    except Refusal as refusal:
        raise Refusal(_without_name(refusal, job)) from refusal
    [entry] = [wanted.job.replace(port=job.guarded.port) for wanted in request.wanted if wanted.job]
    return render(entry)


def _request(jobs: Sequence[Exported], host: HostFacts) -> Request:
    listed = [{"guard": SOLO, "name": _longest_name(job, number), **job.options} for number, job in enumerate(jobs)]
    return read_request({"jobs": listed}, listed, host)


def _without_name(refusal: Refusal, job: Exported) -> str:
    return str(refusal).replace(f"job {shown(job.row.marker or _longest_name(job, 0))}: ", "", 1)


def _rehearse(jobs: Sequence[Exported], tables: Sequence[Table], host: HostFacts) -> dict[Row, Problem]:
    """Lines that a rollout would not keep as they are. There may be more once those are left out."""
    try:
        return _failures(jobs, _request(jobs, host), tables)
    except Refusal as refusal:
        if len(jobs) == 1:
            return {jobs[0].row: Problem(_without_name(refusal, jobs[0]))}
        # A refusal is for the whole list, and halving finds its cause. If neither half has one, it is their sum.
        middle = len(jobs) // 2
        failures = {**_rehearse(jobs[:middle], tables, host), **_rehearse(jobs[middle:], tables, host)}
        return failures or {job.row: Problem(str(refusal)) for job in jobs}


def _failures(jobs: Sequence[Exported], request: Request, tables: Sequence[Table]) -> dict[Row, Problem]:
    matcher = Matcher(tables, request)
    verdicts = [_why_not_in_its_place(job.row, matcher.match(wanted).rows) for job, wanted in zip(jobs, request.wanted)]
    if not any(verdicts):
        plan = plan_changes(request, tables, IDLE_NETWORK)
        verdicts = [_difference(job, after) for job, after in zip(jobs, plan.rows)]
    return {job.row: failure for job, failure in zip(jobs, verdicts) if failure}


def _longest_name(job: Exported, number: int) -> str:
    """With room for a detail and a number, as the name counts towards the length of the line."""
    return f"{job.naming.stem}-{'x' * LONGEST_DETAIL}-{number:05}"


def _why_not_in_its_place(row: Row, taken: Sequence[Row]) -> Problem | None:
    for other in taken:
        if other is not row:
            return Problem(f"its job would take the place of {other.where} too", "remove one, or adopt both first")
    if not taken:
        return Problem("a job could not tell that this line is its own, and would run beside it", "adopt it first")
    return None


def _difference(job: Exported, after: Row) -> Problem | None:
    before = job.row
    if after.command != job.options["job"] or after.standard_input:
        return Problem("its shell would get another command from a job", "move the command into a script")
    if after.environment != before.environment or meaning_of(after.schedule) != meaning_of(before.schedule):
        return Problem("as a job it would have other variables or times", "leave it to adoption")
    if before.locks and after.locks[0] != before.locks[0]:
        return Problem(f"as a job it would lose {before.locks[0]}", "leave it to adoption")
    may_change = _MAY_CHANGE | _MAY_CHANGE_IF_HAND_WRITTEN if job.guarded.original_call else _MAY_CHANGE
    for name, value in job.guarded.as_dict().items():
        if name not in may_change | _TAKEN_FROM_THE_TABLE and getattr(after.managed_job, name) != value:
            return Problem(f"a job cannot keep its guard's {name}", "remove that, or leave it to adoption")
    return None
