"""Prints each measurement, and exits 1 if one misses its target."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import applying, fleet, guards
from lab import Lab

PARTS = {"guards": guards.measure, "applying": applying.measure, "fleet": fleet.measure}


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks", description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--original-solo", type=Path)
    parser.add_argument("--original-cronlock", type=Path)
    options = parser.parse_args()
    missed = False
    for name in options.only or PARTS:
        with Lab() as lab, tempfile.TemporaryDirectory() as folder:
            for figure in PARTS[name](lab, Path(folder), options):
                print(figure, flush=True)
                missed |= not figure.is_met
    raise SystemExit(missed)


main()
