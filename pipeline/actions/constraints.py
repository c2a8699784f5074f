"""What is legal at each pick of a step. The same code runs on NumPy arrays and on tensors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pipeline.actions.independent import broken_picks, draw_types, empty_segments
from pipeline.actions.layout import ActionSpec
from pipeline.actions.picks import NO_PICK, POINT, TYPE
from pipeline.errors import EmptyMaskError
from pipeline.records import Array, Record, arange_like, padded_with

Refine = Callable[[np.ndarray], np.ndarray]
"""From the picks so far, int64 [B, k, 2], to what may come next, bool [B, P, T]."""


@dataclass(frozen=True)
class ActionMask(Record):
    """The mask of one step, for B environments with P points and T types.

    legal      bool [B, P, T]     pairs that are legal but for the constraints below; False for padded points
    cost       float64 [B, P, T]  with `budget`: a pick needs `cost <= budget`, and then `budget -= cost`
    budget     float64 [B]
    conflicts  int [B, P, C]      the points that a pick at this point closes, padded with -1
    requires   int [B, T]         the type that must be picked earlier in this step, or -1
    priority   float32 [B, P]     pruning keeps the highest; without it, the first

    Two more are None unless some row needs them:

    withheld        bool [B, P, T]  in a row that was just truncated, what would be legal had the episode gone on.
                                    Nothing can be picked there, but these points are present for the critic
    more_conflicts  int [B, E, 2]   further (point, point that it closes), ascending and padded with -1. They spare
                                    `conflicts` the width of a few very long lists. `conflict_pairs` reads both
    """

    legal: Array
    cost: Array = None
    budget: Array = None
    conflicts: Array = padded_with(NO_PICK)
    requires: Array = None
    priority: Array = None
    withheld: Array = None
    more_conflicts: Array = padded_with(NO_PICK)

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        """Join batches. Their NumPy masks may differ in whether they have the arrays that only some rows need."""
        for name in ("withheld", "more_conflicts"):
            given = [array for part in parts if (array := getattr(part, name)) is not None]
            if 0 < len(given) < len(parts):
                parts = [part._with_blank(name, given[0]) for part in parts]
        return super().concat(parts)

    def _with_blank(self, name: str, like: np.ndarray) -> Self:
        if getattr(self, name) is not None:
            return self
        shape = self.legal.shape if name == "withheld" else (len(self.legal), 0, 2)
        return replace(self, **{name: np.zeros(shape, like.dtype)})

    @property
    def independent(self) -> bool:
        """Whether no constraint links one pick to another."""
        return self.budget is None and self.conflicts is None and self.requires is None

    def cut_short(self, truncated: np.ndarray | bool = True) -> Self:
        """This NumPy mask with its pairs withheld, and so nothing legal, in the rows of `truncated`, bool [B]."""
        rows = np.reshape(truncated, (-1, 1, 1))
        return replace(self, legal=self.legal & ~rows, withheld=self.continued().legal & rows)

    def continued(self) -> Self:
        """The mask as it would be had no row been truncated. Values are estimated from this."""
        return self if self.withheld is None else replace(self, legal=self.legal | self.withheld, withheld=None)

    def conflict_pairs(self, row: int) -> np.ndarray:
        """Each (point, point that it closes), int64 [n, 2], in one row of a NumPy mask that has conflicts."""
        points, places = np.nonzero(self.conflicts[row] != NO_PICK)
        pairs = np.column_stack([points, self.conflicts[row, points, places]])
        if self.more_conflicts is None:
            return pairs
        more = self.more_conflicts[row]
        return np.concatenate([pairs, more[more[:, 0] != NO_PICK]])

    def whole_conflicts(self) -> np.ndarray | None:
        """A NumPy mask's `conflicts`, made wide enough to hold `more_conflicts` too."""
        if self.more_conflicts is None:
            return self.conflicts
        rows, places = np.nonzero(self.more_conflicts[..., 0] != NO_PICK)
        points, closed = self.more_conflicts[rows, places].T
        owners = rows * self.legal.shape[1] + points
        columns = np.arange(len(owners)) - owners.searchsorted(owners)
        added = np.full((*self.legal.shape[:2], columns.max(initial=0) + 1), NO_PICK, self.conflicts.dtype)
        added[rows, points, columns] = closed
        return np.concatenate([self.conflicts, added], axis=2)


