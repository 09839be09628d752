"""How many bytes a task sends to a host, beside what release 1.1.1 sent."""

import re
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.applying import NEW_HOST, PING, add_host, changing_nothing, jobs, play_of
from benchmarks.figures import Figure
from lab import Lab
from lab.host import Host
from support.playbooks import Playbooks
from support.release import unpack_release


def measure(lab: Lab, folder: Path, options: Namespace) -> Iterator[Figure]:
    host = add_host(lab, "bench")
    playbooks = Playbooks(lab, folder)
    task: dict[str, object] = {"ops.cronlock.cron_guarded": jobs(1)[0]}
    release = unpack_release(folder / "release", "1.1.1")
    released = play_of(playbooks, task, env={"ANSIBLE_COLLECTIONS_PATH": str(release)})
    current = play_of(playbooks, task)

    released()  # Opens the ssh connection, too.
    before = _kilobytes_sent(host, changing_nothing(released))
    host.run(NEW_HOST)
    first = _kilobytes_sent(host, current)
    unchanged = _kilobytes_sent(host, changing_nothing(current))
    yield Figure("sent by one ping", _kilobytes_sent(host, play_of(playbooks, PING)), "kB")
    yield Figure("sent by an unchanged cron_guarded of 1.1.1", before, "kB")
    yield Figure("sent by cron_guarded to a new host", first, "kB")
    yield Figure("sent by an unchanged cron_guarded", unchanged, "kB")
    yield Figure("an unchanged cron_guarded to that of 1.1.1", unchanged / before, "x", at_most=0.5)


def _kilobytes_sent(host: Host, run: Callable[[], object]) -> float:
    before = _bytes_received(host)
    run()
    return (_bytes_received(host) - before) / 1000


def _bytes_received(host: Host) -> int:
    """Return the kernel's count for the one ssh connection, which stays open between playbooks."""
    [count] = re.findall(r"bytes_received:(\d+)", host.run("ss -Htni state established sport = :22").stdout)
    return int(count)
