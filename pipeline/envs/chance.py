"""Random numbers for numba kernels (SplitMix64), so that a seed alone decides an episode.

A `stream` is a uint64 array whose first element is the whole state. It can be a row of a simulator's arrays,
and so goes into snapshots like any other part of the state.
"""

import numpy as np
from numba import njit

_STEP = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MIX = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MIX = np.uint64(0x94D049BB133111EB)
_FRACTION_BITS = 53


@njit(cache=True)
def seed_stream(stream: np.ndarray, seed: int) -> None:
    stream[0] = np.uint64(seed)


@njit(cache=True)
def next_bits(stream: np.ndarray) -> np.uint64:
    stream[0] += _STEP
    bits = stream[0]
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST_MIX
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND_MIX
    return bits ^ (bits >> np.uint64(31))


@njit(cache=True)
def uniform(stream: np.ndarray) -> float:
    """In [0, 1)."""
    return float(next_bits(stream) >> np.uint64(64 - _FRACTION_BITS)) * 2.0**-_FRACTION_BITS


@njit(cache=True)
def between(stream: np.ndarray, low: float, high: float) -> float:
    return low + (high - low) * uniform(stream)


@njit(cache=True)
def below(stream: np.ndarray, count: int) -> int:
    """An integer in [0, count)."""
    return int(uniform(stream) * count)


@njit(cache=True)
def shuffle(stream: np.ndarray, items: np.ndarray) -> None:
    """Fisher-Yates, in place, on a one-dimensional array."""
    for last in range(len(items) - 1, 0, -1):
        other = below(stream, last + 1)
        items[last], items[other] = items[other], items[last]
