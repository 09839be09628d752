"""Names a command after what it does: `certbot`, and not after the `perl` that sleeps before it."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from ..._crontab import shell

LONGEST_STEM = 32
LONGEST_DETAIL = 16
_NAMELESS = "job"
_LONGEST_VAGUE_NAME = 5  # Alone, `trim` says less than `zfs-trim`.
_INTERPRETERS = re.compile(r"(python|php|ruby|perl|node|java)[0-9.]*|Rscript")
_SETTING = re.compile(r"-.*|[0-9.]+[smhd]?|\w+=.*")
_DOES_NO_WORK = re.compile(
    r"cd|test|\[\[?|\.|source|export|umask|ulimit|set|sleep|true|false|:|exit|command|which|type|fi|done|\}"
    r"|for|while|until"
)
_SELDOM_THE_WORK = re.compile(r"echo|printf|date|mkdir|touch|logger|cat|grep|pgrep|ps|pidof|mountpoint|mail|tee|perl")
# Programs that do whatever their first argument says, and those that take two to say it.
_TOOLS = re.compile(r"find|rm|cp|mv|tar|curl|wget|rsync|ssh|git|make|npm|yarn|artisan|console|manage|rake|rails|drush")
_WORDY_TOOLS = re.compile(r"docker|podman|systemctl|service|aws|wp")
_VAGUE = re.compile(r"run|main|start|cron|job|script|index|task")
_SAYS_NOTHING = re.compile(r"s?bin|usr|local|lib|opt|srv|var|etc|home|root|www|dev|null|scripts?|current|exec|run")
_SUFFIX = re.compile(r"\.(sh|bash|py|pl|rb|php|js|jar|r)$", re.I)


class Naming(NamedTuple):
    stem: str
    details: list[str]  # Words to tell it from other jobs with that stem, best first.


def naming_of(command: str, file: str = "", user: str = "") -> Naming:
    """`file` is the line's file in cron.d, if it has one."""
    steps = _steps(command)
    folders = [word for step in steps if step[0] == "cd" for word in step[1:2]]
    working = [step for step in steps if not _DOES_NO_WORK.fullmatch(os.path.basename(step[0]))]
    working.sort(key=lambda step: _SELDOM_THE_WORK.fullmatch(os.path.basename(step[0])) is not None)
    program, *arguments = working[0] if working else [_NAMELESS]
    stem = _slug(_SUFFIX.sub("", os.path.basename(program)), LONGEST_STEM) or _NAMELESS
    subjects = _details([word for before, word in zip([program, *arguments], arguments) if before != "-u"])
    files = _details([file])
    homes = _details([*reversed(program.split("/")[:-1]), *folders])
    if stem == "run-parts" and subjects:
        stem = subjects.pop(0)
    elif _TOOLS.fullmatch(stem) and subjects:
        stem = f"{stem}-{subjects.pop(0)}"
    elif _WORDY_TOOLS.fullmatch(stem):
        stem = "-".join([stem, *subjects[:2]])
    elif _VAGUE.fullmatch(stem) and homes:
        stem = f"{homes.pop(0)}-{stem}"
    elif len(stem) <= _LONGEST_VAGUE_NAME and files and stem not in files[0]:
        stem = f"{files[0]}-{stem}"
    details = dict.fromkeys([*subjects, *homes, *files, *_details([user])])
    return Naming(stem, [detail for detail in details if detail not in stem])


def _steps(command: str, depth: int = 0) -> list[list[str]]:
    """Each program that the command starts, with its arguments."""
    steps = []
    for simple in shell.commands(command):
        words = _from_program_on([word.value for word in simple.after_assignments()])
        if words and " " in words[0] and depth < shell.DEEPEST_QUOTING:  # As after `sh -c`.
            steps += _steps(words[0], depth + 1)
        elif words:
            steps.append(words)
    return steps


def _from_program_on(words: list[str]) -> list[str]:
    front = ""
    names_to_pass = 0  # Such as that of sudo's user.
    for index, word in enumerate(words):
        name = os.path.basename(word)
        if _INTERPRETERS.fullmatch(front) and word in ("-e", "-r", "-c"):
            return [front]  # Its program has no name.
        if front in ("sudo", "su", "runuser") and word in ("-u", "-g", "-s"):
            names_to_pass += 1
        elif front and (_SETTING.fullmatch(word) or word == "run"):
            continue
        elif names_to_pass and " " not in word:
            names_to_pass -= 1
        elif shell.leads_to_command(name) or _INTERPRETERS.fullmatch(name):
            front = name
            names_to_pass = int(name in ("su", "flock"))
        else:
            return words[index:]
    return []


def _details(words: Sequence[str]) -> list[str]:
    details = []
    for word in words:
        host_or_file = re.sub(r"^\w+://(?:www\.)?([^/:?]*).*", r"\1", word)
        name = _SUFFIX.sub("", os.path.basename(host_or_file.rstrip("/*")))
        is_word = re.fullmatch(r"[A-Za-z][\w.:-]*", name) is not None and not word.startswith("-")
        if is_word and not _SAYS_NOTHING.fullmatch(name):
            details.append(_slug(name, LONGEST_DETAIL))
    return details


def _slug(text: str, longest: int) -> str:
    """Cut between words, if it has to be cut."""
    slug = re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")
    if len(slug) <= longest:
        return slug
    return slug[: longest + 1].rpartition("-")[0] or slug[:longest]
