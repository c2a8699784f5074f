"""The random generators that environments share by accident: `random`, `np.random` and their spaces'."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium import Space

SEEDS = 2**31


class Generators:
    """One row's own state of the shared generators. It is in force from `enter` to `leave`."""

    def __init__(self, spaces: Sequence[Space[Any]]) -> None:
        self._spaces = spaces
        self._numpy = np.random.MT19937(0)
        self._python: Any = None
        self._of_spaces: list[np.random.Generator] = []

    def seed(self, seed: int) -> None:
        """Start an episode, after its spaces have been seeded. This also enters."""
        np.random.set_bit_generator(self._numpy)
        seed_globals(seed)
        self._of_spaces = [space.np_random for space in self._spaces]

    def enter(self) -> None:
        np.random.set_bit_generator(self._numpy)
        random.setstate(self._python)
        # Spaces that are class attributes belong to every instance at once.
        for space, generator in zip(self._spaces, self._of_spaces, strict=True):
            space._np_random = generator

    def leave(self) -> None:
        self._python = random.getstate()

    def save(self) -> Any:
        return self._python, self._numpy.state, [each.bit_generator.state for each in self._of_spaces]

    def load(self, saved: Any) -> None:
        self._python, self._numpy.state, states = saved
        for generator, state in zip(self._of_spaces, states, strict=True):
            generator.bit_generator.state = deepcopy(state)


def seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)


def seed_spaces(spaces: Sequence[Space[Any]], seed: int) -> None:
    """Each gets a stream of its own, apart from the environment's `np_random`."""
    for index, space in enumerate(spaces, start=1):
        space.seed(seed + index * SEEDS)


def global_state() -> Any:
    """Compares equal to an earlier result unless `random` or `np.random` has been used since."""
    state = np.random.get_state(legacy=False)["state"]  # type: ignore[call-overload]
    return random.getstate(), [part.tobytes() if isinstance(part, np.ndarray) else part for part in state.values()]


@contextmanager
def set_aside(scratch: np.random.BitGenerator) -> Iterator[None]:
    """Keep the caller's global generators as they are, whatever the block seeds or draws."""
    python, numpy = random.getstate(), np.random.get_bit_generator()
    np.random.set_bit_generator(scratch)
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_bit_generator(numpy)
