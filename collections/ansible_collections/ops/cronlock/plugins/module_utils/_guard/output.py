"""Keeps the end of a job's output. If that fails, the job runs all the same.

A relay process reads all that the job prints, and passes it on. It is neither the guard nor the watchdog, so the job
can go on writing when those are frozen or gone. It lives until the last writer has ended.
"""

from __future__ import annotations

import _thread
import fcntl
import marshal
import os
import select
import stat
import termios
import time

from .._model import history
from .._model.history import Tail
from .._model.job import QUIET
from .._model.record import TYPE_CHECKING
from .._store.processes import RELAY_NAME
from .._store.record_files import Kept, OutputFiles
from .._store.system import NEVER, clock, pause, readable, socket
from .process.helper import LARGEST_MESSAGE, close_stream, start_helper

if TYPE_CHECKING:
    from collections.abc import Callable

    from .._model.job import Job


USUAL_PIPE = 1 << 16
LARGEST_PIPE = 1 << 20  # A job may enlarge its pipe. To ask for this much at every read would be slow.
F_GETPIPE_SZ = 1032  # Python names it from 3.10 on.
TIME_TO_PASS_ON = 1.0  # At the end of a run. What a slow reader has not taken by then, it gets later.
TIME_TO_ANSWER = 5.0
SAVE_EVERY = 1.0
# What the guard says when the run has ended.
SUCCEEDED = b"succeeded"
FAILED = b"failed"


class OutputKeeper:
    def __init__(self, job: Job, state_folder: str | None, warn: Callable[[str], None]) -> None:
        self._job = job
        self._files = OutputFiles(state_folder, os.geteuid(), job) if state_folder else None
        self._warn = warn
        self._capture: Capture | None = None

    def begin(self, run: history.Run, is_watched: bool) -> tuple[int, int] | None:
        """Where every attempt is to write."""
        try:
            is_quiet = self._job.output == QUIET and not is_watched
            self._capture = Capture(self._job.label, is_quiet, Saver(self._files, run))
        except OSError as error:
            self._warn(f"runs without its output being kept: {error}")
            return None
        return self._capture.job_streams

    def finish(self, run: history.Run) -> Tail:
        """Empty for a launch that did not start the job."""
        tail = Tail()
        if self._capture is None:
            return tail
        try:
            tail = self._capture.finish(has_succeeded=run.outcome == history.RAN)
            if self._files:
                self._files.add(run, tail)
        except OSError as error:
            self._warn(f"has ended, and its output could not be kept: {error}")
        return tail


class Capture:
    """The guard's side. Raises OSError if the relay cannot be started."""

    def __init__(self, label: str, is_quiet: bool, saver: Saver) -> None:
        # With one pipe for both, what the job writes to them stays in order.
        destinations = [1] if os.path.sameopenfile(1, 2) else [1, 2]
        pipes = [os.pipe() for destination in destinations]
        streams = [Stream(pipe[0], destination, is_quiet) for pipe, destination in zip(pipes, destinations)]
        sources = [stream.source for stream in streams]
        self._channel = start_helper(
            RELAY_NAME, lambda channel: Relay(label, streams, channel).run(saver), [*sources, *destinations]
        )
        for source in sources:
            os.close(source)
        self.job_streams = (pipes[0][1], pipes[-1][1])

    def finish(self, has_succeeded: bool) -> Tail:
        """Raises OSError if the relay is gone, or does not answer."""
        self._channel.send(SUCCEEDED if has_succeeded else FAILED)
        is_answered = readable([self._channel.fileno()], clock() + TIME_TO_ANSWER)
        answer = self._channel.recv(LARGEST_MESSAGE) if is_answered else b""
        if not answer:
            raise OSError(f"the process {RELAY_NAME} did not answer")
        return Tail(**marshal.loads(answer))


