"""The host's processes, from /proc, and how a guard hides among them and is still recognised."""

from __future__ import annotations

import _ctypes  # `ctypes` itself takes several times as long to import.
import fcntl
import os

from .._model.holders import Holder
from .._model.job import CRONLOCK, SOLO, Job
from .._model.options import job_of, split_flags
from .._model.record import TYPE_CHECKING, Record
from .._model.text import printable
from .system import read_file, signal

if TYPE_CHECKING:
    from .._model.job import Guard


CHILDREN = "children"  # Each thread has this file, if the kernel was built with CONFIG_PROC_CHILDREN.

PR_SET_NAME = 15
# Jobs search the process list for words such as `watchdog`, so our helpers' names hold none.
WATCHDOG_NAME = "clk-w"
RELAY_NAME = "clk-o"
SENDER_NAME = "clk-p"
WATCHDOG_NAMES = (WATCHDOG_NAME, "job-watchdog")  # A run that began before an upgrade may have the second.
# A pipe that holds a guard's arguments, once its title has taken their place. Only its user and root can open that.
ARGUMENTS_FD = 246
_PIPE_CAPACITY = 1 << 16

LONGEST_COMMAND = 300

KILL_DELAY = 5.0

STOP_SIGNAL = signal.SIGALRM


class Process:
    def __init__(self, pid: int) -> None:
        head, tail = read_file(f"/proc/{pid}/stat").rsplit(b") ", 1)
        fields = tail.split()  # From the third field of proc(5) on.
        state = fields[0]
        threads = int(fields[17])
        self.pid = pid
        self.name = os.fsdecode(head.split(b"(", 1)[1])
        # A process whose first thread has ended shows as a zombie while its other threads work on.
        self.ended = state in b"ZX" and threads <= 1
        self.parent = int(fields[1])
        self.group = int(fields[2])
        self.started = int(fields[19]) / os.sysconf("SC_CLK_TCK")
        self.argv_memory = int(fields[45]), int(fields[46])

    def age(self) -> float:
        return max(float(read_file("/proc/uptime").split()[0]) - self.started, 0)

    def is_in_container(self) -> bool:
        """Whether it belongs to a container on this host. Its cron and its guards are not the host's."""
        try:
            if _pid_namespaces(self.pid) > _pid_namespaces(os.getpid()):
                return True
            # One that shares the host's pids still has files of its own. Only its user and root can see that.
            return not os.path.samefile(f"/proc/{self.pid}/root/etc", "/etc")
        except OSError:
            return False

    def argv(self) -> list[str]:
        try:
            return os.fsdecode(read_file(f"/proc/{self.pid}/cmdline")).rstrip("\0").split("\0")
        except OSError:
            return []


def _pid_namespaces(pid: int) -> int:
    """In how many it has a pid, from that of /proc down."""
    pids = read_file(f"/proc/{pid}/status").partition(b"\nNSpid:")[2].partition(b"\n")[0]
    return len(pids.split())


def all_pids() -> list[int]:
    return [int(entry) for entry in os.listdir("/proc") if entry.isdigit()]


def load(pids: list[int]) -> list[Process]:
    """Those of `pids` that still exist, oldest first."""
    found = []
    for pid in pids:
        try:
            found.append(Process(pid))
        except (OSError, ValueError):
            continue
    return sorted(found, key=lambda process: (process.started, process.pid))


def descendants(ancestor: int | None = None) -> list[Process]:
    """The live processes below that one, or else this one, parents first."""
    children: dict[int, list[Process]] = {}
    for process in load(all_pids()):
        children.setdefault(process.parent, []).append(process)
    found = children.pop(ancestor or os.getpid(), [])
    for process in found:
        found.extend(children.pop(process.pid, ()))
    return [process for process in found if not process.ended]


def descendants_quickly() -> list[Process]:
    """The live processes below this one, in a time that does not grow with the host's other processes.

    The kernel's lists can leave one out while others are ending, so an empty answer proves nothing.
    """
    if not os.path.exists(f"/proc/thread-self/{CHILDREN}"):
        return descendants()
    pids = _children_of(os.getpid())
    for pid in pids:
        pids.extend(_children_of(pid))
    return [process for process in load(pids) if not process.ended]


