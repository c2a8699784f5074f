"""Ranks on the CPU of one machine. They add gradients in shared memory, and send all else through the first rank.

Gloo passes each message through threads of its own, which wait for a core when every core has a rank.
"""

import os
import pickle
import select
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Client, Connection, Listener
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from pipeline.learn.ranks import Ranks

T = TypeVar("T")

SOCKET = "socket"
BUFFER = "buffer"
SLOT_FLOATS = 2**20
"""A longer vector is added in parts of this length."""
SPIN_SECONDS = 0.002
"""How long a rank polls before it sleeps. Waking up takes about as long as a small network's optimiser step."""
PATIENCE_SECONDS = 1_800


class PeerLost(RuntimeError):
    """Another rank has ended, or has not answered for `PATIENCE_SECONDS`."""


class LocalRanks(Ranks):
    """`links` lead from the first rank to each other one, and from any other to the first."""

    def __init__(self, rank: int, count: int, links: list[Connection], folder: Path) -> None:
        super().__init__(rank, count)
        self._links = links
        # Two sets of slots take turns, so that a fast rank never overwrites what a slow one is still reading.
        self._slots = np.asarray(np.memmap(folder / BUFFER, np.float32, "r+", shape=(2, count, SLOT_FLOATS)))
        self._turn = 0

    def gather(self, value: T) -> list[T]:
        try:
            if self.rank:
                self._links[0].send_bytes(pickle.dumps(value))
                return _receive(self._links[0])
            values = [value, *map(_receive, self._links)]
            message = pickle.dumps(values)
            for link in self._links:
                link.send_bytes(message)
        except (EOFError, OSError) as error:
            raise PeerLost from error
        return values

    def total(self, values: Tensor) -> Tensor:
        flat = values.numpy()
        for start in range(0, len(flat), SLOT_FLOATS):
            part = flat[start : start + SLOT_FLOATS]
            self._turn = 1 - self._turn
            first, second, *others = slots = self._slots[self._turn, :, : len(part)]
            slots[self.rank] = part
            self.gather(None)  # every rank has written
            np.add(first, second, out=part)
            for other in others:
                part += other
        return torch.from_numpy(flat)


class Host:
    """The first rank's side of the meeting. The others `join` its `folder`, which only this user can read."""

    def __init__(self, count: int, stack: ExitStack) -> None:
        self.count = count
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="maskwright-")))
        np.memmap(self.folder / BUFFER, np.float32, "w+", shape=(2, count, SLOT_FLOATS))
        self._listener = stack.enter_context(Listener(str(self.folder / SOCKET), backlog=count))

    @contextmanager
    def accept(self) -> Iterator[LocalRanks]:
        """Wait for the other ranks. When the block ends, their next call raises `PeerLost`."""
        with ExitStack() as stack:
            links = [stack.enter_context(self._listener.accept()) for _ in range(1, self.count)]
            by_rank = {link.recv(): link for link in links}
            yield LocalRanks(0, self.count, [by_rank[rank] for rank in range(1, self.count)], self.folder)


@contextmanager
def join(folder: Path, rank: int, count: int) -> Iterator[LocalRanks]:
    """Become a rank of the `Host` whose folder this is. It does not wait for the host to accept."""
    with Client(str(folder / SOCKET)) as link:
        link.send(rank)
        yield LocalRanks(rank, count, [link], folder)


def _receive(link: Connection) -> Any:
    waiting = select.poll()
    waiting.register(link, select.POLLIN)
    deadline = time.perf_counter() + SPIN_SECONDS
    while not waiting.poll(0) and time.perf_counter() < deadline:
        os.sched_yield()
    if not waiting.poll(1_000 * PATIENCE_SECONDS):
        raise TimeoutError
    return pickle.loads(link.recv_bytes())