class Stream:
    """One pipe from the job, and where the job would have written without us."""

    def __init__(self, source: int, destination: int, is_quiet: bool) -> None:
        os.set_blocking(source, False)
        self.source = source
        self.destination = destination
        self.has_writers = True
        self.unsent = memoryview(b"")
        self._held_back = Tail() if is_quiet else None
        self._is_open = True
        mode = os.fstat(destination).st_mode
        self._is_pipe = stat.S_ISFIFO(mode)
        self._has_reader = self._is_pipe or stat.S_ISSOCK(mode) or os.isatty(destination)

    def read(self, most: int) -> bytes:
        try:
            data = os.read(self.source, most)
        except BlockingIOError:
            return b""
        self.has_writers = bool(data)
        if self._held_back is not None:
            self._held_back = self._held_back.extended(data)
        elif self._is_open:
            self.unsent = memoryview(bytes(self.unsent) + data)
        return data

    def write(self) -> None:
        try:
            self.unsent = self.unsent[os.write(self.destination, self.unsent[: self._room()]) :]
        except BlockingIOError:
            return
        except OSError:  # The reader has gone, or the disk is full. The job goes on.
            self.unsent = memoryview(b"")

    def _room(self) -> int:
        """What a destination that is ready takes without a wait. It is shared, so it has to stay blocking."""
        if self._is_pipe and _is_empty(self.destination):
            return fcntl.fcntl(self.destination, F_GETPIPE_SZ)
        return select.PIPE_BUF if self._has_reader else LARGEST_PIPE

    def settle(self, has_succeeded: bool, label: str) -> None:
        """What was held back, and all that may follow it, is passed on only after a failure."""
        tail = self._held_back
        self._held_back = None
        if tail is None:
            return
        if has_succeeded:
            self._close()
            return
        notice = f"{label} printed {tail.cut} bytes before these, which were cut\n" if tail.cut else ""
        self.unsent = memoryview(os.fsencode(notice) + tail.data)

    def close_if_done(self) -> None:
        """Whoever reads the destination may be waiting for its end."""
        if self._is_open and not (self.has_writers or self.unsent or self._held_back):
            self._close()

    def _close(self) -> None:
        self._is_open = False
        close_stream(self.destination)


class Saver:
    """Stores what a run has printed so far. It has a thread of the relay's, so that a slow disk holds up no job."""

    def __init__(self, files: OutputFiles | None, run: history.Run) -> None:
        self._files = files
        self._run = run
        self._writing = _thread.allocate_lock()

    def start(self, tail_now: Callable[[], Tail]) -> None:
        try:
            if self._files:
                _thread.start_new_thread(self._keep_saving, (self._files, tail_now))
        except RuntimeError:
            return  # The user may have no more threads. The output is still kept at the end.

    def stop(self) -> None:
        """The guard makes the last write."""
        self._writing.acquire(timeout=TIME_TO_PASS_ON)

    def _keep_saving(self, files: OutputFiles, tail_now: Callable[[], Tail]) -> None:
        pause(SAVE_EVERY)
        try:
            with self._writing:
                serial, fd = files.begin(self._run)
            saved = None
            while True:
                if tail_now() != saved:
                    saved = tail_now()
                    so_far = Kept(run=self._run.replace(ended=time.time()), serial=serial, tail=saved)
                    with self._writing:
                        os.pwrite(fd, so_far.as_bytes(), 0)
                    os.fsync(fd)
                pause(SAVE_EVERY)
        except OSError:
            return  # The last write reports it.


class Relay:
    def __init__(self, label: str, streams: list[Stream], channel: socket.socket) -> None:
        self._label = label
        self._streams = streams
        self._channel = channel
        self._tail = Tail()

    def run(self, saver: Saver) -> None:
        saver.start(lambda: self._tail)
        has_run_ended = False
        while not has_run_ended:
            has_run_ended = self._channel.fileno() in self._move_output([self._channel.fileno()])
        self._answer(saver)
        while any(stream.has_writers or stream.unsent for stream in self._streams):
            self._move_output([])

    def _move_output(self, also_watched: list[int]) -> set[int]:
        """Returns the descriptors that were ready. A slow reader slows the job, just as it would without us."""
        sources = [stream.source for stream in self._streams if stream.has_writers and not stream.unsent]
        ready = self._write_when_ready([*sources, *also_watched], NEVER)
        for stream in self._streams:
            if stream.source in ready:
                self._tail = self._tail.extended(stream.read(USUAL_PIPE))
            stream.close_if_done()
        return ready

    def _write_when_ready(self, also_watched: list[int], until: float) -> set[int]:
        poller = select.poll()
        for fd in also_watched:
            poller.register(fd, select.POLLIN)
        for stream in self._streams:
            if stream.unsent:
                poller.register(stream.destination, select.POLLOUT)
        milliseconds = None if until == NEVER else max(until - clock(), 0) * 1000
        ready = {event[0] for event in poller.poll(milliseconds)}
        for stream in self._streams:
            if stream.destination in ready:
                stream.write()
        return ready

    def _answer(self, saver: Saver) -> None:
        # If the guard and its watchdog were killed, this reads nothing, and that is no success.
        has_succeeded = self._channel.recv(LARGEST_MESSAGE) == SUCCEEDED
        for stream in self._streams:
            self._tail = self._tail.extended(stream.read(LARGEST_PIPE))
            stream.settle(has_succeeded, self._label)
        saver.stop()
        until = clock() + TIME_TO_PASS_ON
        while clock() < until and any(stream.unsent for stream in self._streams):
            self._write_when_ready([], until)
        try:
            self._channel.send(marshal.dumps(self._tail.as_dict()))
        except OSError:
            return  # Nobody is left to ask.


def _is_empty(pipe: int) -> bool:
    zero = bytes(4)
    return fcntl.ioctl(pipe, termios.FIONREAD, zero) == zero
