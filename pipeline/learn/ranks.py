"""What the processes of one training run must agree on, beyond the gradients that DDP averages."""

from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed, nn

from pipeline.envs.contract import SEED_LIMIT

T = TypeVar("T")


@dataclass(frozen=True)
class Ranks:
    """This process's `rank` among `count` of them. Every rank must make the same calls in the same order."""

    rank: int = 0
    count: int = 1

    def seed(self, seed: int) -> int:
        """Different for each rank, and from every other run's. The first rank keeps the run's own."""
        return seed + self.rank * SEED_LIMIT

    def gather(self, value: T) -> list[T]:
        if self.count == 1:
            return [value]
        values: list[Any] = [None] * self.count
        distributed.all_gather_object(values, value)
        return values

    def concat(self, values: Tensor) -> Tensor:
        """Every rank's values, which may differ in number."""
        return values if self.count == 1 else torch.cat(self.gather(values.cpu())).to(values.device)

    def mean(self, value: Tensor) -> Tensor:
        if self.count == 1:
            return value
        total = value.detach().clone()
        distributed.all_reduce(total)
        return total / self.count

    @torch.no_grad()
    def follow_first(self, module: nn.Module) -> None:
        """Take the first rank's weights and statistics, after a change that was no optimiser step."""
        if self.count > 1:
            for tensor in module.state_dict().values():
                distributed.broadcast(tensor, 0)

    def pool(self, metrics: dict[str, float], summed: tuple[str, ...]) -> dict[str, float]:
        """The mean of each metric over the ranks that have it or, for those named, the sum."""
        rows = self.gather(metrics)
        columns = {name: [row[name] for row in rows if name in row] for row in rows for name in row}
        return {name: sum(values) / (1 if name in summed else len(values)) for name, values in columns.items()}


ALONE = Ranks()
