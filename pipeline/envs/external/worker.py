"""The program of a worker process: build a batch, then answer calls to its methods."""

import mmap
import os
import pickle
import signal
import sys
import threading
from collections.abc import Mapping
from multiprocessing.connection import Connection
from typing import Any

from pipeline.envs.contract import BatchEnv, Unsupported
from pipeline.envs.external.environment import ExternalEnvironment
from pipeline.envs.external.workers import BOARD_BYTES
from pipeline.envs.loading import load_environment
from pipeline.errors import MaskwrightError


def open_batch(board: mmap.mmap, section: Mapping[str, Any], size: int, strict: bool, seeded: bool) -> BatchEnv:
    environment = load_environment(section)
    assert isinstance(environment, ExternalEnvironment)
    guard = environment.guard()

    def post() -> None:
        board[:] = f"{guard.calls} {guard.place}".encode()[:BOARD_BYTES].ljust(BOARD_BYTES, b"\0")

    guard.listener = post
    return environment.local(size, strict, "apart" if seeded else "none", guard)


def serve(pipe: Connection, board: mmap.mmap) -> None:
    batch = None
    while True:
        method, arguments = pipe.recv()
        try:
            if method == "open":
                batch, answer = open_batch(board, *arguments), None
            else:
                answer = getattr(batch, method)(*arguments)
        except (MaskwrightError, Unsupported) as error:
            answer = error
        if method == "close":  # the parent ends this process as soon as it has the answer
            sys.stdout.flush()
        try:
            message = pickle.dumps(answer)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            message = pickle.dumps(Unsupported(f"the result of {method} cannot leave its worker: {error}"))
        pipe.send_bytes(message)


def follow_parent(lifeline: int) -> None:
    """The parent never writes to this pipe, so the read returns when it is gone, however it ended."""
    os.read(lifeline, 1)
    os.killpg(os.getpid(), signal.SIGKILL)


def main(pipe: int, board: int) -> None:
    threading.Thread(target=follow_parent, args=(sys.stdin.fileno(),), daemon=True).start()
    try:
        serve(Connection(pipe), mmap.mmap(board, BOARD_BYTES))
    except (EOFError, ConnectionError):
        os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
