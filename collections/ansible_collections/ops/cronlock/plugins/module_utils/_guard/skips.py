"""Records a launch that was due and did not run, and speaks up if that is more than an ordinary skip."""

from __future__ import annotations

from .._core import history
from .._core.record import TYPE_CHECKING
from .._core.text import printable, utc
from .base import on_terminal, say
from .due import CRON

if TYPE_CHECKING:
    from .context import Context
    from .locks.interface import Denied

UNCOUNTED_ALERT_AGE = 3600


def skip(context: Context, denied: Denied) -> int:
    """The guard's exit code."""
    exit_code = context.setup.exit_code_for(denied)
    repeated = _earlier_launch_for_this_tick(context) if denied.is_tick_claimed else None
    context.reporters.report(denied.outcome, exit_code, denied.skips, note=denied.reason() if denied.is_noted else "")
    alarm = _alarm(context, denied)
    context.setup.explain(denied, was_reported=bool(alarm or repeated))
    if alarm:
        say(f"{context.job.label} {alarm}")
    if alarm and denied.outcome == history.SKIPPED:  # Any other outcome has told the monitor already.
        context.reporters.alarm(alarm)
    if repeated:
        _warn_of_disagreement(context, repeated)
    return exit_code


def _alarm(context: Context, denied: Denied) -> str | None:
    if denied.outcome == history.MISSED:
        return f"did not run: {denied.reason()}"
    limit = context.job.skips_until_stuck
    if denied.outcome != history.SKIPPED or denied.holder is None or not limit:
        return None
    if denied.is_first_behind_leftover is not None:
        return f"is stuck. It is held by {denied.holder()}" if denied.is_first_behind_leftover else None
    skips = context.reporters.history.skips_in_a_row() if denied.skips is None else denied.skips
    if skips == limit and denied.is_first_to_count:
        return f"is stuck: {skips} runs in a row were skipped. It is held by {denied.holder()}"
    if skips is None and denied.holder_age > UNCOUNTED_ALERT_AGE:
        return f"looks stuck, and its skips cannot be counted. It is held by {denied.holder()}"
    return None


def _earlier_launch_for_this_tick(context: Context) -> history.Launch | None:
    if context.timing is None or context.job.is_gated:  # Cron launches a gated job many times for each tick.
        return None
    if on_terminal() or context.due.caller != CRON:
        return None
    launches = (run.launch for run in context.reporters.history.read() if run.launch)
    return next(filter(context.timing.repeats, launches), None)


def _warn_of_disagreement(context: Context, earlier: history.Launch) -> None:
    zone = printable(context.job.zone) or "the host's zone"
    context.reporters.warn(
        f"did not run: this host already launched it at {utc(earlier.at)} for the same tick, {utc(earlier.tick)}. "
        f"If cron started both, runs are being lost: check that cron reads the schedule in {zone} (its daemon may "
        "have its own TZ), and that no RANDOM_DELAY is longer than the gap between runs. "
        f"{context.job.how_to_run_by_hand}"
    )
