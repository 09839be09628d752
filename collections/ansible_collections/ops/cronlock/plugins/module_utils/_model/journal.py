"""What a host remembers of a job's ticks, as one line of tab-separated `name=value` fields."""

from __future__ import annotations

from .record import TYPE_CHECKING, Record
from .text import parse_number, printable

if TYPE_CHECKING:
    from typing import Final, Literal

    from .job import Job

    Phase = Literal["running", "group", "retry", "background"]

# What the holder of a lock is doing.
RUNNING: Final = "running"
WAITING_FOR_GROUP: Final = "group"
WAITING_TO_RETRY: Final = "retry"
IN_BACKGROUND: Final = "background"  # The command has ended, and what it left behind has not.
PHASES: dict[str, Phase] = {phase: phase for phase in (RUNNING, WAITING_FOR_GROUP, WAITING_TO_RETRY, IN_BACKGROUND)}

FORMAT = "1"
MOST_TICKS = 200  # Cron repeats launches if the clock is set back by up to 3 hours.
MOST_LOSSES = 3


class OpenRun(Record):
    """A solo run that has begun and not ended. If its port is free all the same, it was lost."""

    started: float
    tick: int | None = None
    attempt: int = 1
    losses: int = 0  # How often its tick was lost before.
    phase: Phase = RUNNING

    def may_start_again(self, job: Job) -> bool:
        """If it was lost. One that waited for its group had not started."""
        return job.rerun_if_lost or (bool(job.catch_up) and self.phase == WAITING_FOR_GROUP)


class Journal(Record):
    since: float  # From this time on the job has had this schedule.
    schedule: str = ""  # Empty if it is not known, or the job is disabled.
    zone: str = ""
    is_gated: bool = False
    ticks: tuple[int, ...] = ()  # The last that this host has dealt with.
    forgotten: int = 0  # The newest that has had to make room there.
    run: OpenRun | None = None

    def is_about(self, job: Job) -> bool:
        """Whether it was begun for the job as that is scheduled now."""
        return (self.schedule, self.zone, self.is_gated) == (_schedule_of(job), job.own_zone, job.is_gated)

    def begun_anew(self, job: Job, now: float) -> Journal:
        return self.replace(since=now, schedule=_schedule_of(job), zone=job.own_zone, is_gated=job.is_gated)

    def with_tick(self, tick: int) -> Journal:
        ticks = (*self.without_tick(tick).ticks, tick)
        if len(ticks) <= MOST_TICKS:
            return self.replace(ticks=ticks)
        # A tick from a clock that was far ahead must not cast doubt on all the ticks before it.
        return self.replace(ticks=ticks[1:], forgotten=min(ticks[0], tick - 1))

    def vouches_for(self, tick: int) -> bool:
        """Whether that tick would be in `ticks` if this host had dealt with it."""
        return tick >= self.since and tick > self.forgotten

    def without_tick(self, tick: int) -> Journal:
        return self.replace(ticks=tuple(each for each in self.ticks if each != tick))

    def line(self) -> str:
        fields = {
            "format": FORMAT,
            "since": f"{self.since:.3f}",
            "schedule": printable(self.schedule),
            "zone": printable(self.zone),
            "gated": str(int(self.is_gated)),
            "ticks": ",".join(map(str, self.ticks)),
            "forgotten": str(self.forgotten),
        }
        if self.run:
            fields["started"] = f"{self.run.started:.3f}"
            fields["tick"] = str(self.run.tick or "")
            fields["attempt"] = str(self.run.attempt)
            fields["losses"] = str(self.run.losses)
            fields["phase"] = self.run.phase
        return "\t".join(f"{name}={value}" for name, value in fields.items()) + "\n"


def parse(text: str) -> Journal | None:
    """None if it is empty or damaged: half a journal proves nothing."""
    line, newline = text.partition("\n")[:2]
    fields = dict(field.split("=", 1) for field in line.split("\t") if "=" in field)
    since = parse_number(fields.get("since", ""), longest=14)
    ticks = [parse_number(tick) for tick in fields.get("ticks", "?").split(",") if tick]
    if not newline or fields.get("format") != FORMAT or since is None or None in ticks:
        return None
    return Journal(
        since=since,
        schedule=fields.get("schedule", ""),
        zone=fields.get("zone", ""),
        is_gated=fields.get("gated") == "1",
        ticks=tuple(int(tick) for tick in ticks if tick),
        forgotten=int(parse_number(fields.get("forgotten", "")) or 0),
        run=_open_run(fields),
    )


def _schedule_of(job: Job) -> str:
    return " ".join(job.schedule.split())  # A tab would not survive in the line.


def _open_run(fields: dict[str, str]) -> OpenRun | None:
    started = parse_number(fields.get("started", ""), longest=14)
    if started is None:
        return None
    return OpenRun(
        started=started,
        tick=int(parse_number(fields.get("tick", "")) or 0) or None,
        attempt=int(parse_number(fields.get("attempt", "")) or 1),
        losses=int(parse_number(fields.get("losses", "")) or 0),
        phase=PHASES.get(fields.get("phase", ""), RUNNING),
    )
