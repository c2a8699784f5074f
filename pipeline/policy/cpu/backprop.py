"""The actor's forward and backward passes, by hand. In a small network, autograd costs more than the sums.

A pass is built for one rollout, whose inputs it standardises once. Call everything with gradients off.
Layers hand on pre-activations, and gradients with respect to those. The next layer applies the ReLU, in place.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor, nn

from pipeline.policy.inputs import PolicyInput
from pipeline.policy.items import pooling_weights

_relu_grad = torch.ops.aten.threshold_backward.default


class Stack:
    """Linear layers, each of which reads the output of a ReLU."""

    def __init__(self, *layers: nn.Linear) -> None:
        self._layers = [(layer.weight, layer.bias, layer.weight.detach().t()) for layer in layers]
        self._inputs: list[Tensor] = []

    def forward(self, hidden: Tensor) -> Tensor:
        """From [B, inputs] to the last layer's output."""
        self._inputs = []
        for _, bias, transposed in self._layers:
            self._inputs.append(hidden.relu_())
            hidden = torch.addmm(bias, hidden, transposed)
        return hidden

    def backward(self, grad: Tensor) -> Tensor:
        """Set the layers' gradients from that of the latest output. Returns the gradient of its input."""
        for (weight, bias, _), inputs in zip(reversed(self._layers), reversed(self._inputs), strict=True):
            _set_gradients(weight, bias, inputs, grad)
            grad = _relu_grad(grad.mm(weight), inputs, 0)
        return grad


class FieldsPass:
    """A `FieldEncoder` without convolutions, over a rollout's `features`."""

    def __init__(self, fields: Any, features: Tensor) -> None:
        self._first = fields.first
        self._categories = fields.categories
        self._rest = Stack(*fields.rest)
        self._all_vectors = torch.cat([part(features) for part in fields.parts], 1).float() if fields.parts else None
        self._all_rows = None if fields.categories is None else fields.categories.row_numbers(features)

    def forward(self, index: Tensor) -> Tensor:
        terms = []
        if self._all_rows is not None:
            self._rows = self._all_rows.index_select(0, index)
            terms.append(self._categories.sum_rows(self._rows))
        if self._all_vectors is not None:
            self._vectors = self._all_vectors.index_select(0, index)
            terms.append(_linear(self._first, self._vectors))
        return self._rest.forward(sum(terms[1:], terms[0]))

    def backward(self, grad: Tensor) -> None:
        grad = self._rest.backward(grad)
        if self._all_vectors is not None:
            _set_gradients(self._first.weight, self._first.bias, self._vectors, grad)
        if self._all_rows is not None:
            table = self._categories.rows.weight
            table.grad = torch.from_numpy(_table_grad(self._rows.numpy(), grad.numpy(), len(table)))


class FlatActorPass:
    """A `FieldEncoder` and a `TypeHead` without a table."""

    def __init__(self, network: Any, inputs: PolicyInput) -> None:
        self._fields = FieldsPass(network.trunk.fields, inputs.observation.features)
        self._head = Stack(network.type_head.logits)

    def forward(self, index: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, [B, T], and the context, [B, H], of these samples."""
        context = self._fields.forward(index)
        return self._head.forward(context), context

    def backward(self, logit_grad: Tensor, context_grads: Sequence[Tensor]) -> None:
        """`context_grads` are those of the context's other readers."""
        self._fields.backward(sum(context_grads, self._head.backward(logit_grad)))


class ItemActorPass:
    """An `ItemEncoder` without attention, and its `ItemHead`. Items lie flat, as [B * n, width]."""

    def __init__(self, network: Any, inputs: PolicyInput) -> None:
        trunk = network.trunk
        head = network.item_head
        self._all_features, present, _ = trunk.features(inputs)
        self._all_weights, self._all_shares = pooling_weights(inputs.legal_types, present)
        self._count = present.shape[1]
        self._fields = trunk.fields and FieldsPass(trunk.fields, trunk.features.global_features(inputs))
        self._first = trunk.item_proj
        self._body = Stack(*trunk.body)
        (self._pool,) = trunk.pool
        self._head_projections = (Stack(head.item_proj), Stack(head.context_proj)) if head.reads_context else None
        self._score = Stack(head.score)
        self._extras = head.extras and Stack(head.extras)

    def forward(self, index: Tensor) -> tuple[Tensor, Tensor]:
        """See `FlatActorPass.forward`."""
        self._features = self._all_features.index_select(0, index).flatten(0, 1)
        hidden = _linear(self._first, self._features)
        if self._fields:
            self._globals = self._fields.forward(index).relu_()
            self._by_sample(hidden).add_(self._globals[:, None])
        self._items = hidden = self._body.forward(hidden).relu_()

        self._weights = self._all_weights.index_select(0, index)
        means = self._weights.bmm(self._by_sample(hidden))
        self._pooled = torch.cat([means.flatten(1), self._all_shares.index_select(0, index)], 1)
        context = _linear(self._pool, self._pooled)

        if self._head_projections:
            item_proj, context_proj = self._head_projections
            hidden = item_proj.forward(hidden)
            self._by_sample(hidden).add_(context_proj.forward(context)[:, None])
        logits = self._score.forward(hidden).view(-1, self._count)
        return torch.cat([logits, self._extras.forward(context)], 1) if self._extras else logits, context

    def backward(self, logit_grad: Tensor, context_grads: Sequence[Tensor]) -> None:
        """See `FlatActorPass.backward`."""
        context_grads = list(context_grads)
        grad = self._score.backward(logit_grad[:, : self._count].reshape(-1, 1))
        if self._extras:
            context_grads.append(self._extras.backward(logit_grad[:, self._count :]))
        if self._head_projections:
            item_proj, context_proj = self._head_projections
            context_grads.append(context_proj.backward(self._by_sample(grad).sum(1)))
            grad = item_proj.backward(grad)
        if context_grads:
            grad += self._pool_backward(sum(context_grads[1:], context_grads[0]))

        grad = self._body.backward(grad)
        _set_gradients(self._first.weight, self._first.bias, self._features, grad)
        if self._fields:
            self._fields.backward(_relu_grad(self._by_sample(grad).sum(1), self._globals, 0))

    def _pool_backward(self, context_grad: Tensor) -> Tensor:
        """Set the pooling layer's gradients. Returns the items' gradient."""
        _set_gradients(self._pool.weight, self._pool.bias, self._pooled, context_grad)
        means_grad = context_grad.mm(self._pool.weight[:, :-1]).unflatten(1, (self._weights.shape[1], -1))
        return _relu_grad(self._weights.transpose(1, 2).bmm(means_grad).flatten(0, 1), self._items, 0)

    def _by_sample(self, items: Tensor) -> Tensor:
        return items.view(-1, self._count, items.shape[1])


def _linear(layer: nn.Linear, inputs: Tensor) -> Tensor:
    return torch.addmm(layer.bias, inputs, layer.weight.t())


def _set_gradients(weight: Tensor, bias: Tensor, inputs: Tensor, grad: Tensor) -> None:
    """For one linear layer, from its inputs and the gradient of its outputs."""
    weight.grad = grad.t().mm(inputs)
    bias.grad = grad.sum(0)


@njit(cache=True)
def _table_grad(rows: np.ndarray, grad: np.ndarray, length: int) -> np.ndarray:
    """The gradient of a table whose `rows`, [B, n], were added up."""
    table_grad = np.zeros((length, grad.shape[1]), np.float32)
    for sample in range(len(rows)):
        for row in rows[sample]:
            for unit in range(grad.shape[1]):
                table_grad[row, unit] += grad[sample, unit]
    return table_grad
