"""What a hand-written cronlock line takes from files, and would lose if our entry took its place."""

from __future__ import annotations

import os
import re
import shutil

from .._crontab.calls import Call
from .._crontab.table import Row
from .._guard.config_file import CONFIG_NAME, SYSTEM_CONFIG
from .._refusal import Refusal
from . import users
from .fleet import caller_of


def config_of(row: Row, call: Call, bin_dir: str) -> str:
    """The text of the line's config file. Refuses if a guard in `bin_dir` would then take another lock."""
    home = getattr(users.account(row.user), "pw_dir", "/")
    named = dict(caller_of(row).variables).get("CRONLOCK_CONFIG")
    ours = [os.path.join(bin_dir, CONFIG_NAME), SYSTEM_CONFIG]
    path = named or next(filter(os.path.exists, ours), "")
    if not named:
        beside = os.path.join(os.path.dirname(os.path.realpath(_program(row, call, home, bin_dir))), CONFIG_NAME)
        theirs = next(filter(os.path.exists, (beside, SYSTEM_CONFIG)), "")
        if os.path.realpath(theirs) != os.path.realpath(path):
            raise Refusal(
                f"its cronlock reads {theirs or 'no config'}, and ours would not: keep one, in {SYSTEM_CONFIG}"
            )
    text = users.run(["head", "-c", "65536", "--", path], user=row.user)[1] if path else ""
    if re.search(r"^[^#\n]*CRONLOCK_KEY=", text, re.M):
        raise Refusal(f"{path} sets its key: set CRONLOCK_KEY on the line instead")
    return text


def _program(row: Row, call: Call, home: str, bin_dir: str) -> str:
    word = re.sub(r"^(~|\$HOME|\$\{HOME\})(?=/)", lambda match: row.environment.get("HOME", home), call.program.value)
    if "/" not in word:
        return shutil.which(word, path=row.environment.get("PATH", users.CRON_PATH)) or os.path.join(bin_dir, word)
    if not word.startswith("/") or re.search(r"[$`*?\0]", word):
        raise Refusal(f"only a shell can tell where {call.program.value} and its config are: write its full path")
    return word
