"""A knapsack with conflicts, packed several items at a time.

    maskwright check experiment=gym env.factory=knapsack:Knapsack
    maskwright run experiment=gym env.factory=knapsack:Knapsack

Add `env.expert=knapsack:greedy` to clone a scripted expert first.
"""

from copy import deepcopy
from typing import Any, ClassVar

import gymnasium
import numpy as np

from pipeline.envs.external import PickSpace

FEATURES = ("value", "weight", "ratio", "share_of_room", "rival_value", "best_rival_ratio", "weight_ahead")
VALUE = FEATURES.index("value")
WEIGHT = FEATURES.index("weight")


class Knapsack(gymnasium.Env):
    """The seed draws the items. Their weights must fit in the room, and rivals cannot both be packed."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["ansi"], "render_fps": 1}  # type: ignore[misc]

    def __init__(self, items: int = 16, rounds: int = 4, picks: int = 4, conflict_rate: float = 0.06) -> None:
        self.items = items
        self.rounds = rounds
        self.picks = picks
        self.conflict_rate = conflict_rate
        self.action_space = PickSpace(["pack"], features=FEATURES, min_picks=0, max_picks=picks)
        self.observation_space = gymnasium.spaces.Box(0.0, 1.0, (2,), np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.values = self.np_random.integers(1, 21, self.items) / 10
        self.weights = self.np_random.integers(2, 11, self.items)
        rivals = np.triu(self.np_random.random((self.items, self.items)) < self.conflict_rate, 1)
        self.conflicts = rivals | rivals.T
        self.capacity = int(self.weights.sum()) // 2 + 1
        self.room = self.capacity
        self.packed = np.zeros(self.items, bool)
        self.round = 0
        self.unpaid = 0.0
        return self._observe(), {}

    def step(self, action: list[tuple[int, int]]) -> tuple[np.ndarray, float, bool, bool, dict]:
        for item, kind in action:
            self.apply_pick(item, kind)
        reward = self.unpaid
        self.unpaid = 0.0
        self.round += 1
        return self._observe(), reward, self.round == self.rounds or not self._open().any(), False, {}

    def action_masks(self) -> dict[str, Any]:
        """The legal items. Maskwright applies the budget and the conflicts between the picks of one step."""
        legal = self._open()
        return {
            "legal": legal,
            "features": self._features(legal),
            "cost": self.weights,
            "budget": self.room,
            "conflicts": self.conflicts,
        }

    def _open(self) -> np.ndarray:
        return ~self.packed & ~self.conflicts[self.packed].any(0) & (self.weights <= self.room)

    def _observe(self) -> np.ndarray:
        return np.array([self.room / self.capacity, self.round / self.rounds], np.float32)

    def _features(self, legal: np.ndarray) -> np.ndarray:
        """`weight_ahead` is the room that the items of a better ratio would take."""
        ratio = self.values / self.weights
        rivals = self.conflicts & legal
        room = max(self.room, 1)
        ahead = (ratio > ratio[:, None]) @ (self.weights * legal)
        columns = [self.values, self.weights, ratio, self.weights / room]
        columns += [rivals @ self.values, (rivals * ratio).max(1), np.minimum(ahead / room, 3)]
        return np.array(columns).T

    def optimum(self) -> float:
        """The best return of the current instance, as an integer program."""
        from scipy.optimize import Bounds, LinearConstraint, milp

        each = np.eye(self.items)
        pairs = [each[one] + each[other] for one, other in np.argwhere(np.triu(self.conflicts))]
        limits = LinearConstraint(
            np.array([self.weights, np.ones(self.items), *pairs]),
            ub=[self.capacity, self.rounds * self.picks] + [1] * len(pairs),
        )
        exact = {"mip_rel_gap": 0.0}
        best = milp(-self.values, constraints=limits, integrality=1, bounds=Bounds(0, 1), options=exact)
        return float(self.values @ best.x.round())

    def render(self) -> Any:
        lines = [f"round {self.round} of {self.rounds}, room {self.room} of {self.capacity}"]
        for item in range(self.items):
            rivals = ", ".join(map(str, np.flatnonzero(self.conflicts[item]))) or "none"
            mark = "x" if self.packed[item] else " "
            value = self.values[item]
            weight = self.weights[item]
            lines.append(f"[{mark}] {item:2}  value {value:.1f}  weight {weight:2}  rivals {rivals}")
        return "\n".join(lines)

    # The rest is optional. Each hook lets one more check run.

    def accepts_action(self, action: list[tuple[int, int]]) -> bool:
        """The rules' own verdict, reached without the mask."""
        chosen = [*np.flatnonzero(self.packed), *(item for item, _ in action)]
        apart = len(set(chosen)) == len(chosen) and not self.conflicts[np.ix_(chosen, chosen)].any()
        return apart and self.weights[chosen].sum() <= self.capacity

    def apply_pick(self, item: int, kind: int) -> None:
        """One pick while time stands still. The next `step` pays for it."""
        if self.packed[item] or self.weights[item] > self.room or self.conflicts[item, self.packed].any():
            raise ValueError(f"item {item} cannot be packed")
        self.packed[item] = True
        self.room -= int(self.weights[item])
        self.unpaid += self.values[item]

    def save_snapshot(self) -> dict[str, Any]:
        """A copy of the whole state. Steps draw no random numbers, so `np_random` is left out."""
        names = ("values", "weights", "conflicts", "capacity", "room", "packed", "round", "unpaid")
        return deepcopy({name: getattr(self, name) for name in names})

    def load_snapshot(self, snapshot: dict[str, Any]) -> None:
        """Go back to a snapshot. It is copied, since it may be loaded again."""
        vars(self).update(deepcopy(snapshot))

    def broken_invariants(self) -> list[str]:
        """A message for each rule that the state breaks."""
        load = self.weights[self.packed].sum()
        return [] if load + self.room == self.capacity else [f"a load of {load} leaves {self.room} of room"]


def greedy(observation: np.ndarray, action_mask: dict[str, Any]) -> list[tuple[int, int]]:
    """A scripted expert: up to four items of the best value for their weight."""
    legal = action_mask["legal"].copy()
    room = action_mask["budget"]
    picks: list[tuple[int, int]] = []
    for item in np.argsort(-action_mask["features"][:, VALUE] / action_mask["features"][:, WEIGHT], kind="stable"):
        if legal[item] and action_mask["cost"][item] <= room and len(picks) < 4:
            picks.append((int(item), 0))
            room -= action_mask["cost"][item]
            legal &= ~action_mask["conflicts"][item]
    return picks
