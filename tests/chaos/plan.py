"""Turns a seed into episodes: which faults come together, to which jobs, when and for how long."""

import random
from collections import namedtuple

from chaos.workers import JOBS

PROCESS_FAULTS = (
    *("kill_guard", "kill_watchdog", "kill_guard_and_watchdog", "kill_job", "kill_by_name"),
    *("freeze_guard", "freeze_watchdog", "freeze_job"),
)
HOST_FAULTS = ("lose_host", "partition", "clock_step", "late_start", "full_disk", "upgrade")
REDIS_FAULTS = {
    "standalone": ("redis_restart", "redis_empty_restart", "redis_freeze", "redis_partition"),
    "sentinel": ("redis_restart", "redis_failover", "redis_freeze", "redis_partition"),
}
# These break the documented assumptions, and come only when named. They show that the assumptions are needed.
BEYOND_THE_ASSUMPTIONS = {"standalone": ("redis_flush",), "sentinel": ("redis_flush", "redis_forced_failover")}
# Redis may lose a lease only while its holder is able to take it back.
SPARING_THE_HOLDER = ("kill_job", "freeze_job", "clock_step", "late_start", "full_disk", "upgrade")

Fault = namedtuple("Fault", "kind after_ticks for_ticks seed")
# The faults come to the first of the jobs that is in the middle of a long run.
Strike = namedtuple("Strike", "jobs faults")


def default_faults(redis):
    return (*PROCESS_FAULTS, *HOST_FAULTS, *REDIS_FAULTS[redis])


def possible_faults(redis):
    return (*default_faults(redis), *BEYOND_THE_ASSUMPTIONS[redis])


def episodes(seed, kinds):
    """Endless lists of strikes. The faults are dealt like cards, so that a short campaign sees many kinds."""
    dice = random.Random(seed)
    of_redis = [kind for kind in kinds if kind.startswith("redis_")]
    others = [kind for kind in kinds if kind not in of_redis]
    redis_deck, deck = [], []
    while True:
        has_redis_fault = of_redis and (not others or dice.random() < 0.4)
        hand = _deal(redis_deck, of_redis, 1, dice) if has_redis_fault else []
        if hand == ["redis_empty_restart"]:
            hand += [kind for kind in others if kind in SPARING_THE_HOLDER and dice.random() < 0.3]
        else:
            hand += _deal(deck, others, dice.choice((0 if hand else 1, 3, 5, 7)), dice)
        strikes = []
        while hand:
            size = dice.choice((1, 2, 3))
            strikes.append(_strike(hand[:size], dice))
            del hand[:size]
        yield strikes


def _deal(deck, kinds, most, dice):
    """No kind comes twice in a hand."""
    if not deck:
        deck += dice.sample(kinds, len(kinds))
    return [deck.pop() for _ in range(min(most, len(deck)))]


def _strike(kinds, dice):
    jobs = [job for job in JOBS if "kill_guard_and_watchdog" not in kinds or "leaves_group" not in job.traits]
    faults = [Fault(kind, dice.uniform(0, 0.5), dice.uniform(0.3, 2.5), dice.random()) for kind in kinds]
    return Strike(dice.sample(jobs, len(jobs)), faults)
