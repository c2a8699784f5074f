"""The small networks that turn a context into logits."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pipeline.actions.observations import ObservationSpec
from pipeline.policy.encoders import PointCodes
from pipeline.policy.layers import MLP, QUIET_GAIN, Linear, embedding, full_precision, linear, may_branch
from pipeline.policy.settings import PolicySettings

SMALLEST_SPARSE, DENSEST = 4_096, 1 / 8
"""A layer with fewer weights, or a batch with a greater share of legal actions, is faster as one matrix product."""
MOST_ORTHOGONAL = 16_384
"""With more actions, random weights are all but orthogonal, and making them exactly so takes many seconds."""


def _logit_layer(hidden: int, types: int) -> Linear:
    if types <= MOST_ORTHOGONAL:
        return linear(hidden, types, QUIET_GAIN)
    layer = Linear(hidden, types)
    nn.init.normal_(layer.weight, std=QUIET_GAIN / types**0.5)
    nn.init.zeros_(layer.bias)
    return layer


class TypeHead(nn.Module):
    """Logits [B, T] where there is one point. A table field adds a term from each legal action's own row."""

    type_rows: Tensor

    def __init__(self, spec: ObservationSpec, types: int, settings: PolicySettings) -> None:
        super().__init__()
        self.spec = spec
        self.logits = _logit_layer(settings.hidden, types)
        self.table = next((field for field in spec.fields if field.kind == "table"), None)
        if self.table is not None:
            width, self.scale = settings.point_hidden, self.table.scale
            self.register_buffer("type_rows", torch.tensor(spec.type_rows), persistent=False)
            self.own = linear(self.table.shape[1], width)
            self.identity = embedding(types, width, std=0.05)
            self.situation = linear(settings.hidden, width, gain=0.5)
            self.score = nn.Sequential(MLP(width, width), linear(width, 1, QUIET_GAIN))

    def logit_rows(self) -> list[Tensor]:
        return [*self.logits.parameters(), *(self.score[-1].parameters() if self.table else ())]

    def forward(self, context: Tensor, features: Tensor, legal: Tensor) -> Tensor:
        """Only the logits of legal actions are meaningful. They are computed in float32 under any autocast."""
        table = None if self.table is None else self.spec.read(features, self.table)
        with full_precision(context):
            if may_branch(legal) and (table is not None or self._sparse(legal)):
                return self._legal(context.float(), table, legal)
            return self._every(context.float(), table)

    def _sparse(self, legal: Tensor) -> bool:
        return self.logits.weight.numel() >= SMALLEST_SPARSE and int(legal.count_nonzero()) < DENSEST * legal.numel()

    def _every(self, context: Tensor, table: Tensor | None) -> Tensor:
        logits = self.logits(context)
        if table is None:
            return logits
        own = self.own(table[:, self.type_rows] * self.scale)
        hidden = own + self.identity.weight + self.situation(context)[:, None]
        return logits + self.score(hidden.relu()).squeeze(2)

    def _legal(self, context: Tensor, table: Tensor | None, legal: Tensor) -> Tensor:
        from pipeline.policy.sparse import Entries

        entries = Entries.of(legal)
        if table is None:
            return entries.logits(context, self.logits)
        own = self.own(entries.read(table, self.type_rows, self.scale))
        hidden = entries.join(own, self.identity.weight, self.situation(context))
        return entries.logits(context, self.logits, self.score(hidden).squeeze(1))


@dataclass(frozen=True)
class Queries:
    """For K picks: stop [B, K], point [B, K, D] and types [B, K, T, D]. Queries are matched with keys."""

    stop: Tensor
    point: Tensor
    types: Tensor


class PickHead(nn.Module):
    """What runs once a pick. It sees the step's context and a summary of the earlier picks."""

    def __init__(self, types: int, max_picks: int, settings: PolicySettings) -> None:
        super().__init__()
        width, self.key_size, self.types = settings.point_hidden, settings.key_size, types
        self.situation = linear(settings.hidden, width)
        self.position = embedding(max_picks, width, std=0.1)
        self.kind = embedding(types, self.key_size, std=0.3)
        self.summary = linear(self.key_size + 1, width, gain=0.5)
        self.out = linear(width, 1 + (1 + types) * self.key_size, QUIET_GAIN)

    def logit_rows(self) -> list[Tensor]:
        return list(self.out.parameters())

    def trace(self, codes: PointCodes, point: Tensor, atype: Tensor) -> Tensor:
        """[B, K, D]: what each pick, [B, K], adds to the summary."""
        return _at(codes.keys, point) + self.kind(atype)

    def summarise(self, position: int, traces: Tensor, left: Tensor) -> Tensor:
        """For K picks from `position` on: the sum of earlier `traces` [B, K, D] and the budget's share [B, K]."""
        positions = self.position.weight[position : position + left.shape[1]]
        return self.summary(torch.cat([traces, left[..., None]], 2)) + positions

    def forward(self, hidden: Tensor) -> Queries:
        out = self.out(hidden.relu())
        queries = out[..., 1:].unflatten(2, (1 + self.types, self.key_size))
        return Queries(out[..., 0], queries[:, :, 0], queries[:, :, 1:])


def point_logits(codes: PointCodes, queries: Queries) -> Tensor:
    """[B, K, W]"""
    return torch.baddbmm(codes.point_logits[:, None], queries.point, codes.keys.transpose(1, 2))


def pair_logits(codes: PointCodes, queries: Queries) -> Tensor:
    """[B, K, W, T]"""
    return codes.pair_logits[:, None] + torch.einsum("bwd,bktd->bkwt", codes.keys, queries.types)


def type_logits(codes: PointCodes, queries: Queries, point: Tensor) -> Tensor:
    """[B, K, T], at the given points [B, K] only."""
    return _at(codes.pair_logits, point) + (_at(codes.keys, point)[:, :, None] * queries.types).sum(3)


def _at(values: Tensor, point: Tensor) -> Tensor:
    return values.gather(1, point[..., None].expand(-1, -1, values.shape[2]))
