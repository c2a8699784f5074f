"""The program of a worker process: build a batch, then answer calls to its methods."""

import gc
import mmap
import os
import pickle
import signal
import sys
import threading
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NoReturn

import numpy as np

from pipeline.envs.contract import BatchEnv, Unsupported
from pipeline.envs.external.adapter import ExternalEnvironment
from pipeline.envs.external.worker_batch import CHANGING
from pipeline.envs.external.worker_process import SLOT_BYTES, Slot
from pipeline.errors import MaskwrightError


def open_batch(environment: ExternalEnvironment, slot: Slot, size: int, strict: bool, seeded: bool) -> BatchEnv:
    """Build this worker's share of the batch. It posts each call to `slot`, so that a hang or death can be placed."""
    environment.import_code()
    guard = environment.guard()
    guard.listener = lambda: slot.post(guard.calls, guard.row, guard.place)
    return environment.local(size, strict, "apart" if seeded else "none", guard)


def serve(environment: ExternalEnvironment, pipe: Connection, slot: Slot) -> NoReturn:
    """Answer the parent's requests until the pipe closes. An error of ours is sent back as the answer."""
    batch: Any = None
    while True:
        method, arguments = pipe.recv()
        answer: Any = None
        try:
            if method == "open":
                batch = open_batch(environment, slot, *arguments)
            else:
                answer = getattr(batch, method)(*arguments)
            if method in CHANGING:
                answer = answer, batch.observe()
        except (MaskwrightError, Unsupported) as error:
            answer = error
        if method == "close":  # the parent ends this process as soon as it has the answer
            sys.stdout.flush()
        try:
            message = pickle.dumps(answer)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            message = pickle.dumps(Unsupported(f"the result of {method} cannot leave its worker: {error}"))
        pipe.send_bytes(message)


def fork_workers(environment: ExternalEnvironment, pipes: list[Connection], board: mmap.mmap) -> dict[int, Slot]:
    """A worker for each pipe. Returns their slots by process id."""
    with suppress(MaskwrightError):  # each worker tries again, and reports it
        environment.import_code()
    gc.freeze()  # a collection would write to the pages that the workers share, and so copy them
    sys.stdout.flush()
    slots = {}
    for index, pipe in enumerate(pipes):
        slot = Slot(board, index)
        if pid := os.fork():
            slots[pid] = slot
            pipe.close()
            continue
        try:
            for later in pipes[index + 1 :]:
                later.close()
            np.random.seed()
            serve(environment, pipe, slot)
        except (EOFError, ConnectionError):
            pass
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    return slots


def follow_parent() -> None:
    """Wait until the parent is gone, and then end this process group.

    The parent never writes to standard input, so the read returns only at its end.
    """
    os.read(sys.stdin.fileno(), 1)
    os.killpg(os.getpid(), signal.SIGKILL)


def main(file: int, *descriptors: int) -> None:
    """Serve one pipe, or fork a worker for each of several.

    `file` holds a slot for each worker, and then the pickled environment.
    """
    pipes = [Connection(descriptor) for descriptor in descriptors]
    board = mmap.mmap(file, 0)
    environment = pickle.loads(board[len(pipes) * SLOT_BYTES :])
    slots = fork_workers(environment, pipes, board) if len(pipes) > 1 else {}
    threading.Thread(target=follow_parent, daemon=True).start()
    if len(pipes) == 1:
        with suppress(EOFError, ConnectionError):
            serve(environment, pipes[0], Slot(board, 0))
    while slots:
        pid, status = os.wait()
        if pid in slots:
            slots.pop(pid).post_exit(os.waitstatus_to_exitcode(status))
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
