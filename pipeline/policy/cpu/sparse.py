"""`TypeHead`'s layers as compiled loops that run once for each legal action, in float32."""

from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numba import njit
from torch import Tensor

from pipeline.policy.cpu.categorical import list_legal

_kernel: Any = njit(cache=True, fastmath={"reassoc", "contract"})


class LegalActions(NamedTuple):
    """The M true entries of a mask [B, T], row by row. Both arrays are int64 [M]."""

    rows: np.ndarray
    types: np.ndarray

    @classmethod
    def of(cls, mask: Tensor) -> Self:
        """The true entries of `mask`."""
        legal = _host(mask)
        actions = cls(*np.empty((2, np.count_nonzero(legal)), np.int64))
        _list(legal, actions)
        return actions

    def logits(self, context: Tensor, layer: torch.nn.Linear, added: Tensor | None = None) -> Tensor:
        """[B, T]: at the legal actions, `layer(context)` plus `added` [M]. Elsewhere zero."""
        return _Logits.apply(context, layer.weight, layer.bias, added, self)


def table_logits(head: Any, context: Tensor, table: Tensor, legal: Tensor) -> Tensor:
    """[B, T]: what `head`, a `TypeHead` with a table, computes for the legal actions. Elsewhere zero."""
    actions = LegalActions.of(legal)
    rows = torch.from_numpy(_read(actions, table.numpy(), head.type_rows.numpy(), np.float32(head.table.scale)))
    hidden = _SumRelu.apply(head.row_proj(rows), head.identity.weight, head.context_proj(context), actions)
    return actions.logits(context, head.logits, head.score(hidden).squeeze(1))


class _SumRelu(torch.autograd.Function):
    """The ReLU of `per_action` [M, H] plus its rows of `per_type` [T, H] and `per_row` [B, H], in place."""

    @staticmethod
    def forward(ctx: Any, per_action: Tensor, per_type: Tensor, per_row: Tensor, actions: LegalActions) -> Tensor:
        _sum_relu(actions, per_action.detach().numpy(), _host(per_type), _host(per_row))
        ctx.actions = actions
        ctx.shapes = (per_action.shape, per_type.shape, per_row.shape)
        ctx.mark_dirty(per_action)
        ctx.save_for_backward(per_action)
        return per_action

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        grads = [np.zeros(shape, np.float32) for shape in ctx.shapes]
        _sum_relu_grads(ctx.actions, _host(*ctx.saved_tensors), _host(grad), *grads)
        return *map(torch.from_numpy, grads), None


class _Logits(torch.autograd.Function):
    """See `LegalActions.logits`."""

    @staticmethod
    def forward(
        ctx: Any, context: Tensor, weight: Tensor, bias: Tensor, added: Tensor | None, actions: LegalActions
    ) -> Tensor:
        ctx.actions = actions
        ctx.has_added = added is not None
        ctx.save_for_backward(context, weight)
        base = _host(bias)[actions.types] + (0 if added is None else _host(added))
        return torch.from_numpy(_logits(actions, _host(context), _host(weight), base))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        grads = _logit_grads(ctx.actions, *map(_host, ctx.saved_tensors), _host(grad))
        context_grad, weight_grad, bias_grad, added_grad = map(torch.from_numpy, grads)
        return context_grad, weight_grad, bias_grad, added_grad if ctx.has_added else None, None


def _host(values: Tensor) -> np.ndarray:
    return values.detach().contiguous().numpy()


@_kernel
def _list(masks: np.ndarray, actions: LegalActions) -> None:
    done = 0
    legal = np.empty(masks.shape[1] + 1, np.int64)
    for row in range(len(masks)):
        for at in range(list_legal(masks[row], legal)):
            actions.rows[done] = row
            actions.types[done] = legal[at]
            done += 1


@_kernel
def _read(actions: LegalActions, table: np.ndarray, type_rows: np.ndarray, scale: float) -> np.ndarray:
    """[M, C]: each action's own row of a table [B, R, C], scaled."""
    found = np.empty((len(actions.rows), table.shape[2]), np.float32)
    for action in range(len(found)):
        row = actions.rows[action]
        place = type_rows[actions.types[action]]
        for column in range(table.shape[2]):
            found[action, column] = np.float32(table[row, place, column]) * scale
    return found


@_kernel
def _sum_relu(actions: LegalActions, per_action: np.ndarray, per_type: np.ndarray, per_row: np.ndarray) -> None:
    for action in range(len(per_action)):
        row = actions.rows[action]
        atype = actions.types[action]
        for unit in range(per_action.shape[1]):
            total = per_action[action, unit] + per_type[atype, unit] + per_row[row, unit]
            per_action[action, unit] = np.float32(0) if total < 0 else total


@_kernel
def _sum_relu_grads(
    actions: LegalActions,
    output: np.ndarray,
    grad: np.ndarray,
    action_grad: np.ndarray,
    type_grad: np.ndarray,
    row_grad: np.ndarray,
) -> None:
    for action in range(len(output)):
        row = actions.rows[action]
        atype = actions.types[action]
        for unit in range(output.shape[1]):
            passed = grad[action, unit] * np.float32(output[action, unit] > 0)
            action_grad[action, unit] = passed
            type_grad[atype, unit] += passed
            row_grad[row, unit] += passed


@_kernel
def _logits(actions: LegalActions, context: np.ndarray, weight: np.ndarray, base: np.ndarray) -> np.ndarray:
    logits = np.zeros((len(context), len(weight)), np.float32)
    for action in range(len(base)):
        row = actions.rows[action]
        atype = actions.types[action]
        total = base[action]
        for unit in range(context.shape[1]):
            total += context[row, unit] * weight[atype, unit]
        logits[row, atype] = total
    return logits


@_kernel
def _logit_grads(
    actions: LegalActions, context: np.ndarray, weight: np.ndarray, grad: np.ndarray
) -> tuple[np.ndarray, ...]:
    context_grad = np.zeros_like(context)
    weight_grad = np.zeros_like(weight)
    bias_grad = np.zeros(len(weight), np.float32)
    added_grad = np.empty(len(actions.rows), np.float32)
    for action in range(len(added_grad)):
        row = actions.rows[action]
        atype = actions.types[action]
        logit_grad = grad[row, atype]
        added_grad[action] = logit_grad
        bias_grad[atype] += logit_grad
        for unit in range(context.shape[1]):
            context_grad[row, unit] += logit_grad * weight[atype, unit]
            weight_grad[atype, unit] += logit_grad * context[row, unit]
    return context_grad, weight_grad, bias_grad, added_grad
