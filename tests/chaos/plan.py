"""Turns a seed into episodes: which faults come together, to which jobs, when and for how long."""

import random
from collections import namedtuple

PROCESS_FAULTS = (
    *("kill_guard", "kill_watchdog", "kill_guard_and_watchdog", "kill_job", "kill_by_name"),
    *("freeze_guard", "freeze_watchdog", "freeze_job"),
)
HOST_FAULTS = ("lose_host", "partition", "clock_step", "late_start", "full_disk", "upgrade")
# Ordinary work. An edit reaches some of the hosts, and the others only with a later one.
EDITS = ("edit_schedule", "edit_zone", "edit_hosts_zone", "edit_name", "edit_user", "edit_port", "finish_rollout")
CHANGES = (*EDITS, "reboot", "new_host", "cloned_host")
CONTROLS = ("backfill", "run_again", "fleet_pause")
REDIS_SILENCES = ("redis_freeze", "redis_partition")
OF_A_LONE_SERVER = ("redis_idle_flush", "redis_clock_back", "redis_clock_ahead", *REDIS_SILENCES)
OF_REPLICAS = ("redis_restart", "redis_failover", "redis_split", "redis_idle_flush", *REDIS_SILENCES)
REDIS_FAULTS = {
    "standalone": (
        *("redis_restart", "redis_down", "redis_empty_restart", "redis_slow_load", "redis_full_disk"),
        *OF_A_LONE_SERVER,
    ),
    "snapshots": ("redis_snapshot_restart", "redis_slow_snapshot_load", "redis_failing_snapshots", *OF_A_LONE_SERVER),
    "sentinel": OF_REPLICAS,
    "cluster": (*OF_REPLICAS, "redis_handover"),
}
# These break the documented assumptions, and come only when named. They show that the assumptions are needed.
BEYOND_THE_ASSUMPTIONS = {
    "standalone": ("redis_flush", "redis_clock_leap"),
    "snapshots": ("redis_flush", "redis_clock_leap"),
    "sentinel": ("redis_flush", "redis_forced_failover"),
    "cluster": ("redis_flush",),
}
# Redis may lose a lease, or a part of one, only while its holder is able to take it back.
LOSING_LEASES = ("redis_empty_restart", "redis_snapshot_restart", "redis_slow_snapshot_load", "redis_clock_ahead")
SPARING_THE_HOLDER = (
    "kill_job",
    "freeze_job",
    "clock_step",
    "late_start",
    "full_disk",
    "upgrade",
    *EDITS[:4],
    *CONTROLS,
)

Fault = namedtuple("Fault", "kind after_ticks for_ticks seed")
# The faults come to the first of the jobs that is in the middle of a long run.
Strike = namedtuple("Strike", "jobs faults")


def default_faults(redis):
    return (*PROCESS_FAULTS, *HOST_FAULTS, *CHANGES, *CONTROLS, *REDIS_FAULTS[redis])


def possible_faults(redis):
    return (*default_faults(redis), *BEYOND_THE_ASSUMPTIONS[redis])


def episodes(seed, kinds, jobs):
    """Endless lists of strikes. The faults are dealt like cards, so that a short campaign sees many kinds."""
    dice = random.Random(seed)
    of_redis = [kind for kind in kinds if kind.startswith("redis_")]
    others = [kind for kind in kinds if kind not in of_redis]
    redis_deck, deck = [], []
    while True:
        has_redis_fault = of_redis and (not others or dice.random() < 0.4)
        hand = _deal(redis_deck, of_redis, 1, dice) if has_redis_fault else []
        if hand and hand[0] in LOSING_LEASES:
            hand += [kind for kind in others if kind in SPARING_THE_HOLDER and dice.random() < 0.3]
        else:
            hand += _deal(deck, others, dice.choice((0 if hand else 1, 3, 5, 7)), dice)
        strikes = []
        while hand:
            size = dice.choice((1, 2, 3))
            strikes.append(_strike(hand[:size], jobs, dice))
            del hand[:size]
        yield strikes


def _deal(deck, kinds, most, dice):
    """No kind comes twice in a hand."""
    if not deck:
        deck += dice.sample(kinds, len(kinds))
    return [deck.pop() for _ in range(min(most, len(deck)))]


def _strike(kinds, jobs, dice):
    jobs = [job for job in jobs if "kill_guard_and_watchdog" not in kinds or "leaves_group" not in job.traits]
    faults = [Fault(kind, dice.uniform(0, 0.5), dice.uniform(0.3, 2.5), dice.random()) for kind in kinds]
    return Strike(dice.sample(jobs, len(jobs)), faults)
