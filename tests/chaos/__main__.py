"""Runs the fault campaign, as root. Exits 1 if the guards broke a promise."""

import argparse
import json
import math
import random
import sys
import tempfile
import time
from collections import Counter
from dataclasses import asdict

from chaos import plan
from chaos.campaign import Campaign
from chaos.checker import EXCUSES, KINDS, judge
from chaos.jobs import FAMILIES
from chaos.releases import BREAKAGES
from chaos.stores import STORES

FAULTS = list(dict.fromkeys(kind for redis in STORES for kind in plan.possible_faults(redis)))
MOST_VIOLATIONS_SHOWN = 10
NOT_RUN = ("missed_tick", "lost_tick")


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
    parser.add_argument("--redis", **names_from(STORES))
    parser.add_argument("--jobs", **names_from(FAMILIES))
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
    jobs = [job for family in options.jobs or FAMILIES for job in FAMILIES[family]]
    campaign = Campaign(options.seed, redis, jobs, kinds, options.break_guard, options.tick)
    began = time.monotonic()
    launches = campaign.play(wanted_launches)
    seconds = round(time.monotonic() - began)
    judged = [*launches, *campaign.cron.by_hand, *campaign.inherited]
    more = campaign.readings, campaign.wipes, campaign.pauses
    verdict = judge(judged, campaign.outages, campaign.setbacks, options.tick, *more)
    violations = verdict.violations
    print(f"{redis}: {len(launches)} launches in {seconds} s, with {len(violations)} violations", flush=True)
    for violation in verdict.excused_by_starvation:
        print(f"{redis}: excused, as the machine starved a launch: {violation.kind}: {violation.text}")
    for violation in violations[:MOST_VIOLATIONS_SHOWN]:
        print(f"{redis}: {violation.kind}: {violation.text}")
    if violations:
        records = [
            *campaign.outages,
            *campaign.setbacks,
            *campaign.wipes,
            *campaign.pauses,
            *judged,
            *campaign.readings,
        ]
        with tempfile.NamedTemporaryFile("w", prefix="chaos-", suffix=".jsonl", delete=False) as file:
            file.writelines(json.dumps({type(each).__name__: asdict(each)}) + "\n" for each in records)
        print(f"{redis}: every outage, launch and ledger is in {file.name}", flush=True)
    counts = Counter(violation.kind for violation in violations)
    ran = [launch for launch in launches if launch.run]
    column = {
        "seconds": seconds,
        "launches": len(launches),
        "launches of cronlock": sum(launch.is_fleet for launch in launches),
        "launches starved": sum(launch.starved_for > 0 for launch in launches),
        "runs": len(ran),
        "runs that began late": sum(launch.after_tick > 0 for launch in ran),
        "reruns of a lost tick": sum(launch.runs[0].attempt > 1 for launch in ran),
        "runs that cronctl started": sum(bool(launch.run) for launch in campaign.cron.by_hand),
        "runs after another job": sum(bool(launch.job.after) for launch in ran),
        "retries": sum(len(launch.earlier_runs) for launch in ran),
        "ledger entries compared": sum(verdict.compared.values()),
        "of those, unknown": verdict.compared["unknown"],
        **{f"fault {kind}": campaign.faults[kind] if kind in kinds else "-" for kind in FAULTS},
        **{f"violation {kind}": counts[kind] for kind in KINDS},
        **{f"excused {kind}: {cause}": verdict.excuses[kind, cause] for kind in NOT_RUN for cause in EXCUSES},
        "excused doubled_period: data lost": verdict.excuses["doubled_period", "data lost"],
        "excused by starvation": len(verdict.excused_by_starvation),
        "recoveries measured": len(verdict.recoveries),
        "slowest recovery, ticks": max(verdict.recoveries, default="-"),
    }
    return column, not violations


def main():
    options = parse_arguments()
    print(f"Seed {options.seed}. To replay: {replay_command(options)}", flush=True)
    stores = options.redis or list(STORES)
    share = math.ceil(options.launches / len(stores))
    columns, verdicts = zip(*(play(options, redis, share) for redis in stores), strict=True)
    rows = {"": stores, **{label: [column[label] for column in columns] for label in columns[0]}}
    for label, cells in rows.items():
        if set(cells) != {"-"}:
            print(f"{label:40}" + "".join(f"{cell:>12}" for cell in cells))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
