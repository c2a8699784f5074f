"""The action space by which a Gymnasium environment asks for several picks a step."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from pipeline.settings import require


class PickSpace(gymnasium.Space[list[tuple[int, int]]]):
    """An action space whose action is a list of `min_picks` to `max_picks` (point, type) pairs, in order.

    A point is a thing to choose, such as an item or a site. A type is what to do with it.

    Give either `features`, the names of a point's features, and then the number of points may vary; or
    `points`, their fixed number. A point can be picked once a step, unless `repeat_points` is set.

    The environment's `action_masks()` returns a dict of these, for P points and T types:

        legal      [P, T] or [P]  the only key that is always required
        features   [P, F]
        cost       [P, T] or [P]  with `budget`, a number: the costs of a step's picks must fit in it
        conflicts  [P, P]         picking p closes every q where `conflicts[p, q]`. For many points, give a
                                  scipy.sparse matrix, or a dict from each p to the list of its q
        requires   [T]            the type that must be picked earlier in the step, or -1
        priority   [P]            pruning keeps the highest
        refine     a function from the picks so far to what may come next, [P, T] or [P]

    Every mask must have the same keys.
    """

    def __init__(
        self,
        types: Sequence[str],
        *,
        features: Sequence[str] = (),
        points: int | None = None,
        min_picks: int = 0,
        max_picks: int = 1,
        repeat_points: bool = False,
    ) -> None:
        for label, names in (("types", types), ("features", features)):
            named = not isinstance(names, str) and all(isinstance(name, str) for name in names)
            require(named, f"PickSpace: {label} must be a list of names, got {names!r}")
        require(bool(len(features)) != (points is not None), "PickSpace takes either features or points")
        require(points is None or points >= 1, f"PickSpace needs at least one point, got {points}")
        super().__init__()
        self.types = tuple(types)
        self.features = tuple(features)
        self.points = points
        self.min_picks = min_picks
        self.max_picks = max_picks
        self.repeat_points = repeat_points

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def contains(self, x: Any) -> bool:
        """Whether `x` has the form of an action. The mask decides whether it is legal."""
        if not isinstance(x, list | tuple) or not self.min_picks <= len(x) <= self.max_picks:
            return False
        return all(
            np.shape(pick) == (2,) and 0 <= pick[0] < (self.points or np.inf) and 0 <= pick[1] < len(self.types)
            for pick in x
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PickSpace) and repr(self) == repr(other)

    def __repr__(self) -> str:
        points = f"features={self.features}" if self.features else f"points={self.points}"
        picks = f"min_picks={self.min_picks}, max_picks={self.max_picks}"
        return f"PickSpace({self.types}, {points}, {picks}, repeat_points={self.repeat_points})"
