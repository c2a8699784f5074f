"""Clocks for simulators and for training runs."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import mean

SEEDS = (0, 1, 2)
ROUNDS, ROUND_SECONDS = 50, 0.1
Play = Callable[[], int]
"""Plays a little and returns the number of steps."""


def side_by_side(players: dict[str, Play]) -> dict[str, float]:
    """Mean steps per second of processor time, taken in short turns so that a change in the machine hits all alike.

    A first round warms up, and does not count.
    """
    rounds = [{name: _rate(play) for name, play in players.items()} for _ in range(1 + ROUNDS)]
    return {name: mean(rates[name] for rates in rounds[1:]) for name in players}


def _rate(play: Play) -> float:
    start, steps = time.process_time(), 0
    while (elapsed := time.process_time() - start) < ROUND_SECONDS:
        steps += play()
    return steps / elapsed


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Torch uses this many threads within the block."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class Finished(Exception):
    """Ends a training run from within."""


class Stopwatch:
    """Times a training run, whoever's it is. Call `start` before its first step, and `lap` after each update.

    `look` is told the steps and seconds so far, with the watch stopped, and returns whether the run is over.
    """

    def __init__(self, look: Callable[[int, float], bool], clock: Callable[[], float] = time.perf_counter) -> None:
        self._look, self._clock, self._since = look, clock, clock()
        self.set_up, self.laps = 0.0, [(0, 0.0)]

    @classmethod
    def for_seconds(cls, least: float) -> "Stopwatch":
        """Ends the run once it has a steady rate over that long."""
        watch: Stopwatch = cls(lambda _, seconds: seconds - watch.laps[1][1] >= least)
        return watch

    def start(self) -> None:
        self.set_up, self._since = self._clock() - self._since, self._clock()

    def lap(self, steps: int) -> None:
        self.laps.append((steps, self.laps[-1][1] + self._clock() - self._since))
        if self._look(*self.laps[-1]):
            raise Finished
        self._since = self._clock()

    @property
    def steady_rate(self) -> float:
        """Steps a second after the first update, which warms up."""
        (first_steps, first), (steps, seconds) = self.laps[1], self.laps[-1]
        return (steps - first_steps) / (seconds - first)
