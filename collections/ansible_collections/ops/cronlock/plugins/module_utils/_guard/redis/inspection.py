"""The operator's commands: --check, --status, --prepare and --settings."""

from __future__ import annotations

import json
import os
import re
import sys
from typing import Any

from ..._model import history
from ..._model.errors import GuardError, RedisTrouble
from ..._model.holders import LEDGER_DEPTH, KeyStatus
from ..._model.keys import key_behind, keys_of
from ..._model.record import Record
from ..._model.schedule import DAY
from ..._model.text import aligned, duration, parse_number, printable, utc
from ..._store.settings import UNNAMED_REDIS, Settings
from ..._store.system import NEVER, clock, say
from . import scripts
from .lease import Lease
from .link import Link
from .messages import DAYS_KEPT, Acquired, Prepared, Renewed, ServerFacts, Status, expect, new_request
from .trouble import is_denied_by_acl

# Someone is waiting for these, so they do not retry for as long as a job would.
PATIENCE = 5.0
HEADINGS = ("KEY", "STATE", "HOST", "PID", "AGE", "SKIPS", "LAST TICK", "COMMAND")
# The server may be someone else's too, so advice on it must not cost them their keys or their writes.
_TO_PERSIST = (
    "Do not begin with its config file, or Redis restarts empty. On the server, run `redis-cli config set appendonly "
    "yes`. Wait until `redis-cli info persistence` shows aof_enabled:1, aof_rewrite_scheduled:0, "
    "aof_rewrite_in_progress:0 and aof_last_bgrewrite_status:ok. Only then add `appendonly yes` to the end of the file"
)
_TO_STOP_EVICTION = (
    "If anything uses this Redis as a cache, leave the policy, or its writes will fail once it is full, and give "
    "cronlock a Redis of its own. Otherwise set maxmemory-policy noeviction"
)


class Findings(Record):
    """The same findings twice: for --json, and for a person."""

    facts: dict[str, object]
    lines: list[str]


def inspect(action: str, settings: Settings, keys: list[str], as_json: bool) -> None:
    if action == "check":
        report = _check(settings)
    elif action == "status":
        report = _status(settings, keys, as_json)
    elif action == "prepare":
        report = _prepare(settings, keys, as_json)
    else:
        report = Findings(facts={}, lines=[f"redis: {settings.describe_redis()}"])
    if as_json:
        unnamed = "" if settings.is_named else UNNAMED_REDIS
        say(json.dumps({"redis": settings.describe_redis(), "unnamed": unnamed, **report.facts}), 1)
    else:
        say("\n".join(report.lines), 1)


def _check(settings: Settings) -> Findings:
    link = Link(settings)
    key = _unused_key()
    request = new_request(settings, tick=0, command="cronlock --check").replace(is_probe=True)
    probe = Lease(link, settings, key, request)
    _take_renew_and_release(probe)
    server = _survey(link, settings, key)
    warnings = link.sentinels.warnings(clock() + PATIENCE) if settings.use_sentinel else []
    warnings += _warnings_about(server)
    offset = probe.clock_offset(clock() + PATIENCE).seconds
    lines = [
        f"redis: {settings.describe_redis()}",
        f"lock: taken, renewed and released on {server.version}",
        f"clock: {offset:+.1f} s from Redis's",
        *(f"warning: {warning}" for warning in warnings),
    ]
    if not settings.is_named:
        lines.append(f"warning: {UNNAMED_REDIS}")
    return Findings(facts={"version": server.version, "offset": offset, "warnings": warnings}, lines=lines)


def _prepare(settings: Settings, keys: list[str], as_json: bool) -> Findings:
    """A module names no keys, and sends a line of JSON for each job, with what its host knows of it."""
    jobs = [json.loads(line) for line in sys.stdin] if as_json and not keys else [{"key": key} for key in keys]
    if not jobs:
        raise GuardError("--prepare needs the keys of the jobs: write --prepare KEY...")
    if not keys and not settings.is_named:
        raise GuardError(UNNAMED_REDIS)
    link = Link(settings)
    if settings.max_skew:  # A clock that is far ahead would put the proof off until then.
        probe = Lease(link, settings, _unused_key(), new_request(settings))
        link.with_retries(lambda: probe.clock_offset(clock() + PATIENCE), clock() + PATIENCE).refuse_beyond(
            settings.max_skew
        )
    replies = [_prepare_job(link, settings, job).as_dict() for job in jobs]
    warnings = _warnings_about_proof(_survey(link, settings, _unused_key()))
    return Findings(
        facts={"warnings": warnings, "jobs": replies},
        lines=[f"redis: {settings.describe_redis()}", *(f"warning: {warning}" for warning in warnings)],
    )


