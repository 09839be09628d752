"""Names a command after what it does: `certbot`, and not after the `perl` that sleeps before it."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from ..._crontab import shell

LONGEST_STEM = 32
_LONGEST_DETAIL = 16
LONGEST_ENDING = 2 * (1 + _LONGEST_DETAIL)  # Of all that follows the stem, but for a counter.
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
_NOISE = re.compile(r"\$\[[^][]*\]|\\(e|033)\[[\d;]*m")  # Bash's old arithmetic, and a terminal's colours.
_POWER = re.compile(r"(?:(?:/usr)?/s?bin/)?(reboot|shutdown|poweroff|halt|systemctl|init|telinit)")
_OPTIONS_WITH_A_VALUE = {
    **dict.fromkeys(("sudo", "su", "runuser"), ("-u", "-g", "-s")),
    "xargs": ("-I", "-E", "-a", "-d", "--arg-file", "--delimiter"),
}


class Naming(NamedTuple):
    stem: str
    details: list[str]  # Words to tell it from other jobs with that stem, best first.
    lesser_details: list[str]  # Any other word of the command, for when none of those does.


def naming_of(command: str, file: str = "", user: str = "") -> Naming:
    """`file` is the line's file in cron.d, if it has one."""
    command = _NOISE.sub("", command)
    steps = _steps(command)
    power = next(filter(None, map(_power_action, steps)), "")
    folders = [word for step in steps if step[0] == "cd" for word in step[1:2]]
    working = [step for step in steps if not _DOES_NO_WORK.fullmatch(os.path.basename(step[0]))]
    working.sort(key=lambda step: _SELDOM_THE_WORK.fullmatch(os.path.basename(step[0])) is not None)
    program, *arguments = working[0] if working else [_NAMELESS]
    stem = _slug(_SUFFIX.sub("", os.path.basename(program)), LONGEST_STEM) or _NAMELESS
    subjects = _details([word for before, word in zip([program, *arguments], arguments) if before != "-u"])
    files = _details([file])
    homes = _details([*reversed(program.split("/")[:-1]), *folders])
    if power:
        subjects.insert(0, stem)
        stem = power
    elif stem == "run-parts" and subjects:
        stem = subjects.pop(0)
    elif _TOOLS.fullmatch(stem) and subjects:
        stem = f"{stem}-{subjects.pop(0)}"
    elif _WORDY_TOOLS.fullmatch(stem):
        stem = "-".join([stem, *subjects[:2]])
    elif _VAGUE.fullmatch(stem) and homes:
        stem = f"{homes.pop(0)}-{stem}"
    elif len(stem) <= _LONGEST_VAGUE_NAME and files and stem not in files[0]:
        stem = f"{files[0]}-{stem}"
    details = [*subjects, *homes, *files, *_details([user])]
    all_words = re.sub(r"\d?>&[\d-]|\d?>+", " ", command).split()  # With the targets of redirects.
    lesser = [detail for words in (*working, all_words) for detail in _lesser_details(words)]
    return Naming(stem, _not_in(stem, details), _not_in(stem, lesser))


def _not_in(stem: str, details: Sequence[str]) -> list[str]:
    return [detail for detail in dict.fromkeys(details) if f"-{detail}-" not in f"-{stem}-"]


def schedule_in_words(schedule: str) -> str:
    """Such as `daily`, `at-0330` or `every-5`."""
    time_of_day = re.match(r"(\d+) (\d+) ", schedule)
    if time_of_day:
        schedule = f"at {time_of_day[2]:0>2}{time_of_day[1]:0>2} {schedule[time_of_day.end() :]}"
    schedule = re.sub(r"^(\d+) \* ", r"minute \1 ", schedule)
    return _slug(schedule.replace("*/", "every "), _LONGEST_DETAIL) or "every-minute"


def _power_action(step: Sequence[str]) -> str:
    """Return `reboot` or `shutdown` if the step does that to the host."""
    program = _POWER.fullmatch(step[0])
    if program is None:
        return ""
    arguments = set(step[1:])
    if program[1] == "shutdown":
        if arguments & {"-c", "-k", "--show"}:
            return ""
        return "reboot" if any(re.fullmatch(r"-[a-z]?r[a-z]?|--reboot", word) for word in arguments) else "shutdown"
    actions = arguments if program[1] in ("systemctl", "init", "telinit") else {program[1]}
    if program[1] == "systemctl":
        actions -= {"0", "6"}  # Only init takes a runlevel.
    if actions & {"reboot", "6"}:
        return "reboot"
    return "shutdown" if actions & {"poweroff", "halt", "0"} else ""


def _steps(command: str, depth: int = 0) -> list[list[str]]:
    """Each program that the command starts, with its arguments. One that xargs starts comes before what feeds it."""
    steps: list[list[str]] = []
    pipe_start = 0
    for simple in shell.commands(command):
        if not simple.is_piped:
            pipe_start = len(steps)
        all_words = [word.value for word in simple.after_assignments()]
        words = _from_program_on(all_words)
        found = [words] if words else []
        if words and " " in words[0] and depth < shell.DEEPEST_QUOTING:  # As after `sh -c`.
            found = _steps(words[0], depth + 1)
        if "xargs" in map(os.path.basename, all_words[: -len(words)]):
            paths = [word for step in steps[pipe_start:][:1] for word in step[1:] if "/" in word]
            steps[pipe_start:pipe_start] = [step + paths for step in found]
        else:
            steps += found
    return steps


def _from_program_on(words: list[str]) -> list[str]:
    front = ""
    names_to_pass = 0  # Such as that of sudo's user.
    for index, word in enumerate(words):
        name = os.path.basename(word)
        if _INTERPRETERS.fullmatch(front) and word in ("-e", "-r", "-c"):
            return [front]  # Its program has no name.
        if word in _OPTIONS_WITH_A_VALUE.get(front, ()):
            names_to_pass += 1
        elif front and (_SETTING.fullmatch(word) or word == "run"):
            continue
        elif names_to_pass and " " not in word.strip():
            names_to_pass -= 1
        elif shell.leads_to_command(name) or name == "xargs" or _INTERPRETERS.fullmatch(name):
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
            details.append(_slug(name, _LONGEST_DETAIL))
    return details


def _lesser_details(words: Sequence[str]) -> list[str]:
    """Each argument, whole and in parts: options, numbers, folders, and the path and query of a URL."""
    details = []
    for before, word in zip(["", *words], words):
        if re.fullmatch(r"--?[A-Za-z][\w-]+ [+-]?\d+[A-Za-z]?", f"{before} {word}"):
            word = f"{before} {word}"  # `days-7` says more than `7`.
        elif re.fullmatch(r"--?[A-Za-z][\w-]*=\D.*", word):
            word = word.partition("=")[2]
        for segment in reversed(re.split(r"[/?&]", word)):
            name = re.sub(r"(?<=\w)\.[a-z]{2,4}$", "", segment)
            details.append(_slug(name, len(name)))
            details += re.findall(r"[A-Za-z][a-z]{2,}\d*|[A-Z]{3,}(?![a-z])|\d+", segment)
    details = [detail.lower() for detail in details if 0 < len(detail) <= _LONGEST_DETAIL]
    return [detail for detail in details if not _SAYS_NOTHING.fullmatch(detail)]


def _slug(text: str, longest: int) -> str:
    """Cut between words, if it has to be cut."""
    slug = re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")
    if len(slug) <= longest:
        return slug
    return slug[: longest + 1].rpartition("-")[0] or slug[:longest]
