"""Selects the points that the network reads: those that are present, and of those at most `candidate_topP`."""

from dataclasses import replace

import torch
from torch import Tensor

from pipeline.actions.constraints import ActionMask
from pipeline.actions.observations import Observation
from pipeline.policy.cpu import backend
from pipeline.policy.cpu.backend import Shortcut
from pipeline.policy.inputs import PolicyInput


def select_candidates(
    observation: Observation, action_mask: ActionMask, limit: int | None, first_mask: Tensor | None = None
) -> tuple[PolicyInput, ActionMask]:
    """The network's input, and the action mask in its numbering of the points.

    `first_mask`, bool [B, P, T], is a mask callback's answer for the first pick.
    """
    reachable = _within_budget(action_mask)
    legal = reachable.any(2)
    keep = legal if observation.present is None else legal | observation.present
    most = max(int(keep.sum(1).max()), 1) if backend.enabled(Shortcut.DYNAMIC_SHAPES, keep) else keep.shape[1]
    width = most if limit is None else torch.sym_min(most, limit)
    if limit is not None and (torch.compiler.is_exporting() or most > limit):
        # Points that can be picked at once come first, so that some legal point always stays. Illegal ones come last.
        tier = keep.float() + legal + _can_be_first(reachable, action_mask, first_mask)
        keep = keep & _best(tier, action_mask.priority, width)
    ids, present = _compact(keep, width)

    rows = torch.arange(ids.shape[0], device=ids.device)[:, None]
    points = observation.points
    if points is not None:
        points = points[rows, ids].masked_fill_(~present[..., None], 0)
    legal_points = present if observation.present is None else legal.gather(1, ids) & present
    renumbered = ActionMask(
        legal=_gather_points(action_mask.legal, ids) & legal_points[..., None],
        cost=None if action_mask.cost is None else _gather_points(action_mask.cost, ids),
        budget=action_mask.budget,
        conflicts=None if action_mask.conflicts is None else _renumber(action_mask.conflicts[rows, ids], keep),
        requires=action_mask.requires,
        more_conflicts=None if action_mask.more_conflicts is None else _renumber(action_mask.more_conflicts, keep),
    )
    return PolicyInput(replace(observation, points=points, present=None), ids, present, legal_points), renumbered


def _within_budget(action_mask: ActionMask) -> Tensor:
    """[B, P, T]: the legal pairs that the budget allows, now or after other picks."""
    if action_mask.budget is None:
        return action_mask.legal
    # Only a negative cost can bring a dearer pair back within reach.
    refunds = (action_mask.cost < 0).flatten(1).any(1)
    return action_mask.legal & (action_mask.cost <= action_mask.budget.masked_fill(refunds, torch.inf)[:, None, None])


def _can_be_first(pairs: Tensor, action_mask: ActionMask, first_mask: Tensor | None) -> Tensor:
    """[B, P]: the points at which one of `pairs` needs no earlier pick."""
    if first_mask is not None:
        pairs = pairs & first_mask
    if action_mask.requires is not None:
        pairs = pairs & (action_mask.requires < 0)[:, None]
    return pairs.any(2)


def _best(tier: Tensor, priority: Tensor | None, count: int) -> Tensor:
    """bool [B, P]: each row's `count` best points, by tier, then by priority, then by the lower index."""
    order = torch.arange(tier.shape[1], device=tier.device).expand_as(tier)
    if priority is not None:
        order = _descending(priority.masked_fill(tier == 0, 0))  # an absent point's priority may be NaN
    order = order.gather(1, _descending(tier.gather(1, order)))
    return torch.zeros_like(order).scatter(1, order[:, :count], 1) > 0


def _descending(scores: Tensor) -> Tensor:
    """An argsort in which ties go to the lower index. ONNX's top-k promises that, and torch's does not."""
    if torch.compiler.is_exporting():
        return scores.topk(scores.shape[1], 1).indices
    return scores.argsort(dim=1, descending=True, stable=True)


def _compact(keep: Tensor, width: int) -> tuple[Tensor, Tensor]:
    """The indices of each row's kept points, moved to the left, and which of those places are filled."""
    rank = keep.long().cumsum(1)
    numbers = torch.arange(keep.shape[1], device=keep.device).expand_as(keep)
    ids = rank.new_zeros(keep.shape[0], width + 1).scatter(1, rank * keep, numbers)[:, 1:]  # column 0 is a bin
    return ids, numbers[:, :width] < rank[:, -1:]


def _renumber(points: Tensor, keep: Tensor) -> Tensor:
    """The environment's numbers of points, [B, n, m], as places among those kept. Padding and the rest become -1."""
    places = torch.nn.functional.pad(keep.long().cumsum(1) * keep, (1, 0)) - 1  # column 0 takes the padding
    return places.gather(1, points.flatten(1).long() + 1).reshape(points.shape)


def _gather_points(table: Tensor, ids: Tensor) -> Tensor:
    """[B, W, T] from [B, P, T], laid out so that the mask's update after each pick runs along the long axis."""
    return table.transpose(1, 2).gather(2, ids[:, None].expand(-1, table.shape[2], -1)).transpose(1, 2)
