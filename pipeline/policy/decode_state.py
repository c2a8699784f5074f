"""Steps through the picks of a decision, keeping the masks of each, whoever chooses them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pipeline.actions.constraints import ActionMask, Picking, Refine
from pipeline.policy.candidates import PolicyInput, any_type
from pipeline.policy.decisions import STOP, ActionBatch, as_picks
from pipeline.policy.settings import Decoding


@dataclass(frozen=True)
class Options:
    """One pick's options: `pairs` [B, W, T], `first` [B, N] with STOP, `valid` [B] and the budget `left` [B]."""

    pairs: Tensor
    first: Tensor
    valid: Tensor
    left: Tensor


class DecodeState:
    """Call `options`, then `take`, for each pick. A row that has ended is offered STOP alone."""

    def __init__(self, inputs: PolicyInput, action_mask: ActionMask, decoding: Decoding, refine: Refine | None) -> None:
        self.inputs, self.decoding, self.refine = inputs, decoding, refine
        self.picking = Picking(action_mask, decoding.rules)
        self.rows = torch.arange(inputs.ids.shape[0], device=inputs.ids.device)
        self.going = torch.ones_like(self.rows, dtype=torch.bool)
        self._steps: list[tuple[Tensor, ...]] = []
        self._picks: list[tuple[Tensor, ...]] = []

    def options(self) -> Options:
        picking = self.picking
        pairs = picking.mask()
        if self.refine is not None:
            so_far = self.picks() if self._picks else self.rows.new_empty(self.rows.shape[0], 0, 2)
            allowed = torch.as_tensor(self.refine(so_far.cpu().numpy()), device=pairs.device)
            pairs = pairs & allowed[self.rows[:, None], self.inputs.ids]
        moves = (pairs.flatten(1) if self.decoding.flat else any_type(pairs)) & self.going[:, None]
        valid = moves.any(1)
        may_stop = ~valid if picking.count < self.decoding.rules.min_picks else torch.ones_like(valid)
        if picking.budget is None:
            left = torch.ones_like(valid, dtype=torch.float32)
        else:
            left = (picking.budget / picking.action_mask.budget).nan_to_num(1.0).clamp(0, 2).float()
        return Options(pairs, torch.cat([may_stop[:, None], moves], 1), valid, left)

    def type_mask(self, options: Options, point: Tensor) -> Tensor:
        return options.pairs[self.rows, point]

    def take(self, options: Options, first: Tensor, point: Tensor, atype: Tensor) -> None:
        self.going = first != STOP
        step = (first, options.first, options.valid, atype, self.type_mask(options, point), options.left)
        self._steps.append(step)
        self._picks.append((point, atype, self.going))
        if len(self._picks) < self.decoding.rules.max_picks:
            self.picking.apply(point, atype)

    def picks(self) -> Tensor:
        points, types, made = (torch.stack(part, 1) for part in zip(*self._picks, strict=True))
        return as_picks(self.inputs.ids.gather(1, points), types, made)

    def choices(self) -> ActionBatch:
        first, masks, valid, types, type_masks, left = (torch.stack(part, 1) for part in zip(*self._steps, strict=True))
        if self.decoding.flat:
            return ActionBatch(self.inputs, first, masks, valid, left=left)
        return ActionBatch(self.inputs, first, masks, valid, types, type_masks, left)
