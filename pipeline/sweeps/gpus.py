"""Shares out this machine's GPUs among the jobs that run on it side by side."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, takewhile
from pathlib import Path

from filelock import FileLock, Timeout

VISIBLE = "CUDA_VISIBLE_DEVICES"


def visible_gpus() -> tuple[str, ...]:
    """This process's GPUs, by the names that `CUDA_VISIBLE_DEVICES` takes. Ask before a launcher changes it."""
    if VISIBLE in os.environ:
        names = (name.strip() for name in os.environ[VISIBLE].split(","))
        return tuple(takewhile(lambda name: name and not name.startswith("-"), names))  # as CUDA reads the list
    import torch

    return tuple(map(str, range(torch.cuda.device_count())))


@contextmanager
def share_of(gpus: tuple[str, ...], devices: int, locks: Path, preferred: int) -> Iterator[None]:
    """Show this process `devices` of the `gpus`. CUDA must not have started in it yet.

    Running jobs hold numbered slots, which go round the GPUs. A job takes the `preferred` slot or else the lowest
    free one, so it moves onto the GPU that a finished job has left.
    """
    if not gpus:
        yield
        return
    with _free_slot(locks, preferred) as slot:
        places = range(slot * devices, slot * devices + min(devices, len(gpus)))
        os.environ[VISIBLE] = ",".join(gpus[place % len(gpus)] for place in places)
        yield


@contextmanager
def _free_slot(locks: Path, preferred: int) -> Iterator[int]:
    """The system frees a slot when its process dies, however it dies."""
    locks.mkdir(parents=True, exist_ok=True)
    slot = preferred
    others = count()
    while True:
        lock = FileLock(locks / f"slot-{slot}.lock")
        try:
            lock.acquire(blocking=False)
            break
        except Timeout:
            slot = next(others)
    try:
        yield slot
    finally:
        lock.release()
