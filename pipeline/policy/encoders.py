"""From an observation to one context vector, and to a vector for each point."""

from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor, nn

from pipeline.actions.observations import Field, Observation, ObservationSpec
from pipeline.policy.layers import QUIET_GAIN, Moments, embedding, linear, mlp, spread, worth_computing
from pipeline.policy.settings import PolicySettings

GRID_CHANNELS = 32
GRID_SIDE = 8
"""Strided convolutions halve a grid until neither side is longer than this."""


class DenseField(nn.Module):
    """Scales a vector or grid, convolves a large grid, and flattens the result."""

    def __init__(self, field: Field, settings: PolicySettings) -> None:
        super().__init__()
        self.scale, self.size = field.scale, field.size
        self.moments = Moments(*field.shape) if field.normalise else None
        self.convolutions = nn.Sequential()
        if field.kind == "grid" and field.size // field.shape[0] > settings.flat_grid_cells:
            channels, height, width = field.shape
            while len(self.convolutions) < 4 or max(height, width) > GRID_SIDE:
                stride = 2 if max(height, width) > GRID_SIDE else 1
                self.convolutions.extend([nn.Conv2d(channels, GRID_CHANNELS, 3, stride, padding=1), nn.ReLU()])
                channels, height, width = GRID_CHANNELS, -(-height // stride), -(-width // stride)
            self.size = channels * height * width

    def forward(self, values: Tensor) -> Tensor:
        values = values.float()
        if self.moments is not None:
            values = self.moments(values)
        elif self.scale != 1:
            values = values * self.scale
        return self.convolutions(values).flatten(1)


class CategoryField(nn.Module):
    """The first layer over one-hot inputs, computed as a sum of its rows."""

    offsets: Tensor

    def __init__(self, field: Field, hidden: int) -> None:
        super().__init__()
        offsets = torch.tensor([0, *accumulate(field.categories[:-1])])
        self.register_buffer("offsets", offsets, persistent=False)
        self.rows = embedding(sum(field.categories), hidden, std=0.3 / len(field.categories) ** 0.5)

    def forward(self, values: Tensor) -> Tensor:
        return self.rows(values.flatten(1).long() + self.offsets).sum(1)


class FieldEncoder(nn.Module):
    """The default encoder: named fields in, [B, hidden] out. `policy.encoder` replaces it."""

    def __init__(self, spec: ObservationSpec, settings: PolicySettings) -> None:
        super().__init__()
        dense = [field for field in spec.fields if field.kind in ("vector", "grid")]
        categories = [field for field in spec.fields if field.kind == "category"]
        self.dense_names = [field.name for field in dense]
        self.category_names = [field.name for field in categories]
        parts = [DenseField(field, settings) for field in dense]
        self.dense = nn.ModuleList(parts)
        self.categories = nn.ModuleList(CategoryField(field, settings.hidden) for field in categories)
        self.first = linear(sum(part.size for part in parts), settings.hidden) if parts else None
        self.rest = mlp(*[settings.hidden] * settings.layers)

    def forward(self, fields: dict[str, Tensor]) -> Tensor:
        terms = [part(fields[name]) for name, part in zip(self.category_names, self.categories, strict=True)]
        if self.first is not None:
            flat = [part(fields[name]) for name, part in zip(self.dense_names, self.dense, strict=True)]
            terms.append(self.first(torch.cat(flat, 1)))
        return self.rest(sum(terms[1:], terms[0]).relu())

    def calibrate(self, fields: dict[str, Tensor]) -> None:
        for name, part in zip(self.dense_names, self.dense, strict=True):
            if isinstance(part.moments, Moments):
                part.moments.update(fields[name])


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
        self.body = mlp(width, width)
        self.parts = (settings.key_size, 1, types)
        self.codes = linear(width, sum(self.parts), gain=1.0)
        self.codes.weight.data[settings.key_size :] *= QUIET_GAIN
        self.pool = mlp(settings.hidden + settings.key_size + 1, settings.hidden)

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
        keys, point_logits, pair_logits = spread(self.codes(hidden).float(), index, present).split(self.parts, 2)
        count = present.sum(1, keepdim=True).float()
        pooled = torch.cat([situation.float(), keys.sum(1) / count.clamp_min(1), count.log1p() / 4], 1)
        return self.pool(pooled), PointCodes(keys, point_logits.squeeze(2), pair_logits)


class Trunk(nn.Module):
    """Everything that runs once a step, but for the heads."""

    def __init__(self, spec: ObservationSpec, types: int, settings: PolicySettings, *, points: bool) -> None:
        super().__init__()
        self.spec = spec
        self.fields = _user_encoder(spec, settings) if settings.encoder else FieldEncoder(spec, settings)
        self.points = PointEncoder(spec, types, settings) if points else None

    def forward(self, observation: Observation, ids: Tensor, present: Tensor) -> tuple[Tensor, PointCodes | None]:
        situation = self.fields(self.spec.split(observation.features))
        if self.points is None:
            return situation, None
        return self.points(situation, observation.points if self.spec.point_features else None, ids, present)

    def calibrate(self, observation: Observation, present: Tensor) -> None:
        if isinstance(self.fields, FieldEncoder):
            self.fields.calibrate(self.spec.split(observation.features))
        if self.points is not None and self.points.moments is not None:
            self.points.moments.update(observation.points[present])


def _user_encoder(spec: ObservationSpec, settings: PolicySettings) -> nn.Module:
    """Build `policy.encoder` and try it once, so that a wrong shape is reported before any work."""
    from pipeline.errors import InputError
    from pipeline.parsing import locate

    factory = locate(str(settings.encoder), "policy.encoder")
    try:
        encoder = factory(spec, settings.hidden)
        with torch.no_grad():
            shape = tuple(encoder.eval()(spec.split(torch.zeros(2, spec.size))).shape)
    except Exception as error:
        raise InputError(f"policy.encoder: {settings.encoder} raised {error!r}") from error
    if shape != (2, settings.hidden):
        raise InputError(f"policy.encoder must map a batch of 2 to shape (2, {settings.hidden}), got {shape}")
    return encoder
