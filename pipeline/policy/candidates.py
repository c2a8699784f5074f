"""Keeps the points worth scoring: those with a legal type, and of those at most `candidate_topP`."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from pipeline.actions.constraints import ActionMask
from pipeline.actions.observations import Observation
from pipeline.policy.layers import may_branch
from pipeline.records import Array, Record


@dataclass(frozen=True)
class PolicyInput(Record):
    """What the network reads. Its W points keep the environment's order.

    observation  with `points` [B, W, F], zero where absent
    ids          int64 [B, W]  the environment's number of each point
    present      bool [B, W]   false for padding; where there is one point, the legal types [B, T]
    """

    observation: Observation
    ids: Array
    present: Array


def select_candidates(
    observation: Observation, action_mask: ActionMask, limit: int | None, first: Tensor | None = None
) -> tuple[PolicyInput, ActionMask]:
    """The scene, and the offer in its numbering of the points. `first` is a callback's mask for the first pick."""
    reachable = action_mask.legal
    if action_mask.budget is not None:
        # Only a negative cost can bring a dearer pair back within reach.
        refunds = (action_mask.cost < 0).flatten(1).any(1)
        reachable = reachable & (action_mask.cost <= action_mask.budget.masked_fill(refunds, torch.inf)[:, None, None])
    keep = any_type(reachable)
    most = max(int(keep.sum(1).max()), 1) if may_branch(keep) else keep.shape[1]
    width = most if limit is None else torch.sym_min(most, limit)
    if limit is not None and (torch.compiler.is_exporting() or most > limit):
        at_once = reachable if first is None else reachable & first
        if action_mask.requires is not None:
            at_once = at_once & (action_mask.requires < 0)[:, None]
        keep = _prune(keep, any_type(at_once), action_mask.priority, width)
    ids, present = _compact(keep, width)

    rows = torch.arange(ids.shape[0], device=ids.device)[:, None]
    points = observation.points
    if points is not None:
        points = points[rows, ids].masked_fill_(~present[..., None], 0)
    chosen = ActionMask(
        legal=_types_outermost(action_mask.legal, ids) & present[..., None],
        cost=None if action_mask.cost is None else _types_outermost(action_mask.cost, ids),
        budget=action_mask.budget,
        conflicts=None if action_mask.conflicts is None else _renumber(action_mask.conflicts[rows, ids], keep),
        requires=action_mask.requires,
        more_conflicts=None if action_mask.more_conflicts is None else _renumber(action_mask.more_conflicts, keep),
    )
    return PolicyInput(replace(observation, points=points), ids, present), chosen


def any_type(mask: Tensor) -> Tensor:
    """`mask.any(-1)`. On a CPU, reducing a short last axis is many times slower than joining its slices."""
    if mask.shape[-1] > 8:
        return mask.any(-1)
    found, *others = mask.unbind(-1)
    for other in others:
        found = found | other
    return found


def _prune(keep: Tensor, at_once: Tensor, priority: Tensor | None, limit: int) -> Tensor:
    """Points that can be picked at once come before locked ones, so some legal point always stays."""
    order = torch.arange(keep.shape[1], device=keep.device).expand_as(keep)
    if priority is not None:
        order = _descending(priority.masked_fill(~keep, 0))
    order = order.gather(1, _descending((keep.float() + at_once).gather(1, order)))
    return keep & (torch.zeros_like(order).scatter(1, order[:, :limit], 1) > 0)


def _descending(scores: Tensor) -> Tensor:
    """Ties go to the lower index. ONNX's top-k promises that, and torch's does not."""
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


def _types_outermost(table: Tensor, ids: Tensor) -> Tensor:
    """Gather [B, W, T], laid out so that the per-pick mask updates run along the long axis."""
    return table.transpose(1, 2).gather(2, ids[:, None].expand(-1, table.shape[2], -1)).transpose(1, 2)
