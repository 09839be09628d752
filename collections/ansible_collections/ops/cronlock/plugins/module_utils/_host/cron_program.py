"""The crontab command: which cron it belongs to, and listing and storing users' tables through it."""

from __future__ import annotations

import os
import re
import shutil
from dataclasses import dataclass, replace

from .._core.secrets import redacted
from .._crontab.dialect import BUSYBOX, CRONIE, DEBIAN, Dialect
from .._crontab.table import Table
from .._refusal import Failure, Refusal
from . import files, lock, users
from .memory import once_per_task

# SUSE's, Debian's and Red Hat's. The last is the parent of the others, so it always exists where they do.
USUAL_SPOOLS = ("/var/spool/cron/tabs", "/var/spool/cron/crontabs", "/var/spool/cron")
_SPOOL_IN_PROGRAM = re.compile(r"\0(/[\w/]*spool/cron[\w/]*)\0", re.A)
_NO_TABLE = re.compile(r"no crontab for|can't open.*No such file")


@dataclass(frozen=True)
class CronProgram:
    path: str | None  # Of the crontab command, if there is one.
    dialect: Dialect
    is_known: bool = True  # If not, Debian's rules stand in for its own, as they are the strictest.

    @property
    def is_installed(self) -> bool:
        return self.path is not None

    def why_unknown(self) -> Failure | None:
        if self.is_known:
            return None
        return Failure(
            f"{self.path} does not belong to Debian cron, cronie or busybox crond, and another cron, such as "
            "systemd-cron, would run a guarded line wrongly or not at all: install one of those three"
        )

    def serves(self, table: Table) -> bool:
        """It refuses a user who has been deleted, though their table stays."""
        return self.is_installed and users.user_exists(table.owner)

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


@once_per_task
def identify() -> CronProgram:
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


def _spool_of_cronie(path: str) -> str:
    """Each distribution compiles in its own."""
    named = _SPOOL_IN_PROGRAM.findall(files.text_or_none(path) or "")
    return next(filter(os.path.isdir, [*named, *USUAL_SPOOLS]), CRONIE.spool)


def _debian_accepts(path: str, table: str) -> bool:
    # Only Debian's command takes -n to mean a dry run.
    return users.run([path, "-n", "-"], table).succeeded
