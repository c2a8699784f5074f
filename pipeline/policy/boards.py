"""A residual network for a game's board. Its weights are shared among the cells, so a tactic is learned once."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from pipeline.actions.boards import Board
from pipeline.policy.fields import Columns, FieldEncoder
from pipeline.policy.inputs import PolicyInput
from pipeline.policy.layers import MLP, OUTPUT_GAIN, ActionRows, full_precision, linear
from pipeline.policy.settings import PolicySettings

SUMMARY_CHANNELS = 2
"""The context reads this many planes cell by cell, and the rest only pooled."""


class ResidualBlock(nn.Module):
    """Two 3x3 convolutions and a skip connection. It starts as the identity, so it needs no normalisation layer."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = _convolution(channels, channels)
        self.second = _convolution(channels, channels)
        nn.init.zeros_(self.second.weight)

    def forward(self, planes: Tensor) -> Tensor:
        return (planes + self.second(self.first(planes).relu_())).relu_()


class BoardEncoder(nn.Module):
    """The trunk for a board: residual blocks over its cells, and pooling into one context."""

    def __init__(self, board: Board, settings: PolicySettings) -> None:
        super().__init__()
        channels = settings.board_channels
        self.board = board
        self.columns = Columns(board.observations, [board.field])
        others = replace(board.observations, fields=board.other_fields)
        self.fields = FieldEncoder(others, replace(settings, hidden=channels, layers=1)) if others.fields else None
        self.stem = _convolution(board.field.shape[0] + 1, channels)
        self.blocks = nn.Sequential(*(ResidualBlock(channels) for _ in range(settings.board_blocks)))
        self.summary = linear(channels, SUMMARY_CHANNELS)
        self.pool = MLP(2 * channels + SUMMARY_CHANNELS * board.cells, settings.hidden)

    def forward(self, inputs: PolicyInput) -> tuple[Tensor, Tensor]:
        """Returns the context, [B, H], and the cells, [B, height, width, `board_channels`]."""
        features = inputs.observation.features
        planes = self.columns(features).unflatten(1, self.board.field.shape)
        on_board = torch.ones_like(planes[:, :1])  # tells an empty cell from the padding beyond the edge
        # Channels last is 1.6 times as fast on a CPU.
        planes = self.stem(torch.cat([planes, on_board], 1).permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2))
        if self.fields is not None:
            planes = planes + self.fields(self._other_features(features))[:, :, None, None]
        cells = self.blocks(planes.relu_()).permute(0, 2, 3, 1)
        pooled = [cells.mean((1, 2)), cells.flatten(1, 2).max(1).values, self.summary(cells).flatten(1)]
        return self.pool(torch.cat(pooled, 1)), cells

    def update_obs_stats(self, inputs: PolicyInput) -> None:
        """Merge these observations into the running statistics of the fields that are standardised."""
        features = inputs.observation.features
        if self.columns.normalizer is not None:
            self.columns.normalizer.update(self.columns.raw(features))
        if self.fields is not None:
            self.fields.update_obs_stats(self._other_features(features))

    def _other_features(self, features: Tensor) -> Tensor:
        board = self.board
        return torch.cat([board.observations.read(features, field).flatten(1) for field in board.other_fields], 1)


class BoardHead(nn.Module):
    """The term of an action's logit that comes from its own cell or column."""

    def __init__(self, board: Board, settings: PolicySettings) -> None:
        super().__init__()
        self.board = board
        self.score = linear(settings.board_channels, 1, OUTPUT_GAIN)

    def forward(self, cells: Tensor) -> Tensor:
        """[B, T], in float32 under any autocast. It is zero for an action that has no place on the board."""
        board = self.board
        with full_precision(cells):
            scores = self.score(cells.float()).squeeze(3)
        placed = scores.sum(1) if board.placement == "columns" else scores.flatten(1)[:, : board.placed]
        return nn.functional.pad(placed, (0, board.actions - board.placed))

    def logit_rows(self) -> list[Tensor]:
        """The weights that the logits are proportional to."""
        return list(self.score.parameters())

    def action_rows(self) -> dict[str, ActionRows]:
        """No action has rows of its own here."""
        return {}


def _convolution(inputs: int, outputs: int) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, 3, padding=1)
    nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    nn.init.zeros_(layer.get_parameter("bias"))
    return layer
