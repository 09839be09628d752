"""Runs the fault campaign, as root. Exits 1 if the guards broke a promise."""

import argparse
import json
import math
import random
import sys
import tempfile
from collections import Counter
from dataclasses import asdict

from chaos import plan
from chaos.campaign import Campaign
from chaos.checker import KINDS, Checker
from chaos.releases import BREAKAGES
from chaos.stores import STORES

FAULTS = list(dict.fromkeys(kind for redis in STORES for kind in plan.possible_faults(redis)))
MOST_VIOLATIONS_SHOWN = 10


def names_from(known):
    def parse(text):
        if unknown := [name for name in text.split(",") if name not in known]:
            raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(known)}")
        return text.split(",")

    return {"type": parse, "default": [], "metavar": "A,B", "help": f"any of {', '.join(known)}"}


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--launches", type=int, default=1000, help="at least this many, over all kinds of Redis")
    parser.add_argument("--redis", choices=[*STORES, "both"], default="both")
    parser.add_argument("--tick", type=int, default=3, help="the seconds that stand for a minute, and for a lease")
    parser.add_argument("--faults", **names_from([*FAULTS, "none"]))
    parser.add_argument("--break-guard", **names_from(BREAKAGES))
    return parser.parse_args()


def replay_command(options):
    given = {name: ",".join(value) if isinstance(value, list) else value for name, value in vars(options).items()}
    flags = (f"--{name.replace('_', '-')} {value}" for name, value in given.items() if value != "")
    return f"PYTHONPATH=tests:collections python -m chaos {' '.join(flags)}"


def play(options, redis, wanted_launches):
    """Returns a column of the table, and whether all was well."""
    kinds = [kind for kind in plan.possible_faults(redis) if kind in (options.faults or plan.default_faults(redis))]
    campaign = Campaign(options.seed, redis, kinds, options.break_guard, options.tick)
    launches = campaign.play(wanted_launches)
    checker = Checker(launches, campaign.outages, options.tick)
    violations, recoveries = checker.violations(), [ticks for _, ticks in checker.recoveries()]
    for violation in violations[:MOST_VIOLATIONS_SHOWN]:
        print(f"{redis}: {violation.kind}: {violation.text}")
    if violations:
        with tempfile.NamedTemporaryFile("w", prefix="chaos-", suffix=".jsonl", delete=False) as file:
            file.writelines(json.dumps(asdict(record)) + "\n" for record in [*campaign.outages, *launches])
        print(f"{redis}: every outage and launch is in {file.name}", flush=True)
    counts = Counter(violation.kind for violation in violations)
    column = {
        "launches": len(launches),
        "launches of cronlock": sum(launch.is_fleet for launch in launches),
        "runs": sum(bool(launch.run) for launch in launches),
        **{f"fault {kind}": campaign.faults[kind] if kind in kinds else "-" for kind in FAULTS},
        **{f"violation {kind}": counts[kind] for kind in KINDS},
        "recoveries measured": len(recoveries),
        "slowest recovery, ticks": max(recoveries, default="-"),
    }
    return column, not violations


def main():
    options = parse_arguments()
    print(f"Seed {options.seed}. To replay: {replay_command(options)}", flush=True)
    stores = list(STORES) if options.redis == "both" else [options.redis]
    share = math.ceil(options.launches / len(stores))
    columns, verdicts = zip(*(play(options, redis, share) for redis in stores), strict=True)
    rows = {"": stores, **{label: [column[label] for column in columns] for label in columns[0]}}
    for label, cells in rows.items():
        if set(cells) != {"-"}:
            print(f"{label:32}" + "".join(f"{cell:>12}" for cell in cells))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
