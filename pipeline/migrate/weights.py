"""Moves the rows of a network that belong to each action."""

from dataclasses import dataclass

import torch
from torch import Tensor

from pipeline.actions.migration import Migration
from pipeline.policy.network import Network


@dataclass(frozen=True)
class RowMap:
    """Where each action's weights come from, in a new layout.

    `origins` has, for each new action, the old ones whose rows are averaged to start it off.
    An action with one source is copied exactly. `merged` actions have several, and `added` ones have none.
    """

    origins: tuple[tuple[int, ...], ...]
    merged: tuple[int, ...]
    added: tuple[int, ...]

    @classmethod
    def of(cls, migration: Migration) -> "RowMap":
        """The map that a migration implies."""
        # An action that keeps its name keeps its row, even if its old meaning went elsewhere.
        sources = {new: old or (new,) * (new in migration.old.index) for new, old in migration.sources.items()}
        origins = []
        for names in sources.values():
            certain = [name for name in names if name not in migration.dependent]
            origins.append(tuple(migration.old.index[name] for name in certain or names))
        counts = [len(names) for names in sources.values()]
        merged = tuple(index for index, count in enumerate(counts) if count > 1)
        return cls(tuple(origins), merged, tuple(index for index, count in enumerate(counts) if count == 0))

    def move(self, network: Network, name: str, tensor: Tensor) -> Tensor:
        """The old network's tensor called `name`, or one of its shape, in the new order. Added rows are zero."""
        if name not in (layout := network.action_rows()):
            return tensor
        first, per_action = layout[name]
        blocks = tensor[first:].unflatten(0, (-1, per_action))
        shared = network.items.count if network.items else 0  # items have no rows of their own
        origins = [[index - shared for index in origin] for origin in self.origins[shared:]]
        rows = [blocks[origin].mean(0) if origin else torch.zeros_like(blocks[0]) for origin in origins]
        return torch.cat([tensor[:first], *rows])

    def move_all(self, network: Network, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """The old network's state dict, in the new order."""
        return {name: self.move(network, name, tensor) for name, tensor in weights.items()}
