"""Exports made-up hosts, and rolls the YAML out to them, with no I/O."""

import copy
import json

import yaml
from ansible_collections.ops.cronlock.plugins.module_utils._crontab.table import Change
from ansible_collections.ops.cronlock.plugins.module_utils._model.problems import Problem
from ansible_collections.ops.cronlock.plugins.module_utils._operations.adopt import HostPlan
from ansible_collections.ops.cronlock.plugins.module_utils._operations.export import export_result
from ansible_collections.ops.cronlock.plugins.module_utils._plan.adopt.export import ExportFacts
from ansible_collections.ops.cronlock.plugins.plugin_utils._export.folder import text_of
from ansible_collections.ops.cronlock.plugins.plugin_utils._export.jobs import read_host
from ansible_collections.ops.cronlock.plugins.plugin_utils._export.layout import Inventory, files_for

from support.planning import USERS, adopt


class Loader(yaml.SafeLoader):
    """Refuses what Ansible would take for a template."""

    def plain_text(self, node):
        assert not any(start in node.value for start in ("{{", "{%", "{#")), node.value
        return node.value


Loader.add_constructor("!unsafe", Loader.construct_scalar)
Loader.add_constructor("tag:yaml.org,2002:str", Loader.plain_text)


def answer_of(host, owned=()):
    """`owned` are the files of packages."""
    tables = host.tables()
    twin = copy.deepcopy(host)
    adoption = HostPlan()
    for table in tables:
        if table.path in ("/etc/crontab", *owned):
            adoption.skipped_tables[table] = Problem("it is the system's")
            continue
        planned = adopt(twin, table.owner or table.path)
        adoption.tables.append(Change(table, planned.table))
        adoption.skipped_lines += planned.skipped
    result = json.loads(json.dumps(export_result(tables, adoption, ExportFacts(host.host, USERS, host.scripts))))
    return read_host(host.host.name, {**result, "unreadable": []})


def export(*hosts, groups=(), **inventory):
    """The text of each file, by its path."""
    groups = {"all": [host.host.name for host in hosts], **dict(groups)}
    files = files_for([answer_of(host) for host in hosts], Inventory(groups, **inventory))
    return {file.path: text_of(file) for file in files}


def jobs_in(*texts):
    variables = [yaml.load(text, Loader) for text in texts]
    return [job for each in variables for name in each if name.startswith("cronlock_jobs_") for job in each[name]]


def exported_jobs(host):
    return jobs_in(*export(host).values())
