"""The critic's last layers, and the statistics of returns that give its values their scale."""

import torch
from torch import Tensor, nn

from pipeline.policy.layers import MLP, Moments, linear

SMALLEST_STD = 1e-15
"""Its square is still a normal float32."""


class ReturnMoments(Moments):
    """Rewards come in any unit, so the floor of the deviation is a share of the mean."""

    @property
    def std(self) -> Tensor:
        return torch.maximum(self.variance.sqrt(), self.FLOOR * self.mean.abs()).clamp_min(SMALLEST_STD)

    def reset(self) -> None:
        """Forget every sample. A `ValueHead` then predicts 0 until the next `rescale`."""
        for buffer in self.buffers():
            buffer.zero_()


class ValueHead(nn.Module):
    """Predicts standardised returns. When their scale is updated its predictions stay put, as in PopArt."""

    def __init__(self, inputs: int, hidden: int, layers: int) -> None:
        super().__init__()
        self.body = MLP(inputs, *[hidden] * layers)
        self.out = linear(hidden if layers else inputs, 1, gain=0.1)
        self.returns = ReturnMoments()

    def forward(self, inputs: Tensor) -> Tensor:
        return self.out(self.body(inputs)).squeeze(1).float() * self.returns.std + self.returns.mean

    @torch.no_grad()
    def rescale(self, returns: Tensor) -> None:
        seen = self.returns.count > 0
        mean = self.returns.mean.clone()
        std = self.returns.std
        self.returns.update(returns)
        # An untrained head has no predictions worth keeping.
        ratio = torch.where(seen, std / self.returns.std, 1.0)
        self.out.weight.mul_(ratio)
        self.out.bias.mul_(ratio).add_(seen * (mean - self.returns.mean) / self.returns.std)