def _prepare_job(link: Link, settings: Settings, job: dict[str, Any]) -> Prepared:
    name = job.get("name")
    request = new_request(settings, name=name or "", ledger=job.get("ledger", name), formerly=job.get("formerly"))
    told = {field: job[field] for field in ("spans", "pauses", "event", "is_new_store") if field in job}
    request = request.replace(keep_ms=DAYS_KEPT * DAY * 1000, **told)
    keys = keys_of(settings.prefix, job["key"])
    return expect(Prepared, link.run_with_retries(scripts.PREPARE, keys, request, clock() + PATIENCE))


def _warnings_about_proof(server: ServerFacts) -> list[str]:
    if not server.can_prove:
        return ["Redis does not answer INFO, so catch_up starts no tick late: see cronlock --check"]
    if server.append_only == "0":
        return [
            "Redis has no append-only file, so after a restart it cannot tell whether a tick has run, and catch_up "
            f"does not start that. {_TO_PERSIST}"
        ]
    return []


def _unused_key() -> str:
    return f"check-{os.urandom(8).hex()}"


def _take_renew_and_release(probe: Lease) -> None:
    not_kept = GuardError("Redis did not keep a new lock: is it evicting keys?")
    if not isinstance(probe.acquire(clock() + PATIENCE), Acquired):
        raise not_kept
    if not isinstance(probe.renew_or_raise(clock() + PATIENCE), Renewed):
        raise not_kept
    probe.release(history.RAN, 0)


def _survey(link: Link, settings: Settings, key_to_remove: str) -> ServerFacts:
    keys = keys_of(settings.prefix, key_to_remove)
    return expect(ServerFacts, link.run_with_retries(scripts.SURVEY, keys, new_request(settings), clock() + PATIENCE))


def _warnings_about(server: ServerFacts) -> list[str]:
    if server.info_error and is_denied_by_acl(server.info_error):
        return [
            "Redis does not let this user run INFO, so a restart or failover goes unnoticed, and "
            "catch_up starts no tick late: grant +info"
        ]
    if server.info_error:
        return [
            "this Redis forbids INFO inside scripts, so a restart or failover goes unnoticed, and its eviction policy "
            "and persistence are unknown. So catch_up starts no tick late"
        ]
    warnings = []
    if not server.eviction:
        warnings.append(f"Redis does not tell its eviction policy, and most can drop a live lock. {_TO_STOP_EVICTION}")
    elif server.eviction != "noeviction":
        warnings.append(f"Redis's eviction policy {server.eviction} can drop a live lock. {_TO_STOP_EVICTION}")
    if server.append_only == "0":
        warnings.append(f"Redis has no append-only persistence, so a restart forgets which ticks ran. {_TO_PERSIST}")
    return warnings


def _status(settings: Settings, keys: list[str], as_json: bool) -> Findings:
    try:
        statuses = _statuses(settings, keys)
    except RedisTrouble as error:
        if as_json and keys:
            return Findings(facts={"error": str(error)}, lines=[])  # A module still wants to know which Redis this is.
        raise
    locks = [{"key": key, **status.to_dict()} for key, status in statuses.items()]
    rows = [_status_as_row(key, status) for key, status in statuses.items()]
    return Findings(facts={"locks": locks}, lines=[printable(line) for line in aligned([HEADINGS, *rows])])


def _statuses(settings: Settings, given_keys: list[str]) -> dict[str, KeyStatus]:
    link = Link(settings)
    request = new_request(settings).replace(depth=int(parse_number(os.environ.get(LEDGER_DEPTH, "")) or 0))
    statuses = {}
    for key in sorted(set(given_keys or _stored_keys(link, settings))):
        try:
            reply = link.run(scripts.STATUS, keys_of(settings.prefix, key), request, PATIENCE, NEVER)
        except RedisTrouble as error:
            if given_keys or "WRONGTYPE" not in str(error):
                raise
            continue  # Something else shares the prefix.
        statuses[key] = expect(Status, reply).key
    return statuses


def _stored_keys(link: Link, settings: Settings) -> list[str]:
    is_cluster = _survey(link, settings, _unused_key()).is_cluster
    escaped_prefix = re.sub(rb"[][*?\\]", rb"\\\g<0>", os.fsencode(settings.prefix))
    keys: list[str] = []
    for address in link.primaries(is_cluster, PATIENCE):
        keys += [key_behind(settings.prefix, stored) for stored in link.scan(address, escaped_prefix + b"*")]
    return keys


def _status_as_row(key: str, status: KeyStatus) -> tuple[str, ...]:
    state = status.state if status.used else "unused"
    skips = str(status.skips)
    last_tick = utc(status.last_tick) if status.last_tick else "-"
    holder = status.holder
    if holder is None:
        return key, state, "-", "-", "-", skips, last_tick, "-"
    return key, state, str(holder.host), str(holder.pid), duration(holder.age or 0), skips, last_tick, holder.command
