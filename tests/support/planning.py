"""Plans for a made-up host, with no I/O."""

import re

from ansible_collections.ops.cronlock.plugins.module_utils._crontab.dialect import DEBIAN
from ansible_collections.ops.cronlock.plugins.module_utils._crontab.table import Table
from ansible_collections.ops.cronlock.plugins.module_utils._plan import adoption
from ansible_collections.ops.cronlock.plugins.module_utils._plan.changes import plan_changes
from ansible_collections.ops.cronlock.plugins.module_utils._plan.checks import find_problems
from ansible_collections.ops.cronlock.plugins.module_utils._plan.options import Host, read_request
from ansible_collections.ops.cronlock.plugins.module_utils._plan.ports import Network

USERS = ("root", "alice", "bob")


class PaperHost:
    """`texts` maps a user's name, or a file's path, to the text of that table."""

    def __init__(self, texts=(), dialect=DEBIAN, name="web1", busy=(), services=(), runs=None):
        self.texts, self.dialect = dict(texts), dialect
        self.host = Host(name, dialect, "root", True, "/usr/local/bin", USERS.__contains__)
        self.network = Network(
            services, range(32768, 61000), lambda port: port not in busy, lambda *job: (runs or {}).get(job, 0)
        )

    def table(self, place):
        is_file = place.startswith("/")
        path, owner = (place, "") if is_file else (f"{self.dialect.spool}/{place}", place)
        return Table(path, owner, self.texts.get(place, ""), self.dialect, exists=place in self.texts)

    def tables(self, *more):
        return [self.table(place) for place in dict.fromkeys([*more, *self.texts])]

    def apply(self, **options):
        request = read_request(options, self.host)
        plan = plan_changes(request, self.tables(*(job.owner or job.path for job in request.jobs)), self.network)
        for change in plan.changes:
            place = change.after.owner or change.after.path
            self.texts.update({place: change.after.text}) if change.after.exists else self.texts.pop(place)
        plan.warnings += request.warnings
        return plan

    def entry(self, **options):
        return self.apply(**{"name": "backup", "job": "dump", **options}).rows[0].entry

    def ports(self):
        return {row.name: row.entry.port for table in self.tables() for row in table.rows if row.entry}


def adopt(host, place, match="", guard="solo"):
    wish = adoption.Wish(adoption.Choice(re.compile(match)), guard, range(62000, 65000), "", "", lambda row, call: "")
    planned = adoption.adopt(host.table(place), host.tables(), wish, host.host, host.network)
    host.texts[place] = planned.table.text
    return planned


def restore(host, place, match=""):
    host.texts[place] = adoption.restore(host.table(place), adoption.Choice(re.compile(match))).text


class HealthyHost:
    ephemeral = range(32768, 61000)

    def why_guard_fails(self, *question):
        return ""

    stranger_on_port = why_stuck = why_guard_fails


def problems_in(host):
    return list(find_problems(host.tables(), USERS.__contains__, HealthyHost()))
