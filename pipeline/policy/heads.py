"""The actor's heads: the small networks that turn a context into logits."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pipeline.actions.observations import ObservationSpec
from pipeline.policy.cpu import backend
from pipeline.policy.cpu.backend import Shortcut
from pipeline.policy.encoders import EncodedPoints
from pipeline.policy.layers import MLP, OUTPUT_GAIN, ActionRows, Linear, embedding, full_precision, linear
from pipeline.policy.settings import PolicySettings

MOST_ORTHOGONAL = 16_384
"""With more actions, random weights are all but orthogonal, and making them exactly so takes many seconds."""


class TypeHead(nn.Module):
    """The head of a `Discrete` or `MultiDiscrete` action: one logit for each type, from a linear layer.

    Where the observation has a table field, a small network adds a term from each action's own row of it.
    """

    type_rows: Tensor

    def __init__(self, spec: ObservationSpec, types: int, settings: PolicySettings) -> None:
        super().__init__()
        self.spec = spec
        self.logits = _logit_layer(settings.hidden, types)
        self.table = next((field for field in spec.fields if field.kind == "table"), None)
        if self.table is not None:
            width = settings.point_hidden
            self.register_buffer("type_rows", torch.tensor(spec.type_rows), persistent=False)
            self.row_proj = linear(self.table.shape[1], width)
            self.identity = embedding(types, width, std=0.05)
            self.context_proj = linear(settings.hidden, width, gain=0.5)
            self.score = nn.Sequential(MLP(width, width), linear(width, 1, OUTPUT_GAIN))

    def forward(self, context: Tensor, features: Tensor, legal: Tensor) -> Tensor:
        """Logits [B, T], in float32 under any autocast. Only those of `legal` actions are meaningful."""
        with full_precision(context):
            context = context.float()
            if self.table is not None:
                return self._with_table(context, self.spec.read(features, self.table), self.table.scale, legal)
            if backend.enabled(Shortcut.LEGAL_LOGITS, legal) and backend.is_sparse(self.logits, legal):
                return backend.legal_logits(self.logits, context, legal)
            return self.logits(context)

    def logit_rows(self) -> list[Tensor]:
        """The weights that the logits are proportional to."""
        return [*self.logits.parameters(), *(self.score[-1].parameters() if self.table else ())]

    def action_rows(self) -> dict[str, ActionRows]:
        """The layers that have rows for each type."""
        return {"logits": ActionRows()} | ({"identity": ActionRows()} if self.table else {})

    def _with_table(self, context: Tensor, table: Tensor, scale: float, legal: Tensor) -> Tensor:
        if backend.enabled(Shortcut.LEGAL_LOGITS, legal):
            return backend.legal_table_logits(self, context, table, legal)
        rows = self.row_proj(table[:, self.type_rows] * scale)
        hidden = rows + self.identity.weight + self.context_proj(context)[:, None]
        return self.logits(context) + self.score(hidden.relu()).squeeze(2)


def _logit_layer(hidden: int, types: int) -> Linear:
    if types <= MOST_ORTHOGONAL:
        return linear(hidden, types, OUTPUT_GAIN)
    layer = Linear(hidden, types)
    nn.init.normal_(layer.weight, std=OUTPUT_GAIN / types**0.5)
    nn.init.zeros_(layer.bias)
    return layer


@dataclass(frozen=True)
class Queries:
    """The pick head's outputs for K picks. A query's dot product with a point's key is a term of a logit.

    stop   [B, K]        STOP's logit
    point  [B, K, D]     the query for a point
    types  [B, K, T, D]  the query for each type at a point
    """

    stop: Tensor
    point: Tensor
    types: Tensor


class PickHead(nn.Module):
    """The head of a policy that scores points. It runs once a pick, on the context and a summary of earlier picks."""

    def __init__(self, types: int, max_picks: int, settings: PolicySettings) -> None:
        super().__init__()
        width = settings.point_hidden
        self.key_size = settings.key_size
        self.types = types
        self.context_proj = linear(settings.hidden, width)
        self.position = embedding(max_picks, width, std=0.1)
        self.kind = embedding(types, self.key_size, std=0.3)
        self.summary = linear(self.key_size + 1, width, gain=0.5)
        self.out = linear(width, 1 + (1 + types) * self.key_size, OUTPUT_GAIN)

    def forward(self, hidden: Tensor) -> Queries:
        """`hidden`, [B, K, `point_hidden`], is `context_proj` of the context, plus what `summarise` gives."""
        out = self.out(hidden.relu())
        queries = out[..., 1:].unflatten(2, (1 + self.types, self.key_size))
        return Queries(out[..., 0], queries[:, :, 0], queries[:, :, 1:])

    def embed_picks(self, points: EncodedPoints, point: Tensor, atype: Tensor) -> Tensor:
        """[B, K, D]: an embedding of each pick, [B, K]. Later picks see the sum of these."""
        return _at(points.keys, point) + self.kind(atype)

    def summarise(self, position: int, earlier: Tensor, budget_left: Tensor) -> Tensor:
        """What K picks from `position` on know of the `earlier` ones, [B, K, D], and of the budget, [B, K]."""
        positions = self.position.weight[position : position + budget_left.shape[1]]
        return self.summary(torch.cat([earlier, budget_left[..., None]], 2)) + positions

    def logit_rows(self) -> list[Tensor]:
        """The weights that the logits are proportional to."""
        return list(self.out.parameters())

    def action_rows(self) -> dict[str, ActionRows]:
        """The layers that have rows for each type."""
        return {"kind": ActionRows(), "out": ActionRows(first=1 + self.key_size, per_action=self.key_size)}


def point_logits(points: EncodedPoints, queries: Queries) -> Tensor:
    """[B, K, W]: the logit of each point, at each pick."""
    return torch.baddbmm(points.point_logits[:, None], queries.point, points.keys.transpose(1, 2))


def pair_logits(points: EncodedPoints, queries: Queries) -> Tensor:
    """[B, K, W, T]: the logit of each type at each point, at each pick."""
    return points.pair_logits[:, None] + torch.einsum("bwd,bktd->bkwt", points.keys, queries.types)


def type_logits(points: EncodedPoints, queries: Queries, point: Tensor) -> Tensor:
    """[B, K, T]: `pair_logits` at one `point`, [B, K], for each pick."""
    return _at(points.pair_logits, point) + (_at(points.keys, point)[:, :, None] * queries.types).sum(3)


def _at(values: Tensor, point: Tensor) -> Tensor:
    return values.gather(1, point[..., None].expand(-1, -1, values.shape[2]))
