"""The summary with which a playbook that controls jobs ends."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from ...module_utils._model.history import RUNNING, Run
from ...module_utils._model.job import CRONLOCK, MAIL
from ...module_utils._model.secrets import redacted
from ...module_utils._model.status import JobStatus
from ...module_utils._model.text import aligned, printable
from .._terminal import counted, moment, named
from .order import Answers, Order

_SECONDS = re.compile(r"\b\d+ s\b")


class Report(NamedTuple):
    text: str
    failing: Collection[str]


def sum_up(order: Order, refusal: str, answers: Mapping[str, Answers], check_mode: bool) -> Report:
    """`answers` are by step."""
    failures: dict[str, str] = {}
    for of_step in answers.values():
        failures.update((host, answer.get("msg", "")) for host, answer in of_step.items() if answer.get("failed"))
    last_step = answers.get("act", answers["look"])
    acted = {host: answer for host, answer in last_step.items() if "jobs" in answer}
    warnings = [(note, host) for host, answer in acted.items() for note in answer.get("notes", ())]
    lines = [refusal] if refusal else list(_WORDS[order.action](order, acted, check_mode))
    if order.is_for_fleet and not refusal:
        lines += _of_fleet(order, acted, failures, warnings, check_mode)
    lines += (f"Warning, on {hosts}: {text}" for text, hosts in _grouped(warnings))
    silent = [host for host in failures if "jobs" not in answers["look"][host]]
    if silent:
        lines.append(f"The {order.action} failed on, or did not reach: {named(silent)}.")
    lines += (f"Failed on {hosts}: {text}" for text, hosts in _grouped((why, host) for host, why in failures.items()))
    if order.waits and not refusal and not check_mode:
        busy = f"Jobs may still run on {named(failures)}. What was paused stays paused."
        lines.append(busy if failures else "None of them is running.")
    # After a wait, a later play is to deploy nowhere unless every host is quiet.
    fails_all = refusal or (order.waits and failures)
    return Report("\n".join(map(_visible, lines)), list(answers["look"]) if fails_all else list(failures))


def _pause_or_resume(order: Order, acted: Answers, check_mode: bool) -> Iterator[str]:
    done = {host: answer for host, answer in acted.items() if not answer.get("failed")}
    changed = [host for host in done if done[host]["changed"]]
    unchanged = [host for host in done if host not in changed]
    jobs = _jobs_in(done)
    if changed:
        yield f"{f'Would {order.action}' if check_mode else f'{order.action.title()}d'} {jobs} on {_hosts(changed)}."
    if unchanged:
        yield f"Nothing to {order.action} for {jobs} on {_hosts(unchanged)}."
    waiting = {(each["name"], each["tick"]) for answer in done.values() for each in answer.get("catching_up", ())}
    yield from (f"{name} will now catch up its tick of {moment(tick)} UTC." for name, tick in sorted(waiting))
    has_fleet_job = any(job["guard"] == CRONLOCK for answer in done.values() for job in answer["jobs"])
    if has_fleet_job and order.action == "pause" and not order.is_for_fleet:
        yield "Other hosts, and new ones, still run fleet jobs. For a pause on all, add -e cronlock_scope=fleet."


def _of_fleet(
    order: Order, acted: Answers, failures: dict[str, str], warnings: list[tuple[str, str]], check_mode: bool
) -> list[str]:
    """One host that reached Redis is enough. Adds to `failures` and `warnings`."""
    asked = {host: answer["of_fleet"] for host, answer in acted.items() if "of_fleet" in answer}
    taken = {name for answer in asked.values() for name in answer.get("fleet", ())}
    wanted = {job["name"] for host in asked for job in acted[host]["jobs"] if job["guard"] == CRONLOCK}
    for host, answer in asked.items():
        if answer.get("failed") and wanted - taken:
            failures.setdefault(host, answer["msg"])
        elif answer.get("failed"):
            warnings.append((answer["msg"], host))
    lines = []
    if taken and order.action == "pause":
        holds = "would hold" if check_mode else "holds"
        lines.append(f"For {named(sorted(taken))}, the pause {holds} on every other host too, and on new ones.")
    if wanted - taken:
        lines.append(f"For {named(sorted(wanted - taken))}, the {order.action} has not reached the rest of the fleet.")
    return lines


def _run(order: Order, acted: Answers, check_mode: bool) -> Iterator[str]:
    for host, answer in acted.items():
        printed = f"{answer.get('stdout', '')}{answer.get('stderr', '')}".splitlines()
        if printed:
            yield f"Output on {host}:"
            yield from (f"  {line}" for line in printed)
    for host, answer in acted.items():
        job = answer["jobs"][0]["name"]
        ticks = answer.get("ticks", ())
        for tick in ticks:
            for_tick = f"{job} on {host} for its tick of {tick['local_time']}"
            outcome = "it succeeded" if tick["outcome"] == "ran" else tick["outcome"]
            yield f"Would run {for_tick}." if check_mode else f"Ran {for_tick}: {outcome}."
        if ticks or answer.get("failed"):
            continue
        if order.action == "backfill":
            yield f"{job} has no tick left to run on {host} in that time."
        else:
            yield f"Would run {job} on {host}." if check_mode else f"Ran {job} on {host}: it succeeded."


def _stop(order: Order, acted: Answers, check_mode: bool) -> Iterator[str]:
    job = order.given["name"]
    stopped = [host for host, answer in acted.items() if answer.get("stopped")]
    freed = {answer["freed_from"] for answer in acted.values() if "freed_from" in answer}
    running = {answer["running_on"] for answer in acted.values() if "running_on" in answer}
    quiet = [host for host, answer in acted.items() if not answer.get("failed")]
    if stopped:
        yield f"{'Would stop' if check_mode else 'Stopped'} {job} on {_hosts(stopped)}."
    elif freed:
        yield f"Freed {job} from {named(freed)}."
    elif running:
        yield f"{job} still holds its lock, on {named(running)}: include that host, or add -e cronlock_force=true."
    elif quiet:
        yield f"{job} is not running on {_hosts(quiet)}."


def _show(order: Order, acted: Answers, check_mode: bool) -> Iterator[str]:
    jobs = [JobStatus.from_dict(job, host) for host, answer in acted.items() for job in order.jobs_in(answer)]
    by_lock = defaultdict(list)
    for job in jobs:
        by_lock[(job.key, job.redis_server) if job.is_fleet_job else (job.host, job.user)].append(job)
    for copies in by_lock.values():
        yield f"{copies[0].name} on {_hosts([job.host for job in copies])}: {copies[0].schedule} ({copies[0].timezone})"
        states = _grouped((f"{job.state.value}: {job.reason}", job.host) for job in copies)
        yield from (f"State{f' on {hosts}' if len(states) > 1 else ''}: {state}" for state, hosts in states)
        yield from _ticks_of(copies[0])
        yield from _output_of(copies, order.is_on("failed"))
        yield ""


def _ticks_of(job: JobStatus) -> list[str]:
    rows = [
        (f"{moment(tick.tick)} UTC", tick.outcome, tick.last_start.host if tick.last_start else "-", tick.reason)
        for tick in job.ticks or ()
    ]
    return aligned([("TICK", "OUTCOME", "HOST", "DETAIL"), *rows]) if rows else ["It has no ticks on record."]


def _output_of(copies: list[JobStatus], only_failure: bool) -> Iterator[str]:
    noun = "failure" if only_failure else "run"
    found = (job.last_failure_output if only_failure else job.last_output for job in copies)
    kept = max(filter(None, found), key=lambda run: run.started, default=None)
    if kept is None:
        keeps_none = copies[0].job is None or copies[0].job.output == MAIL
        yield "It keeps no output: set `output: keep` on it." if keeps_none else f"No host has output of a {noun}."
        return
    yield f"Output {'so far of' if kept.outcome == RUNNING else 'of'} {_described(kept)}:"
    yield from (f"  {line}" for line in (kept.output or "(It printed nothing.)").splitlines())
    last = copies[0].last_run
    if last and not only_failure and last.host != kept.host and last.started > kept.started:
        yield f"No host that answered has the output of {_described(last)}."


def _described(run: Run) -> str:
    return f"its run of {moment(run.started)} UTC on {run.host} ({run.outcome.replace('_', ' ')})"


_WORDS = {
    "pause": _pause_or_resume,
    "resume": _pause_or_resume,
    "run": _run,
    "backfill": _run,
    "stop": _stop,
    "show": _show,
}


def _jobs_in(answers: Answers) -> str:
    return named(sorted({job["name"] for answer in answers.values() for job in answer["jobs"]}))


def _hosts(hosts: Collection[str]) -> str:
    return f"{counted(len(hosts), 'host')} ({named(hosts)})"


def _grouped(texts_and_hosts: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """Return each text once, with its hosts. Texts that differ only in a number of seconds count as one."""
    hosts_by_text = defaultdict(list)
    first_wording: dict[str, str] = {}
    for text, host in texts_and_hosts:
        hosts_by_text[first_wording.setdefault(_SECONDS.sub("", text), text)].append(host)
    return [(text, named(hosts)) for text, hosts in hosts_by_text.items()]


def _visible(text: str) -> str:
    return "\n".join(printable(line.expandtabs()) for line in redacted(text).split("\n"))
