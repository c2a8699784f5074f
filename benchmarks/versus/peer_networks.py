"""The peers' networks. Each maps observations and masks [B, actions] to masked logits and values [B, 1]."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn

ILLEGAL = -1e8
Split = Callable[[Tensor], tuple[Tensor, Tensor | None]]
"""From observations to their rows [B, rows, features], and any features [B, features] that the rows share."""


def _linear(inputs: int, outputs: int, gain: float = 2**0.5) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


class Lookup(nn.Module):
    """A linear policy on one-hot features, without the product. `features` [states, n] lists each state's ones."""

    def __init__(self, features: Tensor, actions: int) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.zeros(int(features.max()) + 1, actions + 1))
        self._features = features
        # Adam moves a weight by about the learning rate, and here an output has only a few weights.
        self._gains = torch.tensor([16.0] * actions + [8.0])

    def forward(self, states: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        ones = self._features[states.long().flatten()]
        outputs = self.table.index_select(0, ones.flatten()).unflatten(0, ones.shape).sum(1) * self._gains
        return outputs[:, :-1].where(masks, ILLEGAL), outputs[:, -1:]


class RowScorer(nn.Module):
    """Scores every row with the same weights. A row is an action, and any action after the rows has a logit of 0."""

    def __init__(self, split: Split, example: Tensor, widths: list[int], standardise: bool) -> None:
        super().__init__()
        rows, shared = split(example)
        features = rows.shape[2]
        self._split = split
        self._unscaled = standardise
        self._scale = torch.ones(features)
        self._shift = torch.zeros(features)
        self.first = _linear(features, widths[0])
        self.layers = nn.ModuleList(_linear(*sizes) for sizes in pairwise(widths))
        self.shared = None if shared is None else _linear(shared.shape[1], widths[0], 0.5)
        self.actor = _linear(widths[-1], 1, 0.01)
        self.critic = _linear(widths[-1], 1, 0.1)

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        rows, shared = self._split(observations)
        if self._unscaled and torch.is_grad_enabled():
            self._fit_scales(rows[masks[:, : rows.shape[1]]])
        hidden = self.first(torch.addcmul(self._shift, rows, self._scale))
        if self.shared is not None:
            hidden = hidden + self.shared(shared)[:, None]
        hidden = hidden.relu()
        for layer in self.layers:
            hidden = layer(hidden).relu()
        logits = self.actor(hidden).squeeze(2)
        if extra := masks.shape[1] - rows.shape[1]:
            logits = nn.functional.pad(logits, (0, extra))
        return logits.where(masks, ILLEGAL), self.critic(hidden.mean(1))

    def _fit_scales(self, rows: Tensor) -> None:
        """Once, from the first minibatch, while the logits hardly depend on the features."""
        self._scale = 1 / rows.std(0).clamp_min(0.1)
        self._shift = -rows.mean(0) * self._scale
        self._unscaled = False
