"""The network for a choice among items. Every item is read with the same weights, so their number is free."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from pipeline.actions.items import Items
from pipeline.policy.attention import Attention
from pipeline.policy.fields import FieldEncoder
from pipeline.policy.inputs import PolicyInput
from pipeline.policy.layers import MLP, OUTPUT_GAIN, ActionRows, Normalizer, full_precision, linear
from pipeline.policy.settings import PolicySettings

MARKERS = 2
"""How many marked items, such as a tour's current and first city, the others are measured from."""
USUALLY = 0.8
"""A column counts as binary, or as a marker, if it is one in this share of the observations so far."""


class ItemFeatures(nn.Module):
    """Each item's standardised features and, if `relative`, the same relative to a few anchors.

    Without anchors, rows that need only their field's `scale` are not standardised, as in a flat network.
    The anchors are the mean of the legal items, and the items that marker columns point out.
    A marker is a column that is 1 for a single item and 0 for the rest.
    A row of zeros whose action is illegal is padding.
    """

    scale: Tensor

    def __init__(self, items: Items, *, relative: bool) -> None:
        super().__init__()
        self.items = items
        self.relative = relative
        self.edge_count = len(items.fields("edges"))
        tables = items.fields("rows")
        self.standardises = relative or any(field.normalise or field.categories for field in tables)
        scales = [field.scale for field in tables for _ in range(field.size // items.count)]
        flags = [1.0] * (items.columns - len(scales))
        self.register_buffer("scale", torch.tensor(scales + flags), persistent=False)
        self.normalizer = Normalizer(items.columns)
        self.edge_normalizer = Normalizer(self.edge_count) if self.edge_count else None
        self.column_kinds = Normalizer(2, items.columns)
        """Its mean is the share of observations in which each column is binary, and a marker."""
        per_anchor = items.columns + 1 + self.edge_count
        self.size = 1 + items.columns + (1 + MARKERS) * per_anchor if relative else items.columns

    def forward(self, inputs: PolicyInput) -> tuple[Tensor, Tensor, Tensor | None]:
        """Returns the features, [B, n, size], which items are present, [B, n], and any edges, [B, n, n, E]."""
        rows, legal, present, edges = self._read(inputs)
        values = self.normalizer(rows) if self.standardises else rows * self.scale
        if not self.relative:
            return values, present, None
        binary, marker = (self.column_kinds.mean > USUALLY).unbind()
        nth_marker = (marker.long().cumsum(0) * marker)[:, None] == torch.arange(1, 1 + MARKERS, device=rows.device)
        weights = torch.cat([legal[..., None].float(), rows @ nth_marker.float()], 2).transpose(1, 2)  # [B, anchors, n]
        totals = weights.sum(2, keepdim=True)
        weights = weights / totals.clamp_min(1)
        offsets = (values[:, :, None] - (weights @ values)[:, None]) * (totals > 0)[:, None]  # [B, n, anchors, F]
        distances = (offsets.square() @ (~binary).float()).sqrt()
        parts = [legal[..., None], values, offsets.flatten(2), distances]
        if edges is not None and self.edge_normalizer is not None:
            edges = self.edge_normalizer(edges)
            parts.append(torch.einsum("bai,bije->bjae", weights, edges).flatten(2))
        return torch.cat(parts, 2), present, edges

    def global_features(self, inputs: PolicyInput) -> Tensor:
        """[B, G]: the fields that describe no one item."""
        items = self._sized_for(inputs)
        features = inputs.observation.features
        return torch.cat([items.observations.read(features, field).flatten(1) for field in items.fields("global")], 1)

    def update_obs_stats(self, inputs: PolicyInput) -> None:
        """Merge these observations into the running statistics."""
        if not self.standardises:
            return
        rows, _, present, edges = self._read(inputs)
        self.normalizer.update(rows[present])
        if not self.relative:
            return
        binary = ((rows == 0) | (rows == 1)).all(1)
        self.column_kinds.update(torch.stack([binary, binary & (rows.sum(1) == 1)], 1).float())
        if edges is not None and self.edge_normalizer is not None:
            self.edge_normalizer.update(edges[present[:, :, None] & present[:, None]])

    def _sized_for(self, inputs: PolicyInput) -> Items:
        count = inputs.legal_types.shape[1] - self.items.extras
        return self.items if count == self.items.count else self.items.resized(count)

    def _read(self, inputs: PolicyInput) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
        """The raw rows, [B, n, F], the legal and the present items, [B, n], and any raw edges."""
        items = self._sized_for(inputs)
        fields = items.observations.split(inputs.observation.features.float())
        legal = inputs.legal_types[:, : items.count]
        rows = torch.cat(
            [fields[each.name].flatten(1).unflatten(1, (items.count, -1)) for each in items.fields("rows")], 2
        )
        present = legal | (rows != 0).any(2)
        if pointers := items.fields("pointer"):
            numbers = torch.arange(items.count, device=rows.device)[:, None]
            rows = torch.cat([rows, *(fields[each.name][:, None] == numbers for each in pointers)], 2)
        edges = [fields[each.name][:, 0] for each in items.fields("edges")]
        return rows, legal, present, torch.stack(edges, 3) if edges else None


def pooling_weights(legal_actions: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
    """The weights of the mean legal and the mean present item, [B, 2, n], and the share that is legal, [B, 1]."""
    members = torch.stack([legal_actions[:, : present.shape[1]], present], 1).float()
    counts = members.sum(2, keepdim=True)
    return members / counts.clamp_min(1), counts[:, 0] / counts[:, 1].clamp_min(1)


class ItemEncoder(nn.Module):
    """The trunk for items: an MLP on each, optional attention among them, and pooling into one context."""

    def __init__(self, items: Items, settings: PolicySettings) -> None:
        super().__init__()
        width = settings.point_hidden
        others = replace(items.observations, fields=items.fields("global"))
        self.features = ItemFeatures(items, relative=settings.item_context)
        self.fields = FieldEncoder(others, replace(settings, hidden=width, layers=1)) if others.fields else None
        self.item_proj = linear(self.features.size, width)
        self.body = MLP(*[width] * settings.layers)
        self.attention = nn.ModuleList(Attention(width, self.features.edge_count) for _ in range(settings.attention))
        self.pool = MLP(2 * width + 1, settings.hidden)

    def forward(self, inputs: PolicyInput) -> tuple[Tensor, Tensor]:
        """Returns the context, [B, H], and the items, [B, n, `point_hidden`]."""
        with full_precision(inputs.legal_types):
            features, present, edges = self.features(inputs)
        hidden = self.item_proj(features)
        if self.fields is not None:
            hidden = hidden + self.fields(self.features.global_features(inputs))[:, None]
        hidden = self.body(hidden.relu_())
        for layer in self.attention:
            hidden = layer(hidden, present, edges)
        weights, legal_share = pooling_weights(inputs.legal_types, present)
        means = weights @ hidden.float()
        return self.pool(torch.cat([means.flatten(1), legal_share], 1)), hidden

    def update_obs_stats(self, inputs: PolicyInput) -> None:
        """Merge these observations into the running statistics that standardise them."""
        self.features.update_obs_stats(inputs)
        if self.fields is not None:
            self.fields.update_obs_stats(self.features.global_features(inputs))


class ItemHead(nn.Module):
    """Scores each item from its encoding and, with `policy.item_context`, the context.

    Any further actions are scored from the context alone.
    """

    def __init__(self, items: Items, settings: PolicySettings) -> None:
        super().__init__()
        width = settings.point_hidden
        self.reads_context = settings.item_context
        if self.reads_context:
            self.item_proj = linear(width, width)
            self.context_proj = linear(settings.hidden, width, gain=0.5)
        self.score = linear(width, 1, OUTPUT_GAIN)
        self.extras = linear(settings.hidden, items.extras, OUTPUT_GAIN) if items.extras else None

    def forward(self, context: Tensor, items: Tensor) -> Tensor:
        """Logits [B, T], in float32 under any autocast."""
        with full_precision(context):
            context = context.float()
            hidden = items.float()
            if self.reads_context:
                hidden = (self.item_proj(hidden) + self.context_proj(context)[:, None]).relu_()
            logits = self.score(hidden).squeeze(2)
            return logits if self.extras is None else torch.cat([logits, self.extras(context)], 1)

    def logit_rows(self) -> list[Tensor]:
        """The weights that the logits are proportional to."""
        return [*self.score.parameters(), *(self.extras.parameters() if self.extras else ())]

    def action_rows(self) -> dict[str, ActionRows]:
        """Only the further actions have rows of their own."""
        return {"extras": ActionRows()} if self.extras else {}
