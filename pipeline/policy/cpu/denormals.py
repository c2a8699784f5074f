"""Flushing of denormal numbers, around the backward pass and the optimiser's step."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def denormals_flushed() -> Iterator[None]:
    """Adam's mean for an idle weight decays to a denormal number and sticks there, which slows an Intel CPU 25-fold.

    The mode belongs to the thread, which also runs users' environments, so it is put back.
    """
    already = sys.float_info.min / 2 == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(already)
