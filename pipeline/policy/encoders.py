"""The trunk: from an observation to one context vector, and to an encoding of each point."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pipeline.actions.observations import ObservationSpec
from pipeline.policy.attention import Attention
from pipeline.policy.cpu import backend
from pipeline.policy.cpu.backend import Shortcut
from pipeline.policy.fields import FieldEncoder, UserEncoder
from pipeline.policy.inputs import PolicyInput
from pipeline.policy.layers import MLP, OUTPUT_GAIN, ActionRows, Normalizer, embedding, full_precision, linear
from pipeline.policy.settings import PolicySettings


@dataclass(frozen=True)
class EncodedPoints:
    """The point encoder's outputs. All are zero where no point is present.

    keys          [B, W, D]  matched with each pick's queries. D is `policy.key_size`
    point_logits  [B, W]     the part of a point's logit that is the same at every pick
    pair_logits   [B, W, T]  the same for each type at the point
    """

    keys: Tensor
    point_logits: Tensor
    pair_logits: Tensor


class PointEncoder(nn.Module):
    """Encodes every point with the same weights, so the number and order of points are free.

    A point without features has a learned embedding in their place.
    """

    def __init__(self, spec: ObservationSpec, types: int, settings: PolicySettings) -> None:
        super().__init__()
        width = settings.point_hidden
        features = len(spec.point_features)
        self.has_features = features > 0
        self.key_size = settings.key_size
        self.output_sizes = (settings.key_size, 1, types)
        self.normalizer = Normalizer(features) if spec.normalise_points else None
        self.point_proj = linear(features, width) if features else embedding(spec.points, width, std=0.5)
        self.context_proj = linear(settings.hidden, width, gain=0.5)
        self.body = MLP(width, width)
        self.out_proj = linear(width, sum(self.output_sizes), gain=1.0)
        self.out_proj.weight.data[settings.key_size :] *= OUTPUT_GAIN
        self.pool = MLP(settings.hidden + settings.key_size + 1, settings.hidden)
        self.attention = nn.ModuleList(Attention(width) for _ in range(settings.attention))

    def forward(self, context: Tensor, inputs: PolicyInput) -> tuple[Tensor, EncodedPoints]:
        """Returns the context, [B, H], which has now seen the mean of the present points, and the points."""
        present = inputs.present
        points = inputs.observation.points if self.has_features else inputs.ids
        outputs = self._encode_present(points, self.context_proj(context), present)
        keys, point_logits, pair_logits = outputs.split(self.output_sizes, 2)
        count = present.sum(1, keepdim=True).float()
        pooled = torch.cat([context.float(), keys.sum(1) / count.clamp_min(1), count.log1p() / 4], 1)
        return self.pool(pooled), EncodedPoints(keys, point_logits.squeeze(2), pair_logits)

    def logit_rows(self) -> list[Tensor]:
        """The weights that the logits are proportional to."""
        return [parameter[self.key_size :] for parameter in self.out_proj.parameters()]

    def action_rows(self) -> dict[str, ActionRows]:
        """The layers that have rows for each type."""
        return {"out_proj": ActionRows(first=self.key_size + 1)}

    def _encode_present(self, points: Tensor, context: Tensor, present: Tensor) -> Tensor:
        """[B, W, E]: `_encode` of each point with its row's context, and zero where none is present."""
        if not self.attention and backend.enabled(Shortcut.PACKED_POINTS, present):
            return backend.map_present(self._encode, points, context, present)
        return self._encode(points, context[:, None], present).masked_fill(~present[..., None], 0)

    def _encode(self, points: Tensor, contexts: Tensor, present: Tensor | None = None) -> Tensor:
        if self.has_features and self.normalizer is not None:
            points = self.normalizer(points)
        hidden = self.body(self.point_proj(points).add_(contexts).relu_())
        for layer in self.attention:
            hidden = layer(hidden, present)
        with full_precision(hidden):  # the outputs are logits, or terms of them
            return self.out_proj(hidden.float())


class Trunk(nn.Module):
    """The encoders, which run once a step: that of the fields and, for a policy that scores points, theirs."""

    def __init__(self, spec: ObservationSpec, types: int, settings: PolicySettings, *, points: bool) -> None:
        super().__init__()
        self.fields = UserEncoder(spec, settings) if settings.encoder else FieldEncoder(spec, settings)
        self.points = PointEncoder(spec, types, settings) if points else None

    def forward(self, inputs: PolicyInput) -> tuple[Tensor, EncodedPoints | None]:
        """Returns the context, [B, H], and the points."""
        context = self.fields(inputs.observation.features)
        if self.points is None:
            return context, None
        return self.points(context, inputs)

    def update_obs_stats(self, inputs: PolicyInput) -> None:
        """Merge these observations into the running statistics that standardise them."""
        self.fields.update_obs_stats(inputs.observation.features)
        if self.points is not None and self.points.normalizer is not None:
            self.points.normalizer.update(inputs.observation.points[inputs.present])
