"""The actions of a `PickSpace`: a user's mask dict as an `ActionMask`, and picks as a list of pairs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from pipeline.actions.constraints import ActionMask
from pipeline.actions.layout import ActionLayout, ActionSpec, Segment
from pipeline.actions.picks import NO_PICK, POINT, TYPE, pack, unpack
from pipeline.envs.external.array_checks import Malformed, binary, finite, shaped, whole, within
from pipeline.envs.external.conflicts import read_conflicts
from pipeline.errors import IllegalActionError
from pipeline.settings import require

KEYS = ("legal", "features", "cost", "budget", "conflicts", "requires", "priority", "refine")
PLAIN_KEYS = ("features", "cost", "budget", "requires", "priority")
"""Those whose values are arrays of numbers."""


def mask_keys(action_mask: Any, featured: bool) -> tuple[str, ...]:
    """The keys of an environment's first mask, verified. Every later mask must have the same."""
    if not isinstance(action_mask, Mapping) or "legal" not in action_mask:
        raise Malformed(f"with a PickSpace the mask is a dict with the key 'legal', got {action_mask!r:.80}")
    if unknown := [key for key in action_mask if key not in KEYS]:
        raise Malformed(f"the mask has the unknown key {unknown[0]!r}; the keys are {', '.join(KEYS)}")
    if ("cost" in action_mask) != ("budget" in action_mask):
        raise Malformed("the mask needs both 'cost' and 'budget', or neither")
    if ("features" in action_mask) != featured:
        raise Malformed("the mask holds 'features' exactly when its PickSpace names some")
    return tuple(key for key in KEYS if key in action_mask)


@dataclass(frozen=True)
class PickActions:
    """The action half of a `Codec`, for a `PickSpace`: the space's arguments, and the `keys` of its masks."""

    types: tuple[str, ...]
    features: tuple[str, ...]
    points: int | None
    min_picks: int
    max_picks: int
    repeat_points: bool
    keys: tuple[str, ...]
    kind: Literal["picks"] = "picks"

    def spec(self, names: Sequence[str] | None, version: int, exclusive: bool) -> ActionSpec:
        """The action space in our terms, with a segment for each type."""
        names = self.types if names is None else names
        require(len(names) == len(self.types), f"action_names has {len(names)} names for {len(self.types)} types")
        return ActionSpec(
            ActionLayout(tuple(map(Segment, names)), version, exclusive),
            self.min_picks,
            self.max_picks,
            occupies_point=not self.repeat_points,
            refined="refine" in self.keys,
        )

    def read(self, action_mask: Any) -> tuple[ActionMask, np.ndarray | None]:
        """A verified copy of a mask as a batch of one, and its point features."""
        keys = self.keys
        if not isinstance(action_mask, Mapping) or action_mask.keys() != set(keys):
            found = ", ".join(mask_keys(action_mask, bool(self.features)))
            raise Malformed(f"every mask must have the keys {', '.join(keys)}, got {found}")
        legal = binary(action_mask["legal"], "the mask's 'legal'")
        count = self.points or len(np.atleast_1d(legal))
        if not count and not legal.size:
            return self.blank(action_mask.get("budget", 0.0))
        entries: dict[str, Any] = {key: self._entry(key, action_mask[key], count) for key in keys if key in PLAIN_KEYS}
        if "conflicts" in keys:
            entries["conflicts"], entries["more_conflicts"] = read_conflicts(action_mask["conflicts"], count)
        arrays = {key: array[None] for key, array in entries.items() if array is not None}
        features = arrays.pop("features", None)
        return ActionMask(self._table(legal, count, "the mask's 'legal'")[None], **arrays), features

    def _entry(self, key: str, value: Any, count: int) -> np.ndarray:
        what = f"the mask's {key!r}"
        types = len(self.types)
        array = finite(value, what)
        if key == "cost":
            return self._table(array.astype(np.float64), count, what)
        if key == "budget":
            return shaped(array, (), what).astype(np.float64)
        if key == "requires":
            return within(whole(shaped(array, (types,), what), what), -1, types - 1, what).astype(np.int64)
        shape = (count, len(self.features)) if key == "features" else (count,)
        return shaped(array, shape, what).astype(np.float32)

    def _table(self, array: np.ndarray, count: int, what: str) -> np.ndarray:
        """[P, T]. One value for a point stands for all of its types."""
        if array.shape == (count,):
            return array[:, None].repeat(len(self.types), axis=1)
        return shaped(array, (count, len(self.types)), what)

    def blank(self, budget: float = 0.0) -> tuple[ActionMask, np.ndarray | None]:
        """A mask in which nothing is legal."""
        count = self.points or 1
        zeros = np.zeros(count)
        action_mask = {
            "legal": zeros,
            "features": np.zeros((count, len(self.features))),
            "cost": zeros,
            "budget": budget,
            "conflicts": {},
            "requires": np.full(len(self.types), -1),
            "priority": zeros,
            "refine": None,
        }
        return self.read({key: action_mask[key] for key in self.keys})

    def write(self, action_mask: ActionMask, features: np.ndarray | None) -> dict[str, np.ndarray]:
        """The inverse of `read` for a whole batch: each array has the batch's axis first."""
        arrays = {**dict(action_mask.arrays()), "features": features}
        if action_mask.conflicts is not None:
            size, count, _ = action_mask.legal.shape
            arrays["conflicts"] = np.zeros((size, count, count), bool)
            for row, matrix in enumerate(arrays["conflicts"]):
                matrix[tuple(action_mask.conflict_pairs(row).T)] = True
        return {key: np.asarray(arrays[key]) for key in self.keys}

    def narrow(self, refine: Callable[..., Any], picks: np.ndarray, count: int) -> np.ndarray:
        """bool [P, T]: what a user's callback allows after `picks` [k, 2]. Nothing follows a stop."""
        if (picks[:, POINT] == NO_PICK).any():
            return np.zeros((count, len(self.types)), bool)
        what = "the result of 'refine'"
        allowed = binary(refine(unpack(picks)), what)
        return self._table(allowed, count, what) if allowed.size else np.zeros((count, len(self.types)), bool)

    def actions(self, picks: np.ndarray) -> list[Any]:
        """The raw action of each row of [n, K, 2]."""
        made = picks[picks[..., POINT] != NO_PICK]
        wrong = (made < 0).any(1) | (made[:, TYPE] >= len(self.types))
        if wrong.any():
            raise IllegalActionError(f"pick {made[wrong][0].tolist()} is outside the action space")
        return [unpack(decision) for decision in picks]

    def picks(self, action: Any) -> np.ndarray:
        """A list of (point, type) pairs as int64 [K, 2], verified and padded to the most picks."""
        what = "the action"
        pairs = whole(finite(action, what), what)
        if pairs.size and (pairs.ndim != 2 or pairs.shape[1] != 2 or len(pairs) > self.max_picks):
            raise Malformed(f"{what} must list at most {self.max_picks} (point, type) pairs, got {action!r:.80}")
        last = ((self.points or np.inf) - 1, len(self.types) - 1)
        return pack([within(pairs.reshape(-1, 2), 0, last, what).tolist()], self.max_picks)[0]

    def around(self, legal: np.ndarray, point: int, atype: int) -> tuple[np.ndarray, int]:
        """Picks that hold this one alone, and its position."""
        return np.array([(point, atype)]), 0