def _children_of(pid: int) -> list[int]:
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []
    children: list[int] = []
    for thread in threads:
        try:
            children.extend(map(int, read_file(f"/proc/{pid}/task/{thread}/{CHILDREN}").split()))
        except OSError:
            continue
    return children


def send(pid: int, number: int) -> bool:
    """Signal a process, or a group if `pid` is negative. False if there is no such thing."""
    try:
        os.kill(pid, number)
    except ProcessLookupError:
        return False
    except PermissionError:
        return True
    return True


def _call(function: str, *arguments: int | bytes) -> int:
    address = _ctypes.dlsym(_ctypes.dlopen(None), function)  # type: ignore[arg-type]
    return int(_ctypes.call_function(address, arguments))


def prctl(option: int, value: int | bytes) -> None:
    if _call("prctl", option, value, 0, 0, 0) != 0:
        raise OSError(f"the kernel refused prctl({option})")


def rename(name: str) -> None:
    """Make `name` all that the process list shows of this process."""
    prctl(PR_SET_NAME, name.encode())
    start, end = Process(os.getpid()).argv_memory
    try:
        with open("/proc/self/mem", "r+b", buffering=0) as memory:
            os.pwrite(memory.fileno(), name.encode()[: end - start - 1].ljust(end - start, b"\0"), start)
    except OSError:
        return  # A sandbox may forbid this.


def hide_arguments(title: str) -> None:
    """Take a guard's arguments off the process list, where its job would mistake them for a copy of itself."""
    kept, inlet = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    os.write(inlet, read_file("/proc/self/cmdline"))
    os.close(inlet)
    move_to(kept, ARGUMENTS_FD)
    rename(title)


def hidden_arguments(process: Process) -> list[str]:
    """The arguments that a guard was started with. Of another user's guard, only root learns more than the title."""
    path = f"/proc/{process.pid}/fd/{ARGUMENTS_FD}"
    try:
        if not os.readlink(path).startswith("pipe:"):
            return process.argv()
        kept = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:  # It is just starting, or began before an upgrade.
        return process.argv()
    copy, inlet = os.pipe()
    _call("tee", kept, inlet, _PIPE_CAPACITY, 0)  # Unlike a read, this leaves them there for the next to ask.
    os.close(inlet)
    os.close(kept)
    with open(copy, "rb") as file:
        return os.fsdecode(file.read()).rstrip("\0").split("\0")


def move_to(fd: int, wanted: int) -> int:
    """Give a descriptor the number by which other processes look for it. Returns its new number."""
    try:
        moved = fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, wanted)
    except OSError:
        return fd  # `ulimit -n` is below that number. It works all the same.
    os.close(fd)
    return moved


class GuardProcess(Record):
    """Any user can make one up, so it counts only for jobs of that user's."""

    process: Process
    uid: int
    job: Job  # As its flags describe it.
    argv: list[str]  # Of its command.

    def holder(self) -> Holder:
        return holder_of(self.process, self.argv).replace(name=self.job.name)


def guard_of(process: Process) -> GuardProcess | None:
    """Return what a guard was started for. Its watchdog knows that too."""
    argv = hidden_arguments(process)
    uid = owner_of(process)
    if uid is None or len(argv) < 3 or argv[1] not in ("-I", "-IS"):  # From the launcher's first line.
        return None
    guard: Guard = SOLO if argv[1] == "-IS" else CRONLOCK
    flags, command = split_flags(argv[3:])
    job = job_of(guard, flags)[0].replace(program=argv[2])
    if guard == CRONLOCK and not job.key:
        from .._model.keys import default_key  # solo must start quickly.

        job = job.replace(key=default_key(command))
    return GuardProcess(process=process, uid=uid, job=job, argv=command)


def holder_of(process: Process, argv: list[str]) -> Holder:
    from .._model.secrets import redacted_command  # A quiet skip does not need `re`, and solo must start quickly.

    command = printable(redacted_command(argv))[:LONGEST_COMMAND]
    return Holder(host=os.uname().nodename, pid=process.pid, age=round(process.age(), 1), command=command)


def owner_of(process: Process) -> int | None:
    try:
        return os.stat(f"/proc/{process.pid}").st_uid
    except OSError:
        return None
