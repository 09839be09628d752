"""What is cronlock's own in a launch: its config file, its settings, and the ways of its original."""

from __future__ import annotations

import os
import re
import sys

from ..._model import history
from ..._model.errors import EarlyExit, GuardError
from ..._model.job import AUTO, PER_LAUNCH
from ..._model.keys import default_key
from ..._model.record import TYPE_CHECKING
from ..._model.text import printable
from ..._store.processes import descendants, send
from ..._store.settings import CONFIG_NAME, SECRETS, SYSTEM_CONFIG, UNNAMED_REDIS, VARIABLES, Settings
from ..._store.system import clock, given_environment, on_terminal, read_file, readable, say, signal, variables_in
from ..context import Setup
from ..due import CRON
from .lock import RedisGroupLock, RedisLock
from .nodes import load_redis_py

if TYPE_CHECKING:
    from ..._store.record_files import JournalFile
    from ..command_line import CommandLine
    from ..context import Denied, Lock
    from ..due import Due, Timing
    from ..reporters import Reporters


LONGEST_READING = 60.0
_CHECK_INTERVAL = 0.002
_PIPE_CAPACITY = 1 << 20
_AS_IT_IS = '. "$0"'
_WITHOUT_CARRIAGE_RETURNS = """eval "$(tr -d '\\r' <"$0")\""""
# printf is built into every shell, so no password shows in the process list.
_REPORT = """
umask >&9
printf '%s\\0' "$PWD" {settings} >&9
exec /bin/cat /proc/self/environ >&9
"""
_COMPLAINT = r":(?: eval:)? (?:line )?(\d+):.*?(: No such file or directory|: Permission denied)?$"
_REPORT_FD = 9
_SET_BY_THE_SHELL = (b"_", b"SHLVL", b"PWD", b"OLDPWD")


class CronlockSetup(Setup):
    def __init__(self, line: CommandLine) -> None:
        self._settings, self.environment = read_settings(line)
        self._is_by_hand = line.caller != CRON
        self.argv = line.words
        self.job = line.job.replace(
            key=self._settings.text("KEY") or default_key(line.words),
            lease=self._settings.lease,
            timeout=AUTO if line.job.timeout == AUTO else self._settings.timeout,
            verbose=self._settings.verbose,
        )

    def locks(
        self, timing: Timing | None, due: Due, journal: JournalFile | None, reporters: Reporters
    ) -> tuple[Lock, Lock | None]:
        job = self.job
        settings = self._settings
        if not self.argv and not (settings.reset and settings.text("KEY")):
            raise GuardError("no command to run: see cronlock --help")
        if not settings.is_named and not job.is_hand_written:
            raise GuardError(UNNAMED_REDIS)
        own = RedisLock(job, self.argv, settings, timing, due, journal, reporters.history)
        if settings.reset:
            done = own.reset()
            if job.verbose or on_terminal():
                say(f"cronlock: {done}")
            raise EarlyExit(self.exit_codes.not_run)
        return own, RedisGroupLock(job, self.argv, settings, own) if job.lock_group else None

    def explain(self, denied: Denied, was_reported: bool) -> None:
        is_wanted = denied.outcome == history.FAILED or self.job.verbose or self._is_by_hand or on_terminal()
        if is_wanted and not was_reported:
            say(f"{self.job.label} did not run: {denied.reason()}")


def read_settings(line: CommandLine) -> tuple[Settings, dict[bytes, bytes]]:
    """Return the settings, and the job's environment."""
    environment = given_environment()
    variables = {name: os.environ.get(name, "") for name in VARIABLES}
    path = find_config(line.config or os.environ.get("CRONLOCK_CONFIG", ""))
    reader = ConfigReader(path, VARIABLES, environment, line.words) if path else None
    load_redis_py()
    if reader:
        variables, environment = reader.result()
    variables.update((name, os.environ.get(name, "")) for name in PER_LAUNCH)
    for name in SECRETS:
        environment.pop(f"CRONLOCK_{name}".encode(), None)
    return Settings({**variables, **line.settings}), environment


def find_config(named: str) -> str | None:
    if named:
        return os.path.abspath(named)
    beside_the_guard = os.path.join(os.path.dirname(os.path.realpath(sys.argv[0])), CONFIG_NAME)
    return next(filter(os.path.lexists, (beside_the_guard, SYSTEM_CONFIG)), None)


