"""Splits steps into minibatches: at random or, for a recurrent policy, as runs of one seat's decisions."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pipeline.learn.ranks import Ranks
from pipeline.policy.network import RNNState


@dataclass(frozen=True)
class Sequences:
    """How N steps form the sequences that a recurrent policy learns from.

    stream  int [N]  tells (episode, seat) pairs apart. Within one, steps are in order of time
    state   [N, H]   the hidden state before each step
    length           longer sequences are split
    """

    stream: np.ndarray
    state: Tensor
    length: int


class Batches:
    """A sampler that splits `count` steps into minibatches of about `size`.

    Single steps come in exactly that size, which suits a CPU's kernels, and the last batch takes the rest.
    """

    def __init__(self, count: int, size: int, device: torch.device, sequences: Sequences | None = None) -> None:
        self.size = size
        self.device = device
        self.sequences = sequences
        self._runs = np.arange(count)[:, None] if sequences is None else _runs(sequences)
        self._count = min(max(1, round(count / size)), len(self._runs))

    def __len__(self) -> int:
        return self._count

    def agree(self, ranks: Ranks) -> None:
        """Settle on one number of minibatches. Ranks hold different numbers of steps, but must step together."""
        counts, limits = zip(*ranks.gather((self._count, len(self._runs))), strict=True)
        self._count = min(round(sum(counts) / ranks.count), *limits)

    def draw(self, rng: np.random.Generator | None = None) -> Iterator[tuple[Tensor, RNNState | None]]:
        """One epoch, shuffled by `rng`: each minibatch's indices and, for sequences, their hidden states."""
        runs = self._runs if rng is None else self._runs[rng.permutation(len(self._runs))]
        exact = self.sequences is None and self._count == round(len(runs) / self.size)
        cuts: Any = [*range(self.size, self._count * self.size, self.size)] if exact else self._count
        for batch in torch.as_tensor(runs, device=self.device).tensor_split(cuts):
            if self.sequences is None:
                yield batch[:, 0], None
            else:
                steps = batch >= 0
                yield batch[steps], RNNState(self.sequences.state[batch[:, 0]], steps)


def _runs(sequences: Sequences) -> np.ndarray:
    """int [n, L]: the steps of each run, padded with -1."""
    order = np.argsort(sequences.stream, kind="stable")
    _, first, stream = np.unique(sequences.stream[order], return_index=True, return_inverse=True)
    position = (np.arange(len(order)) - first[stream]) % sequences.length
    run = np.cumsum(position == 0) - 1
    runs = np.full((run[-1] + 1, position.max() + 1), -1)
    runs[run, position] = order
    return runs
