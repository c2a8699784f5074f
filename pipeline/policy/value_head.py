"""The critic's last layers."""

import torch
from torch import Tensor, nn

from pipeline.policy.layers import MLP, Moments, linear


class ValueHead(nn.Module):
    """Predicts standardised returns. When their scale is updated its predictions stay put, as in PopArt."""

    def __init__(self, inputs: int, hidden: int, layers: int) -> None:
        super().__init__()
        self.body = MLP(inputs, *[hidden] * layers)
        self.out = linear(hidden if layers else inputs, 1, gain=0.1)
        self.returns = Moments()

    def forward(self, inputs: Tensor) -> Tensor:
        return self.out(self.body(inputs)).squeeze(1).float() * self.returns.std + self.returns.mean

    @torch.no_grad()
    def rescale(self, returns: Tensor) -> None:
        seen, mean, std = self.returns.count > 0, self.returns.mean.clone(), self.returns.std
        self.returns.update(returns)
        # An untrained head has no predictions worth keeping.
        ratio = torch.where(seen, std / self.returns.std, 1.0)
        self.out.weight.mul_(ratio)
        self.out.bias.mul_(ratio).add_(seen * (mean - self.returns.mean) / self.returns.std)