class ConfigReader:
    """Starts the shell at once, so that it works while the guard imports redis-py."""

    def __init__(self, path: str, names: list[str], environment: dict[bytes, bytes], command: list[str]) -> None:
        self._path = path
        self._names = names
        self._environment = environment
        try:
            load = _WITHOUT_CARRIAGE_RETURNS if b"\r\n" in read_file(path) else _AS_IT_IS
        except OSError as error:
            fix = ": list this user in the role's cronlock_config_readers" if isinstance(error, PermissionError) else ""
            raise GuardError(
                f"cannot read the config file {printable(path)} (CRONLOCK_CONFIG): {error.strerror}{fix}"
            ) from error
        report = _REPORT.format(settings=" ".join(f'"${{{name}-}}"' for name in names))
        self._report, report_end = os.pipe()
        self._errors, errors_end = os.pipe()
        os.set_inheritable(report_end, True)  # In case it has the very number that it is to be given.
        shell = "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"
        streams = [
            (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
            (os.POSIX_SPAWN_DUP2, errors_end, 2),
            (os.POSIX_SPAWN_DUP2, report_end, _REPORT_FD),
        ]
        if not os.get_inheritable(1):  # The caller closed it, and an `echo` that failed would look like a mistake.
            streams.append((os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0))
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If ignored, it would discard the shell's exit status.
        # pylint: disable-next=ansible-bad-function  # This runs in the guard, where there is no module.
        self._pid = os.posix_spawn(
            shell, [shell, "-c", f"{load} 9>&-{report}", path, *command], environment, file_actions=streams
        )
        os.close(report_end)
        os.close(errors_end)

    def result(self) -> tuple[dict[str, str], dict[bytes, bytes]]:
        """The settings, and the job's environment with the file's exports. Its umask and folder become ours."""
        status, report, errors = self._wait_for_shell()
        state, *fields = report.split(b"\0")
        # The shell's own words would quote the line, and with it perhaps a password.
        mistake = re.search(f"^{re.escape(self._path)}{_COMPLAINT}", errors, re.M)
        if mistake:
            fix = ": write NAME=value with no space around the =, and put special characters in single quotes"
            raise GuardError(
                f"the config file {printable(self._path)} has a mistake in line {mistake[1]}{mistake[2] or fix}"
            )
        if errors:
            say(errors.rstrip("\n"))
        if os.WIFSIGNALED(status):
            raise GuardError(
                f"the shell that read the config file {printable(self._path)} died of signal {os.WTERMSIG(status)}"
            )
        if status or len(fields) <= len(self._names):
            # It ran `exit`, which under the original is a way to keep a host from running jobs.
            raise EarlyExit(os.WEXITSTATUS(status))
        mask, folder = state.split(b"\n", 1)
        os.umask(int(mask, 8))
        if os.access(folder, os.X_OK):
            os.chdir(folder)
        exported = variables_in(fields[len(self._names) :])
        environment = {name: value for name, value in exported.items() if name not in _SET_BY_THE_SHELL}
        environment.update((name, self._environment[name]) for name in _SET_BY_THE_SHELL if name in self._environment)
        return dict(zip(self._names, map(os.fsdecode, fields))), environment

    def _wait_for_shell(self) -> tuple[int, bytes, str]:
        """Its wait status, report and errors. The pipes may outlast it, in something that it left in the background."""
        deadline = clock() + LONGEST_READING
        received = {self._report: b"", self._errors: b""}
        open_pipes = list(received)
        while clock() < deadline:
            has_ended, status = os.waitpid(self._pid, os.WNOHANG)
            for pipe in readable(open_pipes, clock() if has_ended else clock() + _CHECK_INTERVAL):
                data = os.read(pipe, _PIPE_CAPACITY)
                received[pipe] += data
                if not data:
                    open_pipes.remove(pipe)
            if has_ended:
                os.close(self._report)
                os.close(self._errors)
                return status, received[self._report], os.fsdecode(received[self._errors])
        self._kill_shell()
        raise GuardError(
            f"the config file {printable(self._path)} was still running after {LONGEST_READING:g} s: "
            "remove the command in it that hangs, or put `timeout` before it"
        )

    def _kill_shell(self) -> None:
        send(self._pid, signal.SIGSTOP)  # Or it would go on to its next command.
        for process in descendants(self._pid):
            send(process.pid, signal.SIGKILL)
        send(self._pid, signal.SIGKILL)
