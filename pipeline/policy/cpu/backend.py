"""The model's one door to the CPU backend. A seam in the model looks like this, and the plain code follows it:

    if backend.enabled(Shortcut.SAMPLING, logits):
        return backend.sample(logits, mask, uniform)

GPUs and ONNX export always take the plain code. A shortcut stays only while `python -m benchmarks cpu_backend`
shows that it gains 5% or more. Compiled ones are imported at their first use, so that a policy loads without numba.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum, auto

import torch
from torch import Tensor, nn

from pipeline.policy.cpu import bfloat16, dense

SMALLEST_SPARSE_LAYER = 4_096
"""A layer with fewer weights is faster as one matrix product."""
MOST_SPARSE_SHARE = 1 / 8
"""So is a batch in which a greater share of the actions is legal."""


class Shortcut(StrEnum):
    """The backend's shortcuts, each of which can be turned off by itself."""

    SAMPLING = auto()
    """Sample from a masked categorical in one pass over its legal entries."""
    SCORING = auto()
    """The same for a log-probability and the entropy, with a hand-written backward pass."""
    LEGAL_LOGITS = auto()
    """Compute the logits of the legal actions only."""
    PACKED_POINTS = auto()
    """Encode the points that are present only."""
    DYNAMIC_SHAPES = auto()
    """Drop padding that no row needs, and stop picking once every row has stopped. A GPU would stall to find out."""
    BLANK_COLUMNS = auto()
    """Leave out the last columns of a vector of bytes, where they are zero in every row."""
    SMALL_UPDATE = auto()
    """PPO's loss and gradients for a small MLP or item network, without autograd. Its seam is in `learn/ppo.py`."""
    BFLOAT16_ROWS = auto()
    """Under autocast, pad batches to a few sizes, since each new shape compiles a kernel."""


_disabled: set[Shortcut] = set()


def enabled(shortcut: Shortcut, tensor: Tensor) -> bool:
    """Whether the shortcut may serve this tensor: it is on the CPU, and no graph is being exported."""
    return tensor.is_cpu and not torch.compiler.is_exporting() and shortcut not in _disabled


@contextmanager
def disabled(*shortcuts: Shortcut) -> Iterator[None]:
    """Take the plain code in place of these shortcuts, in the whole process. It is for tests and benchmarks."""
    added = set(shortcuts) - _disabled
    _disabled.update(added)
    try:
        yield
    finally:
        _disabled.difference_update(added)


def sample(logits: Tensor, mask: Tensor, uniform: Tensor) -> tuple[Tensor, Tensor]:
    """`SAMPLING`: the index at which each row's distribution function passes `uniform`, and its log-probability."""
    from pipeline.policy.cpu import categorical

    return categorical.sample(logits.float(), mask, uniform)


def sample_discrete(logits: Tensor, mask: Tensor, uniform: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """`SAMPLING` of a whole `Discrete` action: the index [B, 1], its log-probability [B], and the picks [B, 1, 2]."""
    from pipeline.policy.cpu import categorical

    return categorical.sample_discrete(logits.float(), mask, uniform)


def log_prob_and_entropy(logits: Tensor, mask: Tensor, index: Tensor, masked: float) -> tuple[Tensor, Tensor]:
    """`SCORING`: the log-probability of `index`, which is `masked` where that is illegal, and the entropy."""
    from pipeline.policy.cpu import categorical

    return categorical.LogProbAndEntropy.apply(logits.float(), mask, index, masked)


def is_sparse(layer: nn.Linear, legal: Tensor) -> bool:
    """Whether so few of a layer's outputs are legal that `legal_logits` beats the matrix product."""
    large = layer.weight.numel() >= SMALLEST_SPARSE_LAYER
    return large and int(legal.count_nonzero()) < MOST_SPARSE_SHARE * legal.numel()


def legal_logits(layer: nn.Linear, context: Tensor, legal: Tensor) -> Tensor:
    """`LEGAL_LOGITS`: `layer(context)` where `legal`, [B, T], is true. It is zero elsewhere."""
    from pipeline.policy.cpu.sparse import LegalActions

    return LegalActions.of(legal).logits(context, layer)


def legal_table_logits(head: nn.Module, context: Tensor, table: Tensor, legal: Tensor) -> Tensor:
    """`LEGAL_LOGITS` for a `TypeHead` that reads a table."""
    from pipeline.policy.cpu.sparse import table_logits

    return table_logits(head, context, table, legal)


def pads_rows(values: Tensor) -> bool:
    """Whether `BFLOAT16_ROWS` serves this batch."""
    return bfloat16.is_active(values) and enabled(Shortcut.BFLOAT16_ROWS, values)


def padded_linear(values: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`BFLOAT16_ROWS`: `functional.linear`."""
    return bfloat16.linear(values, weight, bias)


def map_present(encode: dense.PerPoint, points: Tensor, context: Tensor, present: Tensor) -> Tensor:
    """`PACKED_POINTS`: [B, W, E], `encode` of each present point and its row's context. It is zero elsewhere."""
    return dense.map_present(encode, points, context, present, padded=pads_rows(present))


def used_columns(values: Tensor) -> int:
    """`BLANK_COLUMNS`: a number of columns of `values`, [B, D], after which every entry is zero."""
    return dense.used_columns(values)
