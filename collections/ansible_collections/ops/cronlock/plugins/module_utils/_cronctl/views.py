"""cronctl's pages, and its words for times, states and runs."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from .._model import history, ledger
from .._model.job import MAIL, Job
from .._model.ledger import Tick
from .._model.moments import in_zone
from .._model.options import YAML_OPTIONS
from .._model.pauses import describe_pauses
from .._model.problems import ERROR, Refusal, shown
from .._model.secrets import redacted
from .._model.status import JobStatus, State
from .._model.text import LATEST_TIME, duration, utc
from .._operations.pause import PauseResult
from .._operations.verify import Verification
from .._store import zones
from .screen import Cell, Screen, Style, headings

if TYPE_CHECKING:
    from .._model.ticks import Zone

# The other columns of the list say all that the reasons for these would.
_PLAIN_STATES = (State.OK, State.NEVER_RUN, State.FAILING)
_LONGEST_NAME_IN_LIST = 60

_SAME_RUN_WITHIN = 2  # Redis times a run by its own clock.

NOTHING = "-"
_STYLE_OF_STATE = {
    State.OK: Style.GREEN,
    State.RUNNING: Style.CYAN,
    State.WAITING: Style.CYAN,
    State.PAUSED: Style.YELLOW,
    State.UNKNOWN: Style.YELLOW,
}
_STYLE_OF_OUTCOME = {ledger.RAN: Style.GREEN, **{state.value: style for state, style in _STYLE_OF_STATE.items()}}


def show_list(screen: Screen, jobs: Sequence[JobStatus]) -> None:
    now = time.time()
    heading = headings("JOB", "USER", "STATE", "LAST RUN", "NEXT RUN", "DETAIL")
    screen.table([heading, *(_list_row(job, now) for job in jobs)])


def show_job(screen: Screen, job: JobStatus) -> None:
    now = time.time()
    state = state_cell(job.state)
    screen.line(name_of(job), Style.BOLD)
    screen.table(
        [
            [Cell("  State:"), Cell(f"{state.text}: {job.reason}", state.style)],
            *([Cell(f"  {label}:"), Cell(text)] for label, text in _facts_about(job, now)),
        ]
    )
    if job.runs:
        screen.line()
        heading = headings("ENDED", "RESULT", "TOOK", "HOST", "NOTE")
        screen.table([heading, *(_history_row(run, now) for run in reversed(job.runs[-history.SHOWN :]))])


def show_ticks(screen: Screen, ticks: Sequence[Tick], zone: Zone) -> None:
    screen.table([headings("TICK", "OUTCOME", "TOOK", "HOST", "DETAIL"), *(_tick_row(tick, zone) for tick in ticks)])


def _tick_row(tick: Tick, zone: Zone) -> list[Cell]:
    starts = [run for run in tick.runs if run.has_started]
    details = [tick.reason] if tick.reason else []
    if starts and (tick.outcome in ledger.FAILURES or starts[-1].attempts > 1):
        details.insert(0, result_of(starts[-1]))
    details += (f"earlier: {result_of(run)} on {run.host}" for run in reversed(starts[:-1]))
    is_trouble = tick.outcome in (*ledger.FAILURES, ledger.MISSED, ledger.BLOCKED)
    return [
        Cell(in_zone(tick.tick, zone)),
        Cell(tick.outcome, Style.RED if is_trouble else _STYLE_OF_OUTCOME.get(tick.outcome)),
        Cell(time_taken(starts[-1]) if starts else NOTHING),
        Cell(starts[-1].host if starts else NOTHING),
        Cell("; ".join(details)),
    ]


def show_paused(screen: Screen, outcome: PauseResult) -> None:
    now = time.time()
    rows = []
    for row, pauses in outcome.pauses.items():
        state = describe_pauses(pauses, now) if pauses else "not paused"
        if row.is_disabled:
            state = "disabled, and left so"
        rows.append([Cell(row.name), Cell(row.user), Cell(state)])
    screen.table(rows)


def show_resumed(screen: Screen, outcome: PauseResult) -> None:
    rows = []
    for row, pauses in outcome.pauses.items():
        if pauses:
            state = Cell("still paused", Style.YELLOW)
        elif row in outcome.catching_up:
            state = Cell(f"resumed, and will catch up its tick of {utc(outcome.catching_up[row])}", Style.GREEN)
        elif row.pauses or outcome.fleet.changed.get(row):
            state = Cell("resumed", Style.GREEN)
        else:
            state = Cell("was not paused")
        rows.append([Cell(row.name), Cell(row.user), state])
    screen.table(rows)


def show_verdict(screen: Screen, verdict: Verification) -> None:
    for problem in verdict.problems:
        style = Style.RED if problem.severity == ERROR else Style.YELLOW
        screen.table([[Cell(f"{problem.severity}:".ljust(8), style), Cell(problem.at_prompt)]])
    if not verdict.errors:
        screen.line(f"no errors in {verdict.guarded_jobs} guarded jobs", Style.GREEN)


def _list_row(job: JobStatus, now: float) -> list[Cell]:
    name = name_of(job)
    if len(name) > _LONGEST_NAME_IN_LIST:  # Else one job would push every line off the screen.
        name = f"{name[:_LONGEST_NAME_IN_LIST]}..."
    last_run = job.last_run
    return [
        Cell(name),
        Cell(job.user),
        state_cell(job.state),
        Cell(relative(last_run.ended, now) if last_run else NOTHING),
        Cell(relative(job.next_run, now)),
        Cell(_detail_of(job, last_run)),
    ]


def _detail_of(job: JobStatus, last_run: history.Run | None) -> str:
    if job.state not in _PLAIN_STATES:
        return job.reason
    if last_run is None:
        return ""
    return f"took {time_taken(last_run)}" if last_run.outcome == history.RAN else result_of(last_run)


def _facts_about(job: JobStatus, now: float) -> Iterator[tuple[str, str]]:
    yield "Command", job.command
    yield "User", job.user
    yield "Schedule", f"{job.schedule} ({job.timezone})"
    if job.job and job.job.after:
        yield "After", ", ".join(job.job.after)
    yield "Next run", moment(job.next_run, now) if job.next_run else NOTHING
    yield "Last success", moment(job.last_success, now) if job.last_success else NOTHING
    lock = f"{job.lock_kind}, {job.lock_name}"
    yield "Lock", f"{lock}, in Redis at {job.redis}" if job.redis else lock
    if job.holder:
        yield "Holder", str(job.holder)
    if job.skips:
        yield "Skipped", f"{job.skips} in a row"
    if job.job:
        yield "Settings", ", ".join(_settings_of(job.job)) or "the defaults"
    yield "Entry", f"{job.file} line {job.line}"


def _settings_of(job: Job) -> Iterator[str]:
    """Those that differ from the defaults, under their names in YAML."""
    plain = Job(guard=job.guard, port=job.port, key=job.key)
    for option in YAML_OPTIONS:
        value = getattr(job, option.name)
        if value != getattr(plain, option.name):
            yield f"{option.name}: {'true' if value is True else redacted(option.kind.to_flag(value))}"
    if job.ping:
        yield "ping: true"
    if job.job_set:
        yield f"job_set: {job.job_set}"


def _history_row(run: history.Run, now: float) -> list[Cell]:
    is_ordinary = run.outcome in (history.RAN, *history.GAVE_WAY)
    return [
        Cell(moment(run.ended, now)),
        Cell(result_of(run), None if is_ordinary else Style.RED),
        Cell(time_taken(run)),
        Cell(run.host),
        Cell(run.note),
    ]


def show_output(job: JobStatus, only_failure: bool, screen: Screen, remarks: Screen) -> None:
    kept = job.last_failure_output if only_failure else job.last_output
    noun = "failure" if only_failure else "run"
    latest = history.latest(list(job.runs), history.FAILURES if only_failure else history.STARTED_THE_JOB)
    if kept is None:
        raise Refusal(_why_none_is_kept(job, latest, noun))
    is_going = kept.outcome == history.RUNNING
    so_far = f"running on {kept.host} for {duration(time.time() - kept.started)}, and has printed this so far"
    remarks.line(f"{name_of(job)}: {so_far if is_going else _described(kept)}", Style.BOLD)
    if kept.is_output_cut:
        remarks.line("(Only the end is kept.)")
    if kept.output:
        screen.text(kept.output if kept.output.endswith("\n") else f"{kept.output}\n")
    else:
        remarks.line("(It printed nothing.)")
    holders_host = job.holder.host if job.holder and not only_failure else None
    if holders_host and holders_host != os.uname().nodename:
        remarks.line(f"It is running on {holders_host}: run this command there", Style.YELLOW)
    elif latest and _is_later(latest, kept):
        advice = _where_to_look(latest) or "its output was not kept"
        remarks.line(f"That is not its last {noun}, which {_described(latest)}: {advice}", Style.YELLOW)
    elif job.redis_error:
        remarks.line(f"Another host may have a later {noun}: {job.redis_error}", Style.YELLOW)


def _why_none_is_kept(job: JobStatus, latest: history.Run | None, noun: str) -> str:
    subject = f"job {shown(name_of(job))}"
    if job.job is None or job.job.output == MAIL:
        last = f" Its last {noun} {_described(latest)}." if latest else ""
        return f"{subject} keeps no output: set `output: keep` or `output: quiet` on it, and apply it again.{last}"
    absent = f"{subject} has no output of a {noun} on this host"
    if latest:
        advice = _where_to_look(latest) or "was that before it had the option `output`?"
        return f"{absent}. Its last {noun} {_described(latest)}: {advice}"
    return f"{absent}, and {job.reason}" if job.state is State.UNKNOWN else f"{absent}, and no {noun} is on record"


def _is_later(run: history.Run, kept: history.Run) -> bool:
    if run.host != kept.host:
        return run.ended > kept.ended
    return run.started > kept.ended + _SAME_RUN_WITHIN


def _described(run: history.Run) -> str:
    return f"{result_of(run)} on {run.host}, {relative(run.ended, time.time())}"


def _where_to_look(run: history.Run) -> str | None:
    return None if run.host == os.uname().nodename else f"run this command on {run.host}"


def relative(epoch: float | None, now: float) -> str:
    if epoch is None:
        return NOTHING
    return f"in {duration(epoch - now)}" if epoch > now else f"{duration(now - epoch)} ago"


def moment(epoch: float, now: float) -> str:
    """On the host's clock, and from now."""
    on_the_clock = time.strftime("%Y-%m-%d %H:%M:%S %Z", zones.on_hosts_clock(min(epoch, LATEST_TIME)))
    return f"{on_the_clock}, {relative(epoch, now)}"


def name_of(job: JobStatus) -> str:
    """Return the job's name. A hand-written line may have none, and then goes by its port or key."""
    return job.name or (job.job.lock.id if job.job else "")


def state_cell(state: State) -> Cell:
    return Cell(state.value, Style.RED if state.is_trouble else _STYLE_OF_STATE.get(state))


def result_of(run: history.Run) -> str:
    result = run.outcome.replace("_", " ")
    if run.outcome == history.FAILED:
        result += f" (exit {run.exit_code})"
    if run.attempts > 1:
        result += f" after {run.attempts} attempts"
    if run.count > 1:
        result += f", {run.count} times"
    return result


def time_taken(run: history.Run) -> str:
    if run.outcome not in history.STARTED_THE_JOB:
        return NOTHING
    seconds = max(run.ended - run.started, 0)
    return f"{seconds:.1f} s" if seconds < 10 else duration(seconds)
