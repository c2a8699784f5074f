"""Encoders of the flat feature vector, [B, D] to [B, hidden]."""

from itertools import accumulate

import torch
from torch import Tensor, nn

from pipeline.actions.observations import Field, ObservationSpec
from pipeline.errors import InputError
from pipeline.policy.cpu import backend
from pipeline.policy.cpu.backend import Shortcut
from pipeline.policy.layers import MLP, Normalizer, embedding, linear
from pipeline.policy.settings import PolicySettings

GRID_CHANNELS = 32
GRID_LAYERS = 2
GRID_SIDE = 8
"""Strided convolutions halve a grid until neither side is longer than this."""


class Columns(nn.Module):
    """Reads some fields' values as floats, scaled or standardised. One pass serves all, however many there are."""

    index: Tensor
    scale: Tensor

    def __init__(self, spec: ObservationSpec, fields: list[Field]) -> None:
        super().__init__()
        columns = [column for field in fields for column in spec.columns[field.name]]
        scales = [field.scale for field in fields for _ in range(field.size)]
        self.size = len(columns)
        self.start = columns[0]
        self.contiguous = columns[-1] - columns[0] == len(columns) - 1
        self.register_buffer("index", torch.tensor(columns), persistent=False)
        self.register_buffer("scale", torch.tensor(scales, dtype=torch.float32), persistent=False)
        self.normalizer = Normalizer(self.size) if fields[0].normalise else None

    def raw(self, features: Tensor) -> Tensor:
        """The columns as the environment gave them."""
        return features[:, self.start : self.start + self.size] if self.contiguous else features[:, self.index]

    def forward(self, features: Tensor, *, may_trim: bool = False) -> Tensor:
        """With `may_trim`, last columns that are zero in every row may be left out."""
        values = self.raw(features)
        if self.normalizer is not None:
            return self.normalizer(values.float())
        scale = self.scale
        if may_trim and backend.enabled(Shortcut.BLANK_COLUMNS, values):
            width = backend.used_columns(values)
            values = values[:, :width]
            scale = scale[:width]
        return values.float().mul_(scale) if values.dtype == torch.uint8 else values * scale


class _FirstColumn(nn.Conv2d):
    """A convolution that keeps only the first column of its output."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input)[..., :1]


class Grid(nn.Module):
    """A small convolutional network over one grid field. `size` is the length of its flattened output."""

    def __init__(self, spec: ObservationSpec, field: Field) -> None:
        super().__init__()
        self.columns = Columns(spec, [field])
        self.shape = field.shape
        self.convolutions = nn.Sequential()
        channels, height, width = field.shape
        layers = 0
        while layers < GRID_LAYERS or max(height, width) > GRID_SIDE:
            stride = 2 if max(height, width) > GRID_SIDE else 1
            # In bfloat16, oneDNN gives garbage for a stride that leaves one column. So no such stride is taken.
            one_column = width <= stride
            strides = (min(stride, height), 1 if one_column else stride)
            layer = _FirstColumn if one_column else nn.Conv2d
            self.convolutions.extend([layer(channels, GRID_CHANNELS, 3, strides, padding=1), nn.ReLU()])
            channels = GRID_CHANNELS
            height = -(-height // stride)
            width = -(-width // stride)
            layers += 1
        self.size = channels * height * width

    def forward(self, features: Tensor) -> Tensor:
        return self.convolutions(self.columns(features).unflatten(1, self.shape)).flatten(1)


class Categories(nn.Module):
    """The first layer over one-hot inputs, computed as a sum of its rows."""

    offsets: Tensor

    def __init__(self, spec: ObservationSpec, fields: list[Field], hidden: int) -> None:
        super().__init__()
        counts = [count for field in fields for count in field.categories]
        self.columns = Columns(spec, fields)
        self.register_buffer("offsets", torch.tensor([0, *accumulate(counts[:-1])]), persistent=False)
        self.rows = embedding(sum(counts), hidden, std=0.1 / len(counts) ** 0.5)

    def forward(self, features: Tensor) -> Tensor:
        return self.sum_rows(self.row_numbers(features))

    def row_numbers(self, features: Tensor) -> Tensor:
        """int64 [B, n]: the row that each category's value selects."""
        return self.columns.raw(features).long() + self.offsets

    def sum_rows(self, rows: Tensor) -> Tensor:
        """[B, hidden]: the sum of these rows."""
        found = self.rows.weight.index_select(0, rows.flatten())  # its gradient is faster than an embedding's
        return found if len(self.offsets) == 1 else found.unflatten(0, (-1, len(self.offsets))).sum(1)


class FieldEncoder(nn.Module):
    """The default encoder: an MLP over the vectors, the categories and the convolved grids.

    A grid as small as a board is read as a vector, which is many times faster.
    """

    def __init__(self, spec: ObservationSpec, settings: PolicySettings) -> None:
        super().__init__()
        grids = [f for f in spec.fields if f.kind == "grid" and f.size // f.shape[0] > settings.flat_grid_cells]
        flat = [field for field in spec.fields if field.kind in ("vector", "grid") and field not in grids]
        categories = [field for field in spec.fields if field.kind == "category"]
        groups = [[field for field in flat if field.normalise == normalise] for normalise in (False, True)]
        parts: list[Columns | Grid] = [Columns(spec, group) for group in groups if group]
        parts += [Grid(spec, field) for field in grids]
        self.parts = nn.ModuleList(parts)
        self.first = linear(sum(part.size for part in parts), settings.hidden) if parts else None
        self.categories = Categories(spec, categories, settings.hidden) if categories else None
        self.rest = MLP(*[settings.hidden] * settings.layers)

    def forward(self, features: Tensor) -> Tensor:
        terms = [] if self.categories is None else [self.categories(features)]
        if self.first is not None:
            terms.append(self.first(self._joined_parts(features)))
        return self.rest(sum(terms[1:], terms[0]).relu_())

    def update_obs_stats(self, features: Tensor) -> None:
        """Merge a batch into the running statistics of the fields that are standardised."""
        for module in self.modules():
            if isinstance(module, Columns) and module.normalizer is not None:
                module.normalizer.update(module.raw(features))

    def _joined_parts(self, features: Tensor) -> Tensor:
        only, *others = self.parts
        if others:
            return torch.cat([part(features) for part in self.parts], 1)
        return only(features, may_trim=True) if isinstance(only, Columns) else only(features)


class UserEncoder(nn.Module):
    """The user's own `policy.encoder`, which is given float32 fields by name.

    It is tried once as it is built, so that faults show before any work.
    """

    def __init__(self, spec: ObservationSpec, settings: PolicySettings) -> None:
        from pipeline.references import locate

        super().__init__()
        self.spec = spec
        factory = locate(str(settings.encoder), "policy.encoder")
        try:
            self.encoder = factory(spec, settings.hidden).eval()
            with torch.no_grad():
                shape = tuple(self(torch.zeros(2, spec.size)).shape)
        except Exception as error:
            raise InputError(f"policy.encoder: {settings.encoder} raised {error!r}") from error
        if shape != (2, settings.hidden):
            raise InputError(f"policy.encoder must map a batch of 2 to shape (2, {settings.hidden}), got {shape}")

    def train(self, mode: bool = True) -> "UserEncoder":
        """Stays in evaluation mode: dropout or batch statistics would make re-scoring inexact."""
        return self

    def forward(self, features: Tensor) -> Tensor:
        return self.encoder(self.spec.split(features.float()))

    def update_obs_stats(self, features: Tensor) -> None:
        """Does nothing: a user's encoder gets the fields as they are."""
