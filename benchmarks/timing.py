"""Rates of several players, taken in turns so that a change in the machine's speed hits all alike."""

import time
from collections.abc import Callable
from statistics import median

ROUNDS, ROUND_SECONDS = 5, 0.4
Play = Callable[[], int]
"""Plays a little and returns the number of steps."""


def side_by_side(players: dict[str, Play], seconds: float = ROUND_SECONDS) -> dict[str, float]:
    """Median steps per second of processor time. A first round warms up, and does not count."""
    rounds = [{name: _rate(play, seconds) for name, play in players.items()} for _ in range(1 + ROUNDS)]
    return {name: median(rates[name] for rates in rounds[1:]) for name in players}


def _rate(play: Play, seconds: float) -> float:
    start, steps = time.process_time(), 0
    while (elapsed := time.process_time() - start) < seconds:
        steps += play()
    return steps / elapsed
