"""Runs on a test host. Reads named commands as JSON, and prints each one's median milliseconds and peak memory."""

import json
import os
import statistics
import sys
import time


def main() -> None:
    commands, rounds = json.load(sys.stdin), int(sys.argv[1])
    samples: dict[str, list[tuple[float, float]]] = {name: [] for name in commands}
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    for name in list(commands) * rounds:
        began = time.perf_counter()
        _, status, usage = os.wait4(
            os.posix_spawnp(commands[name][0], commands[name], os.environ, file_actions=quiet), 0
        )
        samples[name].append(((time.perf_counter() - began) * 1000, usage.ru_maxrss / 1024))
        if status:
            raise SystemExit(f"{name} exited with {os.waitstatus_to_exitcode(status)}")
    print(
        json.dumps(
            {name: [statistics.median(part) for part in zip(*taken, strict=True)] for name, taken in samples.items()}
        )
    )


main()
