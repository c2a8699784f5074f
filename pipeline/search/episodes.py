"""A whole episode, as search and training find them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np


@dataclass(frozen=True)
class Episode:
    """An episode's seed, its picks, [steps, K, 2], and the fitness that they reached."""

    seed: int
    picks: np.ndarray
    fitness: float

    def to_json(self) -> dict[str, Any]:
        """As a checkpoint and a policy's manifest hold it."""
        return {"seed": self.seed, "fitness": self.fitness, "picks": self.picks.tolist()}

    @classmethod
    def from_json(cls, data: dict[str, Any] | None) -> Self | None:
        """Undoes `to_json`."""
        return None if data is None else cls(data["seed"], np.array(data["picks"], np.int64), data["fitness"])


def better(first: Episode, second: Episode) -> Episode:
    """The fitter of two episodes or, in a tie, the first."""
    return second if second.fitness > first.fitness else first
