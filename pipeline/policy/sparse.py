"""Layers that run once for each legal action, on a CPU and in float32. `Entries` says which those are."""

from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numba import njit
from torch import Tensor

from pipeline.policy.kernels import list_legal

_kernel: Any = njit(cache=True, fastmath={"reassoc", "contract"})


class Entries(NamedTuple):
    """The M true entries of a mask [B, T], row by row. Both are int64 [M]."""

    rows: np.ndarray
    types: np.ndarray

    @classmethod
    def of(cls, mask: Tensor) -> Self:
        legal = _host(mask)
        entries = cls(*np.empty((2, np.count_nonzero(legal)), np.int64))
        _list(legal, entries)
        return entries

    def read(self, table: Tensor, type_rows: Tensor, scale: float) -> Tensor:
        """[M, C]: each entry's own row of a table [B, R, C], scaled."""
        return torch.from_numpy(_read(self, table.numpy(), type_rows.numpy(), np.float32(scale)))

    def join(self, own: Tensor, of_type: Tensor, of_row: Tensor) -> Tensor:
        """The ReLU of `own` [M, H] plus its rows of `of_type` [T, H] and `of_row` [B, H]. Overwrites `own`."""
        return _Join.apply(own, of_type, of_row, self)

    def logits(self, context: Tensor, layer: torch.nn.Linear, added: Tensor | None = None) -> Tensor:
        """[B, T]: at the entries, `layer(context)` plus `added` [M]. Elsewhere zero."""
        return _Logits.apply(context, layer.weight, layer.bias, added, self)


class _Join(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, own: Tensor, of_type: Tensor, of_row: Tensor, entries: Entries) -> Tensor:
        _join(entries, own.detach().numpy(), _host(of_type), _host(of_row))
        ctx.entries, ctx.shapes = entries, (own.shape, of_type.shape, of_row.shape)
        ctx.mark_dirty(own)
        ctx.save_for_backward(own)
        return own

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        found = [np.zeros(shape, np.float32) for shape in ctx.shapes]
        _join_grads(ctx.entries, _host(*ctx.saved_tensors), _host(grad), *found)
        return *map(torch.from_numpy, found), None


class _Logits(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, context: Tensor, weight: Tensor, bias: Tensor, added: Tensor | None, entries: Entries
    ) -> Tensor:
        ctx.entries, ctx.added = entries, added is not None
        ctx.save_for_backward(context, weight)
        base = _host(bias)[entries.types] + (0 if added is None else _host(added))
        return torch.from_numpy(_logits(entries, _host(context), _host(weight), base))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        found = _logit_grads(ctx.entries, *map(_host, ctx.saved_tensors), _host(grad))
        of_context, of_weight, of_bias, of_added = map(torch.from_numpy, found)
        return of_context, of_weight, of_bias, of_added if ctx.added else None, None


def _host(values: Tensor) -> np.ndarray:
    return values.detach().contiguous().numpy()


@_kernel
def _list(masks: np.ndarray, entries: Entries) -> None:
    done, legal = 0, np.empty(masks.shape[1] + 1, np.int64)
    for row in range(len(masks)):
        for at in range(list_legal(masks[row], legal)):
            entries.rows[done], entries.types[done] = row, legal[at]
            done += 1


@_kernel
def _read(entries: Entries, table: np.ndarray, type_rows: np.ndarray, scale: float) -> np.ndarray:
    found = np.empty((len(entries.rows), table.shape[2]), np.float32)
    for entry in range(len(found)):
        row, place = entries.rows[entry], type_rows[entries.types[entry]]
        for column in range(table.shape[2]):
            found[entry, column] = np.float32(table[row, place, column]) * scale
    return found


@_kernel
def _join(entries: Entries, own: np.ndarray, of_type: np.ndarray, of_row: np.ndarray) -> None:
    for entry in range(len(own)):
        row, atype = entries.rows[entry], entries.types[entry]
        for unit in range(own.shape[1]):
            total = own[entry, unit] + of_type[atype, unit] + of_row[row, unit]
            own[entry, unit] = np.float32(0) if total < 0 else total


@_kernel
def _join_grads(
    entries: Entries, joined: np.ndarray, grad: np.ndarray, own: np.ndarray, of_type: np.ndarray, of_row: np.ndarray
) -> None:
    for entry in range(len(joined)):
        row, atype = entries.rows[entry], entries.types[entry]
        for unit in range(joined.shape[1]):
            passed = grad[entry, unit] * np.float32(joined[entry, unit] > 0)
            own[entry, unit] = passed
            of_type[atype, unit] += passed
            of_row[row, unit] += passed


@_kernel
def _logits(entries: Entries, context: np.ndarray, weight: np.ndarray, base: np.ndarray) -> np.ndarray:
    found = np.zeros((len(context), len(weight)), np.float32)
    for entry in range(len(base)):
        row, atype, total = entries.rows[entry], entries.types[entry], base[entry]
        for unit in range(context.shape[1]):
            total += context[row, unit] * weight[atype, unit]
        found[row, atype] = total
    return found


@_kernel
def _logit_grads(entries: Entries, context: np.ndarray, weight: np.ndarray, grad: np.ndarray) -> tuple[np.ndarray, ...]:
    of_context, of_weight = np.zeros_like(context), np.zeros_like(weight)
    of_bias, of_added = np.zeros(len(weight), np.float32), np.empty(len(entries.rows), np.float32)
    for entry in range(len(of_added)):
        row, atype = entries.rows[entry], entries.types[entry]
        of_added[entry] = own = grad[row, atype]
        of_bias[atype] += own
        for unit in range(context.shape[1]):
            of_context[row, unit] += own * weight[atype, unit]
            of_weight[atype, unit] += own * context[row, unit]
    return of_context, of_weight, of_bias, of_added
