"""Runs the models of the lease for as many launches as asked. Exits 1 if the scripts broke a promise."""

import argparse
import time
from collections import Counter

from lab.redis_servers import RedisServer
from lease.catch_up_model import CatchingUpFleet
from lease.changes_model import ChangingFleet
from lease.following_model import FollowedFleet
from lease.model import Fleet
from lease.walks import BrokenPromise, explore

MODELS = [Fleet, CatchingUpFleet, ChangingFleet, FollowedFleet]
LAUNCHES_BETWEEN_REPORTS = 10_000


def main() -> None:
    parser = argparse.ArgumentParser(prog="lease", description=__doc__)
    parser.add_argument("--launches", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    tally = Counter()
    began = time.monotonic()
    with RedisServer("--appendonly", "no") as server:  # The scripts are told what the model wants.
        while tally["launches"] < options.launches:
            goal = min(tally["launches"] + LAUNCHES_BETWEEN_REPORTS, options.launches)
            try:
                explore(MODELS, server.client, options.seed, goal, tally)
            except BrokenPromise as broken:
                broken.shorten(server.client)
                raise SystemExit(f"seed {options.seed}, after {tally['launches']} launches: {broken}") from None
            seconds = time.monotonic() - began
            print(
                f"seed {options.seed}: {tally['launches']} launches in {seconds:.0f} s, no promise broken", flush=True
            )
    print(", ".join(f"{count} {name}" for name, count in tally.most_common()))


main()
