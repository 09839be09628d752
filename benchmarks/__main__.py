"""Prints each measurement, and exits 1 if one misses its target."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import applying, cronctl, fleet, launching, reporting, running, scale, sending, takeover
from lab import Lab

PARTS = {
    "solo": launching.measure_solo,
    "cronlock": launching.measure_cronlock,
    "nothing-due": launching.measure_nothing_due,
    "output-and-ping": reporting.measure_launches,
    "output-flow": reporting.measure_flow,
    "running": running.measure,
    "applying": applying.measure_modules,
    "role": applying.measure_role,
    "sending": sending.measure,
    "cronctl": cronctl.measure,
    "fleet": fleet.measure,
    "takeover": takeover.measure,
    "scale-solo": scale.measure_solo,
    "scale-fleet": scale.measure_fleet,
    "scale-adoption": scale.measure_adoption,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks", description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--original-solo", type=Path)
    parser.add_argument("--original-cronlock", type=Path)
    parser.add_argument("--hosts", type=int, default=50, help="the size of the fleet; its targets are for 50")
    options = parser.parse_args()
    missed = False
    for name in options.only or PARTS:
        with Lab() as lab, tempfile.TemporaryDirectory() as folder:
            for figure in PARTS[name](lab, Path(folder), options):
                print(figure, flush=True)
                missed |= not figure.is_met
    raise SystemExit(missed)


main()
