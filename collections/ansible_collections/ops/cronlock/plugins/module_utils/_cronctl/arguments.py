"""cronctl's command line."""

from __future__ import annotations

import argparse
import difflib
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from .._model.options import YEAR, BadValue, Duration
from .._store.system import VERSION
from .screen import visible

_DESCRIPTION = "See and control this host's guarded cron jobs. Root sees every job, and a user their own."
_EXIT_CODES = """\
exit codes:
  0 done, 1 failed, 2 wrong usage, 4 no such job; `run` passes on the job's"""
_TIME = "in the job's zone, as 2027-01-14 or '2027-01-14 02:30'"
_COMMANDS = {
    "list": ("one line a job: its state, last run and next run (the default)", ["", "list --user app --json"]),
    "show": ("a job's settings, holder and history", ["show backup"]),
    "ticks": ("what became of each time that a job was due", ["ticks backup", "ticks backup --since 2027-01-14"]),
    "output": ("what a job last printed, or has printed so far", ["output backup --failed"]),
    "run": ("run a job now, under its lock", ["run backup", "run billing --tick 2027-01-14 --again"]),
    "backfill": ("run the ticks that a job missed, oldest first", ["backfill billing --since 2027-01-14 --dry-run"]),
    "stop": ("end a job's run on this host", ["stop backup", "stop billing --force"]),
    "pause": ("start no more runs", ["pause billing --fleet", "pause --all --reason deploy --wait 10m"]),
    "resume": ("lift pauses", ["resume backup", "resume --all --reason deploy"]),
    "verify": ("look for problems in every crontab, and exit 1 on an error", ["verify"]),
}


class _Parser(argparse.ArgumentParser):
    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        sys.stdout.flush()  # While a closed pipe can still be caught.
        super().exit(status, message)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {visible(message)}\nSee `{self.prog} --help`.\n")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _parser()
    # As with systemctl, these may also come before the command, or with none.
    shared, rest = _shared_flags().parse_known_args(argv)
    if not rest:
        rest = ["list"]
    if not rest[0].startswith("-") and rest[0] not in _COMMANDS:
        near_misses = difflib.get_close_matches(rest[0], _COMMANDS, n=1)
        advice = f"did you mean {near_misses[0]}?" if near_misses else f"choose from {', '.join(_COMMANDS)}"
        parser.error(f"there is no command {rest[0]!r}: {advice}")
    options = parser.parse_args(rest)
    vars(options).update(vars(shared))
    if options.json and options.command not in ("list", "show", "ticks", "verify"):
        parser.error(f"--json is for list, show, ticks and verify, not {options.command}")
    if options.user and options.command == "verify":
        parser.error("verify takes no --user, as one user's line can harm another's")
    if options.command == "run" and options.again and options.tick is None:
        parser.error("--again needs to know which tick: add --tick")
    if options.command in ("pause", "resume"):
        ways_to_choose = [bool(options.names), options.job_set is not None, options.all]
        if ways_to_choose.count(True) != 1:
            parser.error(f"{options.command} needs one of these: the names of jobs, --set or --all")
    return options


def _parser() -> _Parser:
    all_examples = [example for summary, examples in _COMMANDS.values() for example in examples]
    parser = _Parser(
        prog="cronctl",
        description=_DESCRIPTION,
        epilog=f"{_listed(all_examples)}\n\n{_EXIT_CODES}",
        parents=[_shared_flags()],
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"cronctl {VERSION}")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND", required=True)
    for name, (summary, examples) in _COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=_listed(examples),
            parents=[_shared_flags()],
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        _add_own_arguments(name, command)
    return parser


def _shared_flags() -> _Parser:
    parser = _Parser(prog="cronctl", add_help=False, allow_abbrev=False)
    parser.add_argument("--user", help="only that user's jobs, as when two have one name")
    parser.add_argument(
        "--cron-file",
        dest="cron_files",
        metavar="FILE",
        action="append",
        type=_table_path,
        default=[],
        help="also read this table, which is outside /etc/cron.d; may be repeated",
    )
    parser.add_argument("--json", action="store_true", help="for list, show, ticks and verify: print JSON")
    return parser


def _add_own_arguments(name: str, command: argparse.ArgumentParser) -> None:
    if name in ("show", "ticks", "output", "run", "backfill", "stop"):
        command.add_argument("name", metavar="NAME", type=str.strip)
    if name in ("ticks", "backfill"):
        command.add_argument("--since", metavar="TIME", required=name == "backfill", help=_TIME)
        command.add_argument("--until", metavar="TIME", help="a date stands for all of that day")
    if name == "backfill":
        command.add_argument("--failed", action="store_true", help="also those that started and did not succeed")
        command.add_argument("--dry-run", action="store_true", help="list them, and run nothing")
    if name == "stop":
        command.add_argument("--force", action="store_true", help="also end another host's hold on the lock")
    if name == "output":
        command.add_argument("--failed", action="store_true", help="of its last failure, however long ago")
    if name == "run":
        which = command.add_mutually_exclusive_group()
        which.add_argument("--tick", metavar="TIME", help=f"run that past tick, as that tick: {_TIME}")
        which.add_argument("--missed", action="store_true", help="as --tick, with the latest that was missed")
        command.add_argument("--again", action="store_true", help="with --tick: even if that has started, or may have")
    if name in ("pause", "resume"):
        command.add_argument("names", metavar="NAME", nargs="*", type=str.strip)
        command.add_argument("--set", dest="job_set", metavar="SET", type=str.strip, help="every job of that job_set")
        command.add_argument("--all", action="store_true", help="every job")
        command.add_argument("--fleet", action="store_true", help="for fleet jobs: on every host, new ones too")
    if name == "pause":
        command.add_argument("--reason", metavar="TEXT", help="why; it is shown with the pause")
        command.add_argument("--wait", metavar="DURATION", type=_duration, help="wait so long for their runs to end")
    if name == "resume":
        command.add_argument("--reason", metavar="TEXT", help="lift only the pauses with that reason")


def _table_path(text: str) -> str:
    """A mistyped path would pass for a table with no jobs."""
    if not os.path.exists(text):
        raise argparse.ArgumentTypeError(f"there is no file {text!r}")
    return os.path.abspath(text)


def _duration(text: str) -> float:
    try:
        return float(Duration(0, YEAR).from_yaml(text))
    except BadValue as error:
        raise argparse.ArgumentTypeError(f"{text!r} {error}") from error


def _listed(examples: Sequence[str]) -> str:
    return "\n".join(["examples:", *(f"  cronctl {example}".rstrip() for example in examples)])
