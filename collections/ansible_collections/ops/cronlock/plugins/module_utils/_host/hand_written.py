"""What a hand-written cronlock line takes from files, and would lose if our entry took its place."""

from __future__ import annotations

import os
import re
import shutil

from .._crontab.calls import Call
from .._crontab.table import Row
from .._guard.cli.config_file import CONFIG_NAME, SYSTEM_CONFIG
from .._refusal import Refusal
from . import users
from .caller import caller_of


def config_of(row: Row, call: Call, bin_dir: str) -> str:
    """The text of the line's config file. Refuses if a guard in `bin_dir` would then take another lock."""
    path = dict(caller_of(row).variables).get("CRONLOCK_CONFIG")
    if not path:
        path = _config_for_programs_in(bin_dir)
        program = os.path.realpath(_program(row, call, bin_dir))
        theirs = _config_for_programs_in(os.path.dirname(program))
        if os.path.realpath(theirs) != os.path.realpath(path):
            raise Refusal(
                f"its cronlock reads {theirs or 'no config'}, and ours would not: keep one, in {SYSTEM_CONFIG}"
            )
    # The user names the file, so it is read with their rights and not with root's.
    text = users.run(["head", "-c", "65536", "--", path], user=row.user).stdout if path else ""
    if re.search(r"^[^#\n]*CRONLOCK_KEY=", text, re.M):
        raise Refusal(f"{path} sets its key: set CRONLOCK_KEY on the line instead")
    return text


def _config_for_programs_in(folder: str) -> str:
    """Empty if there is none."""
    candidates = (os.path.join(folder, CONFIG_NAME), SYSTEM_CONFIG)
    return next(filter(os.path.exists, candidates), "")


def _program(row: Row, call: Call, bin_dir: str) -> str:
    account = users.account(row.user)
    home = row.environment.get("HOME", account.pw_dir if account else "/")
    word = re.sub(r"^(~|\$HOME|\$\{HOME\})(?=/)", lambda match: home, call.program.value)
    if "/" not in word:
        return shutil.which(word, path=row.environment.get("PATH", users.CRON_PATH)) or os.path.join(bin_dir, word)
    if not word.startswith("/") or re.search(r"[$`*?\0]", word):
        raise Refusal(f"only a shell can tell where {call.program.value} and its config are: write its full path")
    return word
