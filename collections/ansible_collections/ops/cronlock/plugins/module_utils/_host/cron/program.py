"""The crontab command: which cron it belongs to, and listing and storing users' tables through it."""

from __future__ import annotations

import os
import re
import shutil
from dataclasses import dataclass, replace
from functools import lru_cache

from ..._crontab.dialect import BUSYBOX, CRONIE, DEBIAN, Dialect
from ..._crontab.table import Table
from ..._model.problems import Problem, Refusal
from ..._model.secrets import redacted
from .. import files, users
from . import lock

# SUSE's, Debian's and Red Hat's. The last is the parent of the others, so it always exists where they do.
USUAL_SPOOLS = ("/var/spool/cron/tabs", "/var/spool/cron/crontabs", "/var/spool/cron")
_SPOOL_IN_PROGRAM = re.compile(r"\0(/[\w/]*spool/cron[\w/]*)\0", re.A)
ALLOW_FILE = "/etc/cron.allow"
DENY_FILE = "/etc/cron.deny"
_NO_TABLE = re.compile(r"no crontab for|can't open.*No such file")


@dataclass(frozen=True)
class CronProgram:
    path: str | None  # Of the crontab command, if there is one.
    dialect: Dialect
    is_known: bool = True  # If not, Debian's rules stand in for its own, as they are the strictest.

    @property
    def is_installed(self) -> bool:
        return self.path is not None

    def why_unknown(self) -> Problem | None:
        if self.is_known:
            return None
        return Problem(
            f"{self.path} does not belong to Debian cron, cronie or busybox crond, and another cron, such as "
            "systemd-cron, would run a guarded line wrongly or not at all",
            "install one of those three",
        )

    def serves(self, user: str) -> bool:
        """Whether it lists and stores the user's table. It refuses a deleted user, though their table stays."""
        return self.is_installed and users.user_exists(user) and self.why_barred(user) is None

    def why_barred(self, user: str) -> Problem | None:
        """Why it keeps root from that user's table. Debian's alone does, and its cron runs the table all the same."""
        has_this_rule = self.is_installed and self.is_known and self.dialect.is_a(DEBIAN)
        if not has_this_rule or not users.is_root() or user == "root" or not users.user_exists(user):
            return None
        refuses = "the crontab command refuses that user's table, even to root"
        allowed = _names_in(ALLOW_FILE)
        if allowed is not None and user not in allowed:
            return Problem(
                f"{ALLOW_FILE} does not list {user}, so {refuses}", f"add the line {user}, ending in a newline"
            )
        if allowed is None and user in (_names_in(DENY_FILE) or ()):
            return Problem(f"{DENY_FILE} lists {user}, so {refuses}", "remove that line")
        return None

    def listed(self, table: Table) -> str | None:
        """What it shows for the table's owner, or None if they have no table."""
        if not self.is_installed:
            return None
        # Left to itself, Debian's hides the first three comments, whoever wrote them.
        done = users.run([*self._command_for(table), "-l"], variables={"CRONTAB_NOHEADER": "N"})
        if done.succeeded:
            return self.dialect.split_header(done.stdout)[1]
        if _NO_TABLE.search(done.stderr):
            return None
        if "not allowed to use this program" in done.stderr:
            raise Refusal(
                f"cannot read {table.label}, as the crontab command refuses that user: {_way_in(table.owner)}"
            )
        raise Refusal(f"cannot read {table.label}: {done.complaint}")

    def store(self, table: Table) -> None:
        done = users.run([*self._command_for(table), "-"], table.text, keep_open=lock.held)
        # The comparison is for a full disk, on which some crontab commands store half a table and exit 0.
        if not done.succeeded or (self.listed(table) or "") != table.text:
            said = redacted(done.stderr or done.stdout)
            reason = " ".join(said.split()) or "it stored something else, so is the disk full?"
            raise Refusal(f"crontab refused the new table of {table.owner}: {reason.rstrip('.')}")

    def _command_for(self, table: Table) -> list[str]:
        program = self.path or "crontab"
        return [program, "-u", table.owner] if users.is_root() else [program]


@lru_cache(maxsize=None)
def identify_cron() -> CronProgram:
    path = shutil.which("crontab", path=f"{os.environ.get('PATH', '')}:{users.CRON_PATH}")
    if path is None:
        return CronProgram(None, DEBIAN if os.path.exists("/etc/debian_version") else CRONIE)
    # A crontab command that has no -V prints its usage instead.
    version = users.run([path, "-V"])
    answer = f"{version.stdout} {version.stderr}"
    if "cronie" in answer or "host in cluster" in answer:
        return CronProgram(path, replace(CRONIE, spool=_spool_of_cronie(path)))
    if "BusyBox" in answer:
        return CronProgram(path, BUSYBOX)
    if "per 1003.2" in answer or "3.0pl1" in answer:
        return CronProgram(path, replace(DEBIAN, takes_empty_values=_debian_accepts(path, "EMPTY=\n")))
    return CronProgram(path, DEBIAN, is_known=False)


@lru_cache(maxsize=None)
def _names_in(path: str) -> list[str] | None:
    """The users in cron.allow or cron.deny, or None if there is no such file."""
    text = files.text_or_none(path)
    return None if text is None else text.split("\n")[:-1]  # Debian's misreads a last line that has no newline.


def _way_in(user: str) -> str:
    """The fix for a user whom the command refuses, and who may be unable to read either file."""
    if os.path.exists(DENY_FILE) and not os.path.exists(ALLOW_FILE):
        return f"remove {user} from {DENY_FILE}"
    return f"list {user} in {ALLOW_FILE}, and let the command read that file"


def _spool_of_cronie(path: str) -> str:
    """Each distribution compiles in its own."""
    named = _SPOOL_IN_PROGRAM.findall(files.text_or_none(path) or "")
    return next(filter(os.path.isdir, [*named, *USUAL_SPOOLS]), CRONIE.spool)


def _debian_accepts(path: str, table: str) -> bool:
    # Only Debian's command takes -n to mean a dry run.
    return users.run([path, "-n", "-"], table).succeeded
