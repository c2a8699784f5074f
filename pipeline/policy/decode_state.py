"""Steps through the picks of a decision, keeping the masks of each, whoever chooses them."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from pipeline.actions.constraints import ActionMask, Picking, Refine
from pipeline.policy.decisions import STOP, ActionBatch, as_picks
from pipeline.policy.inputs import PolicyInput
from pipeline.policy.settings import Decoding


@dataclass(frozen=True)
class PickMasks:
    """What may be chosen at one pick.

    pairs        bool [B, W, T]
    first        bool [B, N]     the mask of the first softmax: STOP, then the points or the pairs
    valid        bool [B]        there is something to choose besides STOP
    budget_left  float32 [B]     as a share of the step's budget
    """

    pairs: Tensor
    first: Tensor
    valid: Tensor
    budget_left: Tensor


class _Pick(NamedTuple):
    """One pick of each row, with its masks. `made`, bool [B], is false where the row has stopped."""

    masks: Tensor
    valid: Tensor
    budget_left: Tensor
    first: Tensor
    point: Tensor
    atype: Tensor
    type_mask: Tensor
    made: Tensor


class DecodeState:
    """B decisions under way. For each pick, call `masks` and then `take`. A row that has ended may only STOP."""

    def __init__(self, inputs: PolicyInput, action_mask: ActionMask, decoding: Decoding, refine: Refine | None) -> None:
        self.inputs = inputs
        self.decoding = decoding
        self.refine = refine
        self.picking = Picking(action_mask, decoding.rules)
        self.rows = torch.arange(inputs.ids.shape[0], device=inputs.ids.device)
        self.going = torch.ones_like(self.rows, dtype=torch.bool)
        self._picks: list[_Pick] = []

    def masks(self) -> PickMasks:
        """The masks of the next pick."""
        picking = self.picking
        pairs = picking.mask()
        if self.refine is not None:
            so_far = self.picks() if self._picks else self.rows.new_empty(self.rows.shape[0], 0, 2)
            allowed = torch.as_tensor(self.refine(so_far.cpu().numpy()), device=pairs.device)
            pairs = pairs & allowed[self.rows[:, None], self.inputs.ids]
        moves = (pairs.flatten(1) if self.decoding.flat else pairs.any(2)) & self.going[:, None]
        valid = moves.any(1)
        may_stop = ~valid if picking.count < self.decoding.rules.min_picks else torch.ones_like(valid)
        if picking.budget is None:
            budget_left = torch.ones_like(valid, dtype=torch.float32)
        else:
            budget_left = (picking.budget / picking.action_mask.budget).nan_to_num(1.0).clamp(0, 2).float()
        return PickMasks(pairs, torch.cat([may_stop[:, None], moves], 1), valid, budget_left)

    def type_mask(self, masks: PickMasks, point: Tensor) -> Tensor:
        """bool [B, T]: the types that may be picked at each row's `point`."""
        return masks.pairs[self.rows, point]

    def take(self, masks: PickMasks, first: Tensor, point: Tensor, atype: Tensor) -> None:
        """Record each row's choice from the first softmax, with the point and the type of its pick."""
        self.going = first != STOP
        type_mask = self.type_mask(masks, point)
        self._picks.append(
            _Pick(masks.first, masks.valid, masks.budget_left, first, point, atype, type_mask, self.going)
        )
        if len(self._picks) < self.decoding.rules.max_picks:
            self.picking.apply(point, atype)

    def picks(self) -> Tensor:
        """int64 [B, k, 2]: the picks so far, in the environment's numbering."""
        points = self.inputs.ids.gather(1, self._stacked("point"))
        return as_picks(points, self._stacked("atype"), self._stacked("made"))

    def actions(self) -> ActionBatch:
        """The picks so far with their masks, from which they can be scored again."""
        flat = self.decoding.flat
        return ActionBatch(
            self.inputs,
            first=self._stacked("first"),
            first_masks=self._stacked("masks"),
            valid=self._stacked("valid"),
            types=None if flat else self._stacked("atype"),
            type_masks=None if flat else self._stacked("type_mask"),
            budget_left=self._stacked("budget_left"),
        )

    def _stacked(self, field: str) -> Tensor:
        return torch.stack([getattr(pick, field) for pick in self._picks], 1)
