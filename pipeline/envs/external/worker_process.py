"""Worker processes as their parent sees them: starting, asking, and noticing a death or a hang."""

import mmap
import os
import signal
import subprocess
import sys
import tempfile
import time
import weakref
from contextlib import ExitStack, suppress
from multiprocessing import Pipe
from typing import Any

from pipeline.envs.external.guard import hang_error
from pipeline.errors import EnvironmentFault

PLACE_BYTES = 1016
SLOT_BYTES = 1024
POLL_SECONDS = 0.1
GRACE_SECONDS = 2.0
START_SECONDS = 120.0
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
"""A pool of threads does not survive a fork, and dozens of workers have no use for one."""


class Slot:
    """One worker's part of some shared memory, which still speaks after the worker's death.

    The worker posts "count row place" before each call. The process that forked it adds its exit status.
    """

    def __init__(self, board: mmap.mmap, index: int) -> None:
        start = index * SLOT_BYTES
        self._board = board
        self._place = slice(start, start + PLACE_BYTES)
        self._status = slice(start + PLACE_BYTES, start + SLOT_BYTES)

    def post(self, calls: int, row: int, place: str) -> None:
        """Record the call that the worker is about to make."""
        self._write(self._place, f"{calls} {row} {place}")

    def post_exit(self, status: int) -> None:
        """Record how the worker ended."""
        self._write(self._status, str(status))

    @property
    def posted(self) -> str:
        """The latest "count row place", or nothing."""
        return self._read(self._place)

    @property
    def exit_status(self) -> str:
        """What `post_exit` recorded, or nothing."""
        return self._read(self._status)

    def _write(self, span: slice, text: str) -> None:
        width = span.stop - span.start
        self._board[span] = text.encode()[:width].ljust(width, b"\0")

    def _read(self, span: slice) -> str:
        return self._board[span].rstrip(b"\0").decode(errors="replace")


class Worker:
    """The parent's end of one worker. `process` is the worker itself, or the one that forked it."""

    def __init__(
        self, name: str, timeout: float, pipe: Any, slot: Slot, process: subprocess.Popen[bytes], stop: Any
    ) -> None:
        self._name = name
        self._timeout = timeout
        self._pipe = pipe
        self._slot = slot
        self.process = process
        self.stop = stop

    def send(self, method: str, *arguments: Any) -> None:
        """Ask the worker to call a method of its batch. `receive` gives the answer."""
        with suppress(OSError):  # `receive` reports a dead worker
            self._pipe.send((method, arguments))

    def receive(self) -> Any:
        """The answer to the last request, which may be an exception for the caller to raise."""
        try:
            if self._answers():
                return self._pipe.recv()
            fault: EnvironmentFault = hang_error(self._place(), self._timeout)
        except (EOFError, OSError):
            deadline = time.monotonic() + GRACE_SECONDS
            while self._exit_status() is None and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS / 10)
            fault = EnvironmentFault(f"{self._place()}: its worker process died with exit status {self._exit_status()}")
        self.stop()
        return fault

    @property
    def row(self) -> int:
        """The row, among this worker's own, of its latest call. Negative if that call was for none."""
        return int(self._slot.posted.split(" ", 2)[1]) if self._slot.posted else -1

    def _answers(self) -> bool:
        """The worker's own timer comes first. This one is for a call that is stuck outside the interpreter."""
        seen = None
        since = time.monotonic()
        while not self._pipe.poll(POLL_SECONDS):
            if self._exit_status() is not None and not self._pipe.poll():
                raise EOFError  # a child of the worker still holds the pipe open
            if self._slot.posted != seen:
                seen = self._slot.posted
                since = time.monotonic()
            elif time.monotonic() - since > 1.5 * self._timeout + (GRACE_SECONDS if seen else START_SECONDS):
                return False
        return True

    def _exit_status(self) -> str | int | None:
        return self._slot.exit_status or self.process.poll()

    def _place(self) -> str:
        return self._slot.posted.split(" ", 2)[-1] or f"{self._name}: construction"


def start_workers(name: str, timeout: float, environment: bytes, count: int) -> list[Worker]:
    """Start a fresh interpreter, so that nothing of the caller's `__main__` runs again and no lock is inherited.

    It is the worker where `count` is 1. Otherwise it imports the pickled environment's code and forks the
    workers, which then share the time and memory of those imports. To stop one is to stop them all.
    """
    with ExitStack() as passed:
        file = passed.enter_context(tempfile.TemporaryFile())
        file.write(bytes(count * SLOT_BYTES) + environment)
        file.flush()
        board = mmap.mmap(file.fileno(), count * SLOT_BYTES)
        pipes, far_ends = zip(*(Pipe() for _ in range(count)), strict=True)
        shared = [file.fileno(), *(passed.enter_context(end).fileno() for end in far_ends)]
        variables = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.worker_main", *map(str, shared)],
            env={**os.environ, **variables, **(ONE_THREAD if count > 1 else {})},
            stdin=subprocess.PIPE,
            pass_fds=shared,
            start_new_session=True,
        )
    stop = weakref.finalize(board, _stop, process, pipes)
    return [Worker(name, timeout, pipe, Slot(board, index), process, stop) for index, pipe in enumerate(pipes)]


def _stop(process: subprocess.Popen[bytes], pipes: Any) -> None:
    """End the workers together with whatever their environments started."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    for pipe in pipes:
        pipe.close()
