"""Starts a helper that is no part of a run: it holds no lock, hears none of the job's signals, and nobody waits."""

from __future__ import annotations

import gc
import os

from ..._model.record import TYPE_CHECKING
from ..._store.processes import rename
from ..._store.system import WARNING, signal, socket, syslog
from . import kernel

if TYPE_CHECKING:
    from collections.abc import Callable, Collection


LARGEST_MESSAGE = 1 << 16


def start_helper(name: str, work: Callable[[socket.socket], None], shared_fds: Collection[int] = ()) -> socket.socket:
    """Returns our end of a channel of whole messages. `work` gets the other end. Raises OSError."""
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    kernel.stop_adopting_orphans()  # As our child, the helper would be taken for part of the job.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    go_between = os.fork()
    if go_between == 0:
        exit_code = 1
        try:
            _leave_guard(name, {theirs.fileno(), *shared_fds})
            if os.fork() == 0:
                work(theirs)
            exit_code = 0
        except Exception as error:
            syslog(name, WARNING, f"failed: {type(error).__name__}")  # Its text might hold a secret.
        finally:
            os._exit(exit_code)
    theirs.close()
    if os.waitpid(go_between, 0)[1] != 0:
        raise OSError(f"cannot start {name}")
    return ours


def close_stream(fd: int) -> None:
    """Its number stays taken, so that no later file is mistaken for it."""
    nowhere = os.open("/dev/null", os.O_RDWR)
    os.dup2(nowhere, fd)
    os.close(nowhere)


def _leave_guard(name: str, kept_fds: set[int]) -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    signal.set_wakeup_fd(-1)
    os.setsid()
    gc.freeze()  # A socket of the guard's, if collected, would close a number that has been given out again.
    for fd in set(map(int, os.listdir("/proc/self/fd"))) - kept_fds:
        if fd <= 2:
            close_stream(fd)
        else:
            os.closerange(fd, fd + 1)  # One of them was the listing's own, and is closed already.
    rename(name)
