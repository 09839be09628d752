"""The operator's commands: --check, --status and --settings."""

from __future__ import annotations

import json
import os
import re
import time

from . import scripts
from .base import NEVER, TYPE_CHECKING, GuardError, clock, duration, printable, say
from .fleet_run import utc
from .keys import key_behind, keys_of
from .lease import GRANTED, RENEWED, Lease, script_call
from .redis_link import Link
from .redis_nodes import RedisTrouble
from .settings import UNNAMED_REDIS, Settings

if TYPE_CHECKING:
    from .lease import Answer

# Someone is waiting for these, so they do not retry for as long as a job would.
PATIENCE = 5.0


def inspect(action: str, settings: Settings, keys: list[str], as_json: bool) -> None:
    answer: Answer = {"redis": settings.describe_redis(), "unnamed": "" if settings.is_named else UNNAMED_REDIS}
    lines = [f"redis: {answer['redis']}"]
    if action == "check":
        answer.update(_check(settings))
        lines += [
            f"lock: taken, renewed and released on {answer['version']}",
            f"clock: {answer['offset']:+.1f} s from Redis's",
        ]
        lines += (f"warning: {warning}" for warning in (*answer["warnings"], answer["unnamed"]) if warning)
    elif action == "status":
        try:
            answer["locks"] = _statuses(settings, keys)
        except RedisTrouble as error:
            if not (as_json and keys):
                raise
            answer["error"] = str(error)  # A module still wants to know which Redis this is.
        lines = _table(answer.get("locks", []))
    say(json.dumps(answer) if as_json else "\n".join(lines), 1)


def _probe(settings: Settings, tick: int | None = None) -> Lease:
    return Lease(settings, f"check-{os.urandom(8).hex()}", tick, "", "cronlock --check")


def _check(settings: Settings) -> Answer:
    probe = _probe(settings, tick=0)
    granted = probe.acquire(clock() + PATIENCE, is_probe=True)
    if granted["verdict"] != GRANTED or probe.renew()["verdict"] != RENEWED:
        raise GuardError("Redis did not keep a new lock: is it evicting keys?")
    probe.release("ran", 0)
    server = probe.run_script(scripts.SURVEY, clock() + PATIENCE)
    offset = time.time() - server["time"]  # Read on the answer, so that the wait for it is not counted.
    warnings = []
    if not server["eviction"]:
        warnings.append("Redis does not let this user run INFO, so a restart or failover goes unnoticed: grant +info")
    elif server["eviction"] != "noeviction":
        warnings.append(
            f"Redis's eviction policy {server['eviction']} can drop a live lock: set maxmemory-policy noeviction"
        )
    if server["append_only"] == "0":
        warnings.append(
            "Redis has no append-only persistence, so a restart forgets which ticks ran: set appendonly yes"
        )
    return {"version": server["version"], "offset": offset, "warnings": warnings}


def _statuses(settings: Settings, keys: list[str]) -> list[Answer]:
    link = Link(settings)
    statuses = []
    for key in sorted(set(keys or _stored_keys(settings))):
        try:
            reply = link.call(script_call(scripts.STATUS, keys_of(settings.prefix, key), {}), PATIENCE, NEVER)
        except RedisTrouble as error:
            if keys or "WRONGTYPE" not in str(error):
                raise
            continue  # Something else shares the prefix.
        statuses.append({"key": key, **json.loads(reply.decode(errors="replace"))})
    return statuses


def _stored_keys(settings: Settings) -> list[str]:
    probe = _probe(settings)
    is_cluster = probe.run_script(scripts.SURVEY, clock() + PATIENCE)["is_cluster"]
    pattern = re.sub(rb"[][*?\\]", rb"\\\g<0>", os.fsencode(settings.prefix)) + b"*"
    keys: list[str] = []
    for address in probe.link.primaries(is_cluster, PATIENCE):
        cursor = b""
        while cursor != b"0":
            cursor, found = probe.link.ask(address, ("SCAN", cursor or 0, "MATCH", pattern, "COUNT", 1000))
            keys += (key_behind(settings.prefix, stored) for stored in found)
    return keys


def _table(locks: list[Answer]) -> list[str]:
    rows = [("KEY", "STATE", "HOST", "PID", "AGE", "SKIPS", "LAST TICK", "COMMAND")]
    for lock in locks:
        held = lock["holder"] or {"host": "-", "pid": "-", "command": "-"}
        age, tick = (
            duration(held["age"]) if "age" in held else "-",
            utc(lock["last_tick"]) if lock["last_tick"] else "-",
        )
        rows.append(
            (lock["key"], lock["state"], held["host"], str(held["pid"]), age, str(lock["skips"]), tick, held["command"])
        )
    widths = [max(map(len, column)) for column in zip(*rows)]
    return [printable("  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip()) for row in rows]
