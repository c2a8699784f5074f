"""Backpropagation through a stack of linear layers, by hand. In a small network, autograd costs more than the sums."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

_relu_grad = torch.ops.aten.threshold_backward.default


class Stack:
    """Linear layers, each of which reads the output of a ReLU. Call both methods with gradients off."""

    def __init__(self, layers: Sequence[nn.Linear]) -> None:
        self._layers = [(layer.weight, layer.bias, layer.weight.detach().t()) for layer in layers]
        self._inputs: list[Tensor] = []

    def forward(self, hidden: Tensor) -> Tensor:
        """From one layer's output before its ReLU, [B, n], to the last layer's. The ReLU is applied in place."""
        self._inputs = []
        for _, bias, transposed in self._layers:
            self._inputs.append(hidden.relu_())
            hidden = torch.addmm(bias, hidden, transposed)
        return hidden

    def backward(self, grad: Tensor) -> Tensor:
        """Set the layers' gradients from that of the latest output. Returns the gradient of its input."""
        for (weight, bias, _), inputs in zip(reversed(self._layers), reversed(self._inputs), strict=True):
            set_gradients(weight, bias, inputs, grad)
            grad = _relu_grad(grad.mm(weight), inputs, 0)
        return grad


def set_gradients(weight: Tensor, bias: Tensor, inputs: Tensor, grad: Tensor) -> None:
    """For one linear layer, from its inputs and the gradient of its outputs."""
    weight.grad = grad.t().mm(inputs)
    bias.grad = grad.sum(0)
