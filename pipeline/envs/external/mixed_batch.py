"""A batch of instances that differ in size. Each size has a batch of its own, and all are padded to the largest."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from pipeline.actions.constraints import PickRules
from pipeline.actions.items import count_items
from pipeline.actions.observations import TimeStep
from pipeline.actions.picks import NO_PICK, TYPE
from pipeline.envs.blanks import blank_step_result, blank_timestep
from pipeline.envs.contract import BatchEnv, EnvSpec, EpisodeStats, StepResult
from pipeline.envs.external.local_batch import LocalBatch
from pipeline.errors import IllegalActionError
from pipeline.settings import require

_NOWHERE = -1


class Padding:
    """Where the features and the actions of a `small` environment lie among those of the `large` one.

    Items keep their numbers, and any further actions stay last. All else is zero, and illegal.
    """

    def __init__(self, small: EnvSpec, large: EnvSpec) -> None:
        own = small.observations.fields
        padded = large.observations.fields
        count = count_items(own, padded)
        added = large.actions.layout.size - small.actions.layout.size
        require(
            not large.actions.per_segment
            and [(field.name, field.kind) for field in own] == [(field.name, field.kind) for field in padded]
            and all((np.array(one.shape) <= other.shape).all() for one, other in zip(own, padded, strict=True))
            and (not added or count_items(padded, own) - count == added),
            "instances of different sizes need a Discrete space with an action for each row of a table, and one "
            "instance that is the largest in every axis of the observation",
        )
        numbers = np.arange(large.observations.size)[None]
        self.columns = np.concatenate(
            [
                large.observations.read(numbers, field)[0][tuple(map(slice, part.shape))].ravel()
                for part, field in zip(own, padded, strict=True)
            ]
        )
        types = np.arange(small.actions.layout.size)
        self.types = types + added * (types >= count)
        self.own_types = np.full(large.actions.layout.size, _NOWHERE)
        self.own_types[self.types] = types

    def narrowed(self, picks: np.ndarray) -> np.ndarray:
        """Picks of the large environment, [..., 2], as the small one's."""
        made = picks[..., TYPE] != NO_PICK
        types = np.where(made, self.own_types[picks[..., TYPE]], NO_PICK)
        if (made & (types == _NOWHERE)).any():
            raise IllegalActionError("an action names an item that this instance does not have")
        return np.stack([picks[..., 0], types], -1)

    def widened(self, picks: np.ndarray) -> np.ndarray:
        """Undoes `narrowed`."""
        return np.stack(
            [picks[..., 0], np.where(picks[..., TYPE] == NO_PICK, NO_PICK, self.types[picks[..., TYPE]])], -1
        )


class MixedBatch(BatchEnv):
    """Each row plays in the batch of its instance's size, and sits out in the others.

    `size_of` gives a seed's size, as an index into `paddings`. `open_batch` makes that size's batch at its first use.
    """

    def __init__(
        self,
        spec: EnvSpec,
        size: int,
        paddings: Sequence[Padding],
        size_of: Callable[[int], int],
        open_batch: Callable[[int], LocalBatch],
    ) -> None:
        self.spec = spec
        self.size = size
        self._paddings = paddings
        self._size_of = size_of
        self._open_batch = open_batch
        self._batches: dict[int, LocalBatch] = {}
        self._owner = np.full(size, _NOWHERE)

    def reset(self, rows: np.ndarray, seeds: np.ndarray) -> None:
        for batch, _, at in self._by_size(rows):
            batch.abandon(rows[at])
        self._owner[rows] = [self._size_of(seed) for seed in seeds.tolist()]
        for index in set(self._owner[rows].tolist()) - self._batches.keys():
            self._batches[index] = self._open_batch(index)
        for batch, _, at in self._by_size(rows):
            batch.reset(rows[at], seeds[at])

    def observe(self) -> TimeStep:
        timestep = blank_timestep(self.spec, self.size, 1)
        for batch, padding, rows in self._by_size(np.arange(self.size)):
            own = batch.observe()
            timestep.observation.features[rows[:, None], padding.columns] = own.observation.features[rows]
            timestep.action_mask.legal[rows[:, None], 0, padding.types] = own.action_mask.legal[rows, 0]
        return timestep

    def step(self, picks: np.ndarray) -> StepResult:
        result = blank_step_result(self.spec, self.size)
        for batch, padding, rows in self._by_size(np.arange(self.size)):
            own = np.full_like(picks, NO_PICK)
            own[rows] = padding.narrowed(picks[rows])
            for (_, whole), (_, part) in zip(result.arrays(), batch.step(own).arrays(), strict=True):
                whole[rows] = part[rows]
        return result

    def results(self, rows: np.ndarray) -> EpisodeStats:
        shares = list(self._by_size(rows))
        order = np.argsort(np.concatenate([at for *_, at in shares]))
        return EpisodeStats.joined([batch.results(rows[at]) for batch, _, at in shares], order)

    def expert(self, name: str, rows: np.ndarray, rules: PickRules) -> np.ndarray:
        picks = np.full((len(rows), 1, 2), NO_PICK)
        for batch, padding, at in self._by_size(rows):
            picks[at] = padding.widened(batch.expert(name, rows[at], rules))
        return picks

    def snapshot(self, row: int) -> Any:
        return int(self._owner[row]), self._batch_of(row).snapshot(row)

    def restore(self, row: int, snapshot: Any) -> None:
        index, own = snapshot
        if self._owner[row] != index:
            self.reset(np.array([row]), np.array([own.seed]))
        self._batches[index].restore(row, own)

    def draw(self, row: int) -> str:
        return self._batch_of(row).draw(row)

    def transcript(self, row: int) -> tuple[list[Any], Any]:
        return self._batch_of(row).transcript(row)

    def close(self) -> None:
        for batch in self._batches.values():
            batch.close()

    def _batch_of(self, row: int) -> LocalBatch:
        return self._batches[self._owner[row]]

    def _by_size(self, rows: np.ndarray) -> Iterator[tuple[LocalBatch, Padding, np.ndarray]]:
        """Each batch that holds some of the rows, with their positions in `rows`."""
        for index, batch in self._batches.items():
            if len(at := np.flatnonzero(self._owner[rows] == index)):
                yield batch, self._paddings[index], at
