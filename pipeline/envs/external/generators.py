"""The random generators that environments share by accident: `random`, `np.random` and their spaces'."""

import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from gymnasium import Space

from pipeline.envs.contract import SEED_LIMIT

_numpy: Any = np.random  # its stubs leave out the functions that swap the global bit generator


class Generators:
    """One row's own state of the shared generators. It is in force from `enter` to `leave`."""

    def __init__(self, spaces: Sequence[Space[Any]]) -> None:
        self._spaces = spaces
        self._bits = np.random.MT19937(0)
        self._python: Any = None
        self._of_spaces: list[np.random.Generator] = []

    def seed(self, seed: int) -> None:
        """Seed the generators for a new episode, and put them in force as `enter` does."""
        seed_spaces(self._spaces, seed)
        _numpy.set_bit_generator(self._bits)
        seed_globals(seed)
        self._of_spaces = [space.np_random for space in self._spaces]

    def enter(self) -> None:
        """Put this row's state in force, before a call into its environment."""
        _numpy.set_bit_generator(self._bits)
        random.setstate(self._python)
        # Spaces that are class attributes belong to every instance at once.
        for space, generator in zip(self._spaces, self._of_spaces, strict=True):
            space._np_random = generator

    def leave(self) -> None:
        """Keep the state that the call left. NumPy's is updated in place, so only `random`'s is read."""
        self._python = random.getstate()

    def save(self) -> Any:
        """The state, for a snapshot."""
        return self._python, self._bits.state, [each.bit_generator.state for each in self._of_spaces]

    def load(self, saved: Any) -> None:
        """Take back what `save` gave."""
        self._python, self._bits.state, states = saved
        for generator, state in zip(self._of_spaces, states, strict=True):
            generator.bit_generator.state = state


def seed_globals(seed: int) -> None:
    """Seed `random` and `np.random`."""
    random.seed(seed)
    np.random.seed(seed % 2**32)


def seed_spaces(spaces: Sequence[Space[Any]], seed: int) -> None:
    """Seed each space with a stream of its own, apart from the environment's `np_random`."""
    for index, space in enumerate(spaces, start=1):
        space.seed(seed + index * SEED_LIMIT)


@contextmanager
def preserve_global_rngs(scratch: np.random.BitGenerator) -> Iterator[None]:
    """Keep the caller's global generators as they are, whatever the block does."""
    python = random.getstate()
    numpy = _numpy.get_bit_generator()
    _numpy.set_bit_generator(scratch)
    try:
        yield
    finally:
        random.setstate(python)
        _numpy.set_bit_generator(numpy)


class DrawDetector:
    """Notices a draw from any shared generator, at far less cost than keeping them apart for each row.

    The shared generators are baits, each with a twin that nobody else can draw from.
    """

    def __init__(self, spaces: Iterable[Space[Any]]) -> None:
        self._bait = np.random.MT19937(0)
        self._twin = np.random.MT19937(0)
        self._python_twin = random.Random(0)
        generator = np.random.Generator(self._bait)
        for space in spaces:
            space._np_random = generator

    @contextmanager
    def armed(self) -> Iterator[None]:
        """A context in which the baits stand in for the caller's generators."""
        with preserve_global_rngs(self._bait):
            random.setstate(self._python_twin.getstate())
            yield

    def tripped(self) -> bool:
        """While armed: whether anything has drawn from a shared generator."""
        return self._bait.random_raw() != self._twin.random_raw() or random.random() != self._python_twin.random()
