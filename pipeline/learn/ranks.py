"""Data parallelism: what the processes of one training run must agree on, from their gradients to when to stop."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, distributed, nn

from pipeline.envs.contract import SEED_LIMIT

T = TypeVar("T")


class Ranks:
    """This process's `rank` among `count` of them. Every rank must make the same calls in the same order.

    This class serves a single process. A subclass for several supplies `gather` and `total`.
    """

    def __init__(self, rank: int = 0, count: int = 1) -> None:
        self.rank = rank
        self.count = count

    def gather(self, value: T) -> list[T]:
        """Every rank's value, in the order of the ranks."""
        return [value]

    def total(self, values: Tensor) -> Tensor:
        """The sum over the ranks of a float32 vector, equal on all to the last bit. It may overwrite `values`."""
        return values

    def seed(self, seed: int) -> int:
        """Different for each rank, and from every other run's. The first rank keeps the run's own."""
        return seed + self.rank * SEED_LIMIT

    def concat(self, values: Tensor) -> Tensor:
        """Every rank's values, which may differ in number."""
        if self.count == 1:
            return values
        return torch.as_tensor(np.concatenate(self.gather(values.cpu().numpy())), device=values.device)

    def mean(self, value: Tensor) -> float:
        """The mean over the ranks of a scalar."""
        return self.total(value.detach().float().reshape(1).clone()).item() / self.count

    @torch.no_grad()
    def average_gradients(self, parameters: Sequence[Tensor]) -> None:
        """Replace each gradient by its mean over the ranks. One that no rank has stays None, so Adam skips it."""
        if self.count == 1:
            return
        grads = [torch.zeros_like(each) if each.grad is None else each.grad for each in parameters]
        has_grad = torch.tensor([each.grad is not None for each in parameters], dtype=torch.float32)
        *means, used = self._totals([*grads, has_grad.to(grads[0].device, non_blocking=True)], 1 / self.count)
        is_used = [True] * len(parameters) if has_grad.all() else used.tolist()  # reading it makes a GPU wait
        for parameter, mean, wanted in zip(parameters, means, is_used, strict=True):
            parameter.grad = mean if wanted and parameter.requires_grad else None

    @torch.no_grad()
    def follow_first(self, module: nn.Module) -> None:
        """Take the first rank's weights and statistics, after a change that was no optimiser step."""
        if self.count > 1:
            tensors = list(module.state_dict().values())
            firsts = self._totals([torch.zeros_like(each) for each in tensors] if self.rank else tensors, 1)
            for tensor, first in zip(tensors, firsts, strict=True):
                tensor.copy_(first)

    def pool(self, metrics: dict[str, float], summed: tuple[str, ...]) -> dict[str, float]:
        """The mean of each metric over the ranks that have it or, for those named, the sum."""
        rows = self.gather(metrics)
        columns = {name: [row[name] for row in rows if name in row] for row in rows for name in row}
        return {name: sum(values) / (1 if name in summed else len(values)) for name, values in columns.items()}

    def _totals(self, tensors: list[Tensor], scale: float) -> list[Tensor]:
        """`scale` times the `total` of each tensor, in one exchange."""
        flat = self.total(torch.cat([each.flatten() for each in tensors]).float()).mul_(scale)
        parts = flat.split([each.numel() for each in tensors])
        return [part.view(each.shape) for part, each in zip(parts, tensors, strict=True)]


class ProcessGroupRanks(Ranks):
    """Ranks on GPUs or on several machines, which talk through torch's default process group."""

    def gather(self, value: T) -> list[T]:
        values: list[Any] = [None] * self.count
        distributed.all_gather_object(values, value)
        return values

    def total(self, values: Tensor) -> Tensor:
        distributed.all_reduce(values)
        return values


ALONE = Ranks()
