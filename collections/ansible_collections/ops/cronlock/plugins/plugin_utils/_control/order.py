"""What an operator asks of a playbook that controls jobs, and which hosts are to do it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...module_utils._model.job import CRONLOCK
from ...module_utils._model.text import parse_switch
from .._registered import Json

Answers = Mapping[str, Json]  # By host.

# Each action, and the options that it takes besides the choice of jobs.
ACTIONS = {
    "pause": ("reason",),
    "resume": ("reason",),
    "run": ("missed", "tick", "again"),
    "backfill": ("since", "until", "failed"),
    "stop": ("force",),
    "show": (),
}
_CHOICE = ("name", "names", "job_set", "all", "user")
_SAME_NAMES = ("names", "all", "user", "scope", "wait", "ticks", *(name for own in ACTIONS.values() for name in own))
VARIABLES = {"name": "cronlock_job", "job_set": "cronlock_set", **{name: f"cronlock_{name}" for name in _SAME_NAMES}}
TICKS_SHOWN = 10


@dataclass(frozen=True)
class Order:
    action: str
    given: Json  # By the names that the module has for them.
    leaves_hosts_out: bool

    @property
    def mistake(self) -> str:
        can_choose_many = self.action in ("pause", "resume")
        has_many = "names" in self.given or "job_set" in self.given or self.is_on("all")
        if "name" not in self.given and not (can_choose_many and has_many):
            return "Name the job, with -e cronlock_job=NAME."
        if self._scope not in ("", "host", "fleet"):
            return f"cronlock_scope is {self.given['scope']!r}: give host or fleet."
        return ""

    @property
    def is_for_fleet(self) -> bool:
        """A play that leaves hosts out may be retiring one, and the others must then go on."""
        is_wanted = self._scope == "fleet" if self._scope else not self.leaves_hosts_out
        return is_wanted and self.action in ("pause", "resume")

    @property
    def waits(self) -> bool:
        return self.action == "pause" and "wait" in self.given

    @property
    def steps(self) -> list[str]:
        """Those in which hosts answer."""
        if self.action == "show":
            return ["look"]
        return ["look", "act", "wait"] if self.action == "pause" else ["look", "act"]

    def is_on(self, option: str) -> bool:
        return bool(parse_switch(str(self.given.get(option, ""))))

    def options_to_look(self) -> dict[str, Any]:
        # A resume would ask Redis, and all that is wanted here is who has the jobs.
        return {**self.options_to_act(), "action": "pause" if self.action == "resume" else self.action}

    def options_to_act(self) -> dict[str, Any]:
        return {"action": self.action, **self._options(*_CHOICE, *ACTIONS[self.action])}

    def options_for_fleet(self, jobs: Sequence[Json]) -> dict[str, Any] | None:
        names = [job["name"] for job in jobs if job["guard"] == CRONLOCK]
        if not names or not self.is_for_fleet:
            return None
        return {"action": self.action, "scope": "fleet", "names": names, **self._options("user", "reason")}

    def options_to_wait(self) -> dict[str, Any]:
        return {**self.options_to_act(), **self._options("wait")}

    def options_to_show(self) -> dict[str, Any]:
        ticks = self.given.get("ticks", TICKS_SHOWN)
        return {"name": str(self.given["name"]).strip(), "ticks": ticks, "output": True, "history": 10}

    def jobs_in(self, answer: Json) -> list[Json]:
        return [job for job in answer.get("jobs", ()) if self.given.get("user") in (None, "", job["user"])]

    def insists_on_fleet(self) -> bool:
        return self._scope == "fleet" and self.is_for_fleet and ("name" in self.given or "names" in self.given)

    @property
    def _scope(self) -> str:
        return str(self.given.get("scope") or "").strip().lower()

    def _options(self, *names: str) -> dict[str, Any]:
        return {name: self.given[name] for name in names if name in self.given}


class Plan(NamedTuple):
    hosts: list[str]
    refusal: str = ""  # Then nothing is done anywhere.


def plan_of(order: Order, found: Answers) -> Plan:
    """`found` are the hosts' answers in check mode."""
    homes = [host for host, answer in found.items() if order.jobs_in(answer) or answer.get("stopped")]
    refusal = order.mistake or _why_unmatched(order, found, homes) or _why_not_for_fleet(order, found)
    if refusal:
        return Plan([], refusal)
    if order.action not in ("run", "backfill"):
        return Plan(homes)
    able = [host for host in homes if not found[host].get("failed")]
    fleet = [host for host in homes if found[host]["jobs"][0]["guard"] == CRONLOCK]
    solo = [host for host in able if host not in fleet]
    # One host may know first-hand of a tick that Redis has forgotten.
    if any("waiting_tick" in found[host] or "tick" in found[host] for host in fleet):
        return Plan(solo)
    # A host on which the job is paused or disabled may be on its way out.
    candidates = sorted(set(fleet) & set(able), key=lambda host: (_is_off(found[host]), fleet.index(host)))
    return Plan([*solo, *candidates[:1]])


def _is_off(answer: Json) -> bool:
    return str(answer["jobs"][0]["entry"]).startswith("#")


def _why_unmatched(order: Order, found: Answers, homes: Sequence[str]) -> str:
    """A slip in a name changes nothing, so that a deploy does not go ahead with a job left running."""
    answered = [answer for answer in found.values() if "jobs" in answer]
    if not answered:
        return "Nothing was done."
    unmatched = [set(answer.get("unmatched", ())) for answer in answered if not answer.get("stopped")]
    nowhere = sorted(set.intersection(*unmatched)) if len(unmatched) == len(answered) else []
    if homes and not nowhere:
        return ""
    choice = "among those chosen"
    if nowhere or "name" in order.given:
        choice = f"named {' or '.join(map(repr, nowhere or [order.given['name']]))}"
    elif "job_set" in order.given:
        choice = f"in job_set {order.given['job_set']!r}"
    no_host = "No host" if len(answered) == len(found) else "No host that answered"
    return f"{no_host} has a managed or adopted job {choice}. ops.cronlock.audit lists the names."


def _why_not_for_fleet(order: Order, found: Answers) -> str:
    jobs = [job for answer in found.values() for job in order.jobs_in(answer)]
    solo = sorted({job["name"] for job in jobs} - {job["name"] for job in jobs if job["guard"] == CRONLOCK})
    if solo and order.insists_on_fleet():
        return f"Job {solo[0]!r} is a solo job, so no other host shares its pauses: leave out cronlock_scope."
    return ""
