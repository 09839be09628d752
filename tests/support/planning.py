"""Plans for a made-up host, with no I/O."""

import re

from ansible_collections.ops.cronlock.plugins.module_utils._crontab.dialect import DEBIAN
from ansible_collections.ops.cronlock.plugins.module_utils._crontab.table import Table
from ansible_collections.ops.cronlock.plugins.module_utils._model.problems import Refusal
from ansible_collections.ops.cronlock.plugins.module_utils._plan.adopt import adoption
from ansible_collections.ops.cronlock.plugins.module_utils._plan.apply.changes import plan_changes
from ansible_collections.ops.cronlock.plugins.module_utils._plan.apply.listing import listed_jobs
from ansible_collections.ops.cronlock.plugins.module_utils._plan.apply.locks import Network
from ansible_collections.ops.cronlock.plugins.module_utils._plan.apply.request import (
    HostFacts,
    missing_users,
    read_request,
)
from ansible_collections.ops.cronlock.plugins.module_utils._plan.checks.tables import Observations, find_problems

USERS = ("root", "alice", "bob")
EPHEMERAL = range(32768, 61000)
ZONES = {name.lower(): name for name in ("UTC", "America/New_York", "Asia/Kathmandu", "Asia/Tokyo", "Europe/Berlin")}


class PaperScripts(dict):
    """The text of each file, by its path. None for one on a dead mount."""

    def home_of(self, user):
        return f"/home/{user}"

    def read(self, user, path):
        if self.get(path, "") is None:
            raise TimeoutError(f"the disk of {path} does not answer")
        return self.get(path, "")


class PaperHost:
    """`texts` maps a user's name, or a file's path, to the text of that table. `strays` are the leftovers."""

    def __init__(self, texts=(), dialect=DEBIAN, name="web1", busy=(), services=(), runs=None, strays=()):
        self.texts = dict(texts)
        self.dialect = dialect
        self.strays = strays
        self.scripts = PaperScripts()
        self.host = HostFacts(name, dialect, "root", True, "/usr/local/bin", lambda: ZONES)
        self.network = Network(frozenset(services), EPHEMERAL, frozenset(busy), runs or {})

    def table(self, place):
        is_file = place.startswith("/")
        path = place if is_file else f"{self.dialect.spool}/{place}"
        owner = "" if is_file else place
        text = self.texts.get(place, "")
        return Table(path, owner, text, self.dialect, exists=place in self.texts, is_stray=place in self.strays)

    def tables(self, *more):
        return [self.table(place) for place in dict.fromkeys([*more, *self.texts])]

    def apply(self, **options):
        request = read_request(options, listed_jobs(options), self.host)
        missing = list(missing_users(request, USERS))
        if missing:
            raise Refusal(missing[0])
        places = (wanted.place.owner or wanted.place.path for wanted in request.wanted)
        plan = plan_changes(request, self.tables(*places), self.network)
        for change in plan.changes:
            place = change.after.owner or change.after.path
            if change.after.exists:
                self.texts[place] = change.after.text
            else:
                del self.texts[place]
        plan.warnings += request.warnings
        return plan

    def entry(self, **options):
        return self.apply(**{"name": "backup", "job": "dump", **options}).rows[0].managed_job

    def ports(self):
        return {row.name: row.managed_job.port for table in self.tables() for row in table.rows if row.managed_job}


def adopt(host, place, match="", guard="solo", **options):
    choice = adoption.LineChoice(re.compile(match))
    request = adoption.AdoptionRequest(choice, guard, "/usr/local/bin", range(62000, 65000), **options)
    table = host.table(place)
    surroundings = adoption.Surroundings(
        host.tables(), USERS, host.network, dict.fromkeys(table.rows, ""), host.scripts
    )
    [planned] = adoption.adopt([table], request, surroundings).each
    host.texts[place] = planned.table.text
    return planned


def restore(host, place, match=""):
    host.texts[place] = adoption.restore(host.table(place), adoption.LineChoice(re.compile(match))).text


def problems_in(host):
    return list(find_problems(host.tables(), Observations(USERS, EPHEMERAL)))