Offer = ActionMask
"""The name in the first release."""


@dataclass(frozen=True)
class PickRules:
    """What a player may do in one step: the environment's limits, narrowed by the run's settings.

    `min_picks` holds wherever a pick is legal.
    """

    actions: ActionSpec
    min_picks: int
    max_picks: int
    repeat_point: bool = True
    repeat_type: bool = True

    @classmethod
    def of(cls, actions: ActionSpec) -> Self:
        """The environment's own limits."""
        return cls(actions, actions.min_picks, actions.max_picks, repeat_point=not actions.occupies_point)


class Picking:
    """Follows the picks of one step, and keeps the mask of the next."""

    def __init__(self, action_mask: ActionMask, rules: PickRules) -> None:
        batch, points, types = action_mask.legal.shape
        self.action_mask = action_mask
        self.rules = rules
        self.count = 0
        self.budget = action_mask.budget
        self._rows = arange_like(batch, action_mask.legal)
        self._types = arange_like(types, action_mask.legal)
        self._points = arange_like(points, action_mask.legal)
        self._legal = action_mask.legal
        self._locked = None if action_mask.requires is None else action_mask.requires >= 0

    def mask(self) -> Array:
        """bool [B, P, T]: the pairs that may be picked next. Do not write to it."""
        mask = self._legal
        if self.budget is not None:
            mask = mask & (self.action_mask.cost <= self.budget[:, None, None])
        if self._locked is not None:
            mask = mask & ~self._locked[:, None, :]
        if self.rules.actions.per_segment:
            start, end = self.rules.actions.layout.starts[self.count : self.count + 2]
            whole = mask
            mask = np.zeros_like(whole) if isinstance(whole, np.ndarray) else whole.new_zeros(whole.shape)
            mask[..., start:end] = whole[..., start:end]
        return mask

    def apply(self, point: Array, atype: Array) -> None:
        """Take one pick a row, [B] each. A row that has stopped may pass any index; its masks are then void."""
        action_mask = self.action_mask
        self.count += 1
        if self.budget is not None:
            self.budget = self.budget - action_mask.cost[self._rows, point, atype]
        if self._locked is not None:
            self._locked = self._locked & (action_mask.requires != atype[:, None])
        if not self.rules.repeat_type:
            self._legal = self._legal & (self._types != atype[:, None])[:, None, :]
        if not self.rules.repeat_point:
            self._legal = self._legal & (self._points != point[:, None])[:, :, None]
        if action_mask.conflicts is not None:
            self._close(action_mask.conflicts[self._rows, point])
        if action_mask.more_conflicts is not None:
            own = action_mask.more_conflicts[..., 0] == point[:, None]
            self._close((action_mask.more_conflicts[..., 1] + 1) * own - 1)  # the pairs of other points become padding

    def _close(self, points: Array) -> None:
        """Close `points`, int [B, n] padded with -1, at a cost of n + P a row."""
        shape = (points.shape[0], 1 + self._legal.shape[1])  # column 0 takes the padding
        if isinstance(points, np.ndarray):
            closed = np.zeros(shape, bool)
            closed[self._rows[:, None], points + 1] = True
        else:
            closed = points.new_zeros(shape).scatter(1, points.long() + 1, 1) > 0
        self._legal = self._legal & ~closed[:, 1:, None]


def first_mask(action_mask: ActionMask, actions: ActionSpec, refine: Refine | None = None) -> np.ndarray:
    """The legal first picks of a step, bool [B, P, T]. For a per-segment action, every segment's mask."""
    if actions.per_segment:
        return action_mask.legal
    mask = Picking(action_mask, PickRules.of(actions)).mask()
    return mask if refine is None else mask & refine(np.empty((len(mask), 0, 2), np.int64))


