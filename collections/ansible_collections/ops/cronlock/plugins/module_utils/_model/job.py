"""A guarded job. YAML, a crontab entry and a guard's command line are three ways to write one."""

from __future__ import annotations

from .record import TYPE_CHECKING, Record
from .schedule import DAY, has_month_ends
from .text import printable, quoted

if TYPE_CHECKING:
    from typing import Final, Literal, Union

    Guard = Literal["solo", "cronlock"]
    OutputMode = Literal["mail", "keep", "quiet"]
    Timeout = Union[float, Literal["auto"]]
    Variables = tuple[tuple[str, str], ...]

SOLO: Final = "solo"
CRONLOCK: Final = "cronlock"
GUARDS: Final = (SOLO, CRONLOCK)
AUTO: Final = "auto"
MAIL: Final = "mail"
KEEP: Final = "keep"
QUIET: Final = "quiet"
DEFAULT_ALERT_AFTER = 5
UNTIL_NEXT_TICK = 366 * DAY
# With these, a person asks one launch for more than cron does.
PER_LAUNCH = ("CRONLOCK_NOW", "CRONLOCK_MISSED")
PERIOD = "@"  # In CRONLOCK_MISSED, before the tick's mark: it may be of a schedule that this host never had.
# After the tick that CRONLOCK_MISSED names. With "=TIME", it runs again only if it has not started since then.
AGAIN = ",again"


class LockId(Record):
    """Names a lock: a port for solo, a key without its prefix for cronlock."""

    guard: Guard
    port: int = 0
    key: str = ""

    @property
    def id(self) -> str:
        return str(self.port) if self.guard == SOLO else self.key

    def __str__(self) -> str:
        return f"port {self.port}" if self.guard == SOLO else f"key {self.key!r}"


class Job(Record):
    guard: Guard
    name: str = ""
    schedule: str = ""
    zone: str = ""  # The zone that cron reads the schedule in, if it is not the host's.
    timezone: str = ""  # The zone that the job asks for, whatever cron's is.
    catch_up: float = 0
    after: tuple[str, ...] = ()  # The names of the jobs that it follows, its leaders.

    # What only a crontab knows. A guard is simply started as the user, and handed the command.
    user: str = ""
    program: str = ""  # The guard's path.
    command: str = ""
    job_env: Variables = ()
    settings: Variables = ()  # The CRONLOCK_* variables of an adopted line.

    port: int = 0
    key: str = ""
    pinned: bool = False  # The key was asked for, so other jobs may share it.
    lease: float = 0
    lock_group: str = ""
    group_port: int = 0  # solo's lock for that group.

    timeout: Timeout = 0
    sleep: float = 0
    chdir: str = ""
    lock_children: bool = False
    release_on_exit: bool = False
    retries: int = 0
    retry_delay: float = 30
    rerun_if_lost: bool = False

    alert_after: int | None = None
    metrics_dir: str = ""
    output: OutputMode = MAIL
    ping: bool = False  # Its URLs are secrets, and lie in a file of their own.
    secret_env: tuple[str, ...] = ()  # The names of the variables whose values do too.
    verbose: bool = False
    norecord: bool = False

    job_set: str = ""
    adopted: bool = False
    original_call: str = ""  # If an adopted line had a guard of its own: the line up to the end of its flags.

    @property
    def lock(self) -> LockId:
        if self.guard == SOLO:
            return LockId(guard=SOLO, port=self.port)
        return LockId(guard=CRONLOCK, key=self.key)

    @property
    def label(self) -> str:
        """How its guard's messages begin."""
        if self.name:
            return f"{self.guard}: job '{printable(self.name)}'"
        return f"{self.guard}: the job on {printable(self.lock.id)}"

    @property
    def how_to_run_by_hand(self) -> str:
        if not self.is_entry:
            return "To run it by hand, set CRONLOCK_NOW=yes"
        return f"To run it by hand, use `cronctl run {quoted(self.name)}`"

    def how_to_run_in_doubt(self, tick: int) -> str:
        way = f"`cronctl run {quoted(self.name)} --tick {tick} --again`" if self.is_entry else "--missed"
        return f"Only if you find that its work was not done, run it with {way}"

    @property
    def is_hand_written(self) -> bool:
        """Whether a person wrote its guard's call, adopted since or not. It then keeps the original's habits."""
        return not self.name or bool(self.original_call)

    @property
    def is_gated(self) -> bool:
        """Whether cron launches its guard more often than it is due, and the guard decides."""
        return bool(self.timezone or self.catch_up or self.after) or has_month_ends(self.schedule)

    @property
    def late_window(self) -> float:
        """How long after its time a tick may start. The next tick always ends that."""
        return self.catch_up or (UNTIL_NEXT_TICK if self.after else 0)

    @property
    def is_launched_each_minute(self) -> bool:
        """Whether it is to start within a minute of a leader's success, or of the end of a lost run's lock."""
        return bool(self.after) or self.rerun_if_lost

    @property
    def claims_ticks(self) -> bool:
        return self.guard == CRONLOCK or self.is_gated

    @property
    def is_entry(self) -> bool:
        """Whether a module wrote its line, and so has begun its journal."""
        return bool(self.job_set or self.adopted)

    @property
    def is_managed(self) -> bool:
        return bool(self.job_set) and not self.adopted

    @property
    def has_one_run_a_period(self) -> bool:
        """Lines that a person wrote may have two schedules under one name on purpose."""
        return self.is_managed and self.claims_ticks

    @property
    def ledger_name(self) -> str:
        """Which of its key's ledgers is its own. Hosts may each have their own name for a line that is not managed."""
        return printable(self.name) if self.is_managed else ""

    @property
    def tells_of_missed_ticks(self) -> bool:
        return bool(self.late_window or self.ping)

    @property
    def follows_ticks(self) -> bool:
        """Whether its guard reads the schedule, and so must know its zone."""
        return self.claims_ticks or self.timeout == AUTO or bool(self.retries or self.lock_group)

    @property
    def own_zone(self) -> str:
        """The zone of its schedule. Empty for the host's."""
        return self.timezone or self.zone

    @property
    def skips_until_stuck(self) -> int:
        """0 if it is never reported as stuck."""
        if self.alert_after is not None:
            return self.alert_after
        return DEFAULT_ALERT_AFTER if self.name else 0

    @property
    def is_stuck_behind_leftovers(self) -> bool:
        """Whether one skip is enough, if a process that a run left behind causes it. Some jobs ask for just that."""
        return bool(self.skips_until_stuck) and not (self.lock_children or self.is_hand_written)

    @property
    def cure_for_leftovers(self) -> str:
        way = "restore the line and adopt it again" if self.adopted else "set release_on_exit: true"
        stop = f", and then end this run with `cronctl stop {quoted(self.name)}`" if self.name else ""
        return (
            "its command has ended, and what that left in the background keeps the lock. If that is meant to run on, "
            f"{way}{stop}"
        )
