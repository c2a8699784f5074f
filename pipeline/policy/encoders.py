"""From an observation to one context vector, and to a vector for each point."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pipeline.actions.observations import Observation, ObservationSpec
from pipeline.policy.fields import FieldEncoder, UserEncoder
from pipeline.policy.layers import MLP, QUIET_GAIN, Moments, embedding, full_precision, linear, spread, worth_computing
from pipeline.policy.settings import PolicySettings


@dataclass(frozen=True)
class PointCodes:
    """keys [B, W, D], point_logits [B, W] and pair_logits [B, W, T]; zero at absent points."""

    keys: Tensor
    point_logits: Tensor
    pair_logits: Tensor


class PointEncoder(nn.Module):
    """One network for every point, so the number and order of points are free."""

    def __init__(self, spec: ObservationSpec, types: int, settings: PolicySettings) -> None:
        super().__init__()
        width, features = settings.point_hidden, len(spec.point_features)
        self.moments = Moments(features) if spec.normalise_points else None
        self.own = linear(features, width) if features else embedding(spec.points, width, std=0.5)
        self.situation = linear(settings.hidden, width, gain=0.5)
        self.body = MLP(width, width)
        self.parts = (settings.key_size, 1, types)
        self.codes = linear(width, sum(self.parts), gain=1.0)
        self.codes.weight.data[settings.key_size :] *= QUIET_GAIN
        self.pool = MLP(settings.hidden + settings.key_size + 1, settings.hidden)

    def logit_rows(self) -> list[Tensor]:
        return [parameter[self.parts[0] :] for parameter in self.codes.parameters()]

    def forward(
        self, situation: Tensor, features: Tensor | None, ids: Tensor, present: Tensor
    ) -> tuple[Tensor, PointCodes]:
        """Returns the context, which has now seen the points, and the points' codes."""
        index = worth_computing(present)
        own = (ids if features is None else features).flatten(0, 1).index_select(0, index)
        if features is not None and self.moments is not None:
            own = self.moments(own)
        around = self.situation(situation).index_select(0, index // present.shape[1])
        hidden = self.body(self.own(own).add_(around).relu_())
        with full_precision(hidden):  # the codes are logits, or terms of them
            codes = self.codes(hidden.float())
        keys, point_logits, pair_logits = spread(codes, index, present).split(self.parts, 2)
        count = present.sum(1, keepdim=True).float()
        pooled = torch.cat([situation.float(), keys.sum(1) / count.clamp_min(1), count.log1p() / 4], 1)
        return self.pool(pooled), PointCodes(keys, point_logits.squeeze(2), pair_logits)


class Trunk(nn.Module):
    """Everything that runs once a step, but for the heads."""

    def __init__(self, spec: ObservationSpec, types: int, settings: PolicySettings, *, points: bool) -> None:
        super().__init__()
        self.spec = spec
        self.fields = UserEncoder(spec, settings) if settings.encoder else FieldEncoder(spec, settings)
        self.points = PointEncoder(spec, types, settings) if points else None

    def forward(self, observation: Observation, ids: Tensor, present: Tensor) -> tuple[Tensor, PointCodes | None]:
        situation = self.fields(observation.features)
        if self.points is None:
            return situation, None
        return self.points(situation, observation.points if self.spec.point_features else None, ids, present)

    def update_obs_stats(self, observation: Observation, present: Tensor) -> None:
        if isinstance(self.fields, FieldEncoder):
            self.fields.update_obs_stats(observation.features)
        if self.points is not None and self.points.moments is not None:
            self.points.moments.update(observation.points[present])
