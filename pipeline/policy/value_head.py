"""The critic's last layers, and the statistics of returns that give its values their scale."""

import torch
from torch import Tensor, nn

from pipeline.policy.layers import MLP, Normalizer, linear

SMALLEST_STD = 1e-15
"""Its square is still a normal float32."""


class ReturnNormalizer(Normalizer):
    """The running statistics of returns. Rewards come in any unit, so the deviation's floor is a share of the mean."""

    @property
    def std(self) -> Tensor:
        """The standard deviation, kept above that floor."""
        return torch.maximum(self.variance.sqrt(), self.FLOOR * self.mean.abs()).clamp_min(SMALLEST_STD)

    def reset(self) -> None:
        """Forget every sample. A `ValueHead` then predicts 0 until the next `rescale`."""
        for buffer in self.buffers():
            buffer.zero_()


class ValueHead(nn.Module):
    """An MLP that predicts standardised returns, and gives values in the reward's own units."""

    def __init__(self, inputs: int, hidden: int, layers: int) -> None:
        super().__init__()
        self.body = MLP(inputs, *[hidden] * layers)
        self.out = linear(hidden if layers else inputs, 1, gain=0.1)
        self.returns = ReturnNormalizer()

    def forward(self, inputs: Tensor) -> Tensor:
        return self.out(self.body(inputs)).squeeze(1).float() * self.returns.std + self.returns.mean

    @torch.no_grad()
    def rescale(self, returns: Tensor) -> None:
        """Merge `returns` into the statistics, and adjust the last layer so that the values stay put, as in PopArt."""
        seen = self.returns.count > 0
        mean = self.returns.mean.clone()
        std = self.returns.std
        self.returns.update(returns)
        # An untrained head has no predictions worth keeping.
        ratio = torch.where(seen, std / self.returns.std, 1.0)
        self.out.weight.mul_(ratio)
        self.out.bias.mul_(ratio).add_(seen * (mean - self.returns.mean) / self.returns.std)