def first_illegal(
    action_mask: ActionMask, rules: PickRules, picks: np.ndarray, refine: Refine | None = None
) -> np.ndarray:
    """The position of each row's first pick (or early stop) that breaks the rules, or -1: int [B]."""
    if _independent(action_mask, rules):
        broken = broken_picks(action_mask.legal[:, 0], rules.actions.layout.edges, picks)
        return np.where(broken.any(1), broken.argmax(1), -1)
    batch, points, types = action_mask.legal.shape
    picking = Picking(action_mask, rules)
    rows = np.arange(batch)
    found = np.full(batch, -1)
    going = np.ones(batch, bool)
    for k in range(max(picks.shape[1], rules.min_picks)):
        point, atype = picks[:, k].T if k < picks.shape[1] else np.full((2, batch), NO_PICK)
        made = point != NO_PICK
        allowed = ~made
        if k < rules.max_picks and going.any():
            mask = picking.mask() if refine is None else picking.mask() & refine(picks[:, :k])
            inside = (point >= 0) & (point < points) & (atype >= 0) & (atype < types)
            point = point * inside
            atype = atype * inside
            if k < rules.min_picks:
                allowed = allowed & ~(going & mask.any((1, 2)))
            allowed = allowed | (going & inside & mask[rows, point, atype])
            picking.apply(point, atype)
        found[(found < 0) & ~allowed] = k
        going &= made & allowed
    return found


def random_picks(
    action_mask: ActionMask,
    rules: PickRules,
    rng: np.random.Generator,
    refine: Refine | None = None,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """Random legal decisions, [B, K, 2]: a uniform number of picks, each a legal pair.

    Pairs are equally likely, or in proportion to positive `weights` that broadcast to [B, P, T].
    """
    if _independent(action_mask, rules):
        return _random_segments(action_mask.legal, rules.actions.layout.edges, rng, refine, weights)
    batch, _, types = action_mask.legal.shape
    picking = Picking(action_mask, rules)
    picks = np.full((batch, rules.max_picks, 2), NO_PICK, np.int64)
    wanted = rng.integers(rules.min_picks, rules.max_picks + 1, batch)
    going = np.ones(batch, bool)
    for k in range(rules.max_picks):
        mask = picking.mask() if refine is None else picking.mask() & refine(picks[:, :k])
        total = (mask if weights is None else mask * weights).reshape(batch, -1).cumsum(1)
        if k < rules.actions.min_picks and not total[:, -1].all():
            raise _empty_mask(k)
        going &= (k < wanted) & (total[:, -1] > 0)
        point, atype = np.divmod((total > rng.random((batch, 1)) * total[:, -1:]).argmax(1), types)
        picks[going, k, POINT] = point[going]
        picks[going, k, TYPE] = atype[going]
        picking.apply(point, atype)
    return picks


def _independent(action_mask: ActionMask, rules: PickRules) -> bool:
    """Whether there is one pick for each segment, and the mask alone says what each may be."""
    actions = rules.actions
    every_segment = actions.per_segment and rules.min_picks == rules.max_picks == actions.max_picks
    return every_segment and action_mask.independent and rules.repeat_point and not actions.refined


def _random_segments(
    legal: np.ndarray, starts: np.ndarray, rng: np.random.Generator, refine: Refine | None, weights: np.ndarray | None
) -> np.ndarray:
    """`random_picks` for independent picks. It draws the same random numbers, in the same order."""
    uniform = rng.random((len(starts) - 1, len(legal))).T
    picks = np.zeros((*uniform.shape, 2), np.int64)
    picks[..., TYPE] = draw_types((legal if weights is None else legal * weights)[:, 0], starts, uniform)
    empty = empty_segments(legal[:, 0], starts).any(0)
    if empty.any():
        position = int(empty.argmax())
        if refine is not None:
            refine(picks[:, :position])  # a caller learns from this which picks led to the dead end
        raise _empty_mask(position)
    return picks


def _empty_mask(position: int) -> EmptyMaskError:
    return EmptyMaskError(f"pick {position + 1} is required, but its mask is empty")
