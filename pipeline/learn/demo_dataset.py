"""Stored demonstrations in the form that the decoder scores. They wait on disk, and any few can be read at once."""

import tempfile
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from pipeline.data.trajectories import Steps
from pipeline.evaluation.digests import digest_decisions, digest_episodes
from pipeline.files import writing_to
from pipeline.policy.decisions import ActionBatch
from pipeline.policy.decoder import Decoder

BYTES_AT_ONCE = 2**24


class DiskBuffer:
    """Decisions as records of one size, in a temporary file with no name, which not even a kill can leave behind.

    It is read and not mapped: mapped pages would count as this process's memory. Each run of rows is padded as
    its own `sample` is, until `padded_alike` pads them all alike.
    """

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._runs: list[tuple[ActionBatch, int]] = []

    def add(self, actions: ActionBatch) -> None:
        """Append decisions to the file."""
        count = len(actions.first)
        record_type = _record_type(actions)
        if self._runs and _record_type(self._runs[-1][0]) == record_type:
            sample, earlier = self._runs.pop()
            self._runs.append((sample, earlier + count))
        else:
            self._runs.append((actions.take(torch.tensor([0])), count))
        for start, size in _pieces(count, record_type):
            records = np.empty(size, record_type)
            for name, tensor in actions.arrays():
                records[name] = tensor[start : start + size].numpy()
            with writing_to(Path(tempfile.gettempdir())):
                self._file.write(records.view(np.uint8).data)
                self._file.flush()

    def padded_alike(self) -> "DiskBuffer":
        """A buffer of the same decisions, all padded to one shape, as `take` needs."""
        if len(self._runs) <= 1:
            return self
        widest = ActionBatch.concat([sample for sample, _ in self._runs]).take(slice(0))
        padded = DiskBuffer()
        self._file.seek(0)
        for sample, count in self._runs:
            record_type = _record_type(sample)
            for _, size in _pieces(count, _record_type(widest)):
                padded.add(ActionBatch.concat([widest, _unpack(self._file.read(size * record_type.itemsize), sample)]))
        return padded

    def take(self, rows: np.ndarray) -> ActionBatch:
        """Read the decisions at `rows`."""
        ((sample, _),) = self._runs
        size = _record_type(sample).itemsize
        records = []
        for row in rows.tolist():
            self._file.seek(row * size)
            records.append(self._file.read(size))
        return _unpack(b"".join(records), sample)


@dataclass(frozen=True)
class DemoDataset:
    """The data set of behaviour cloning: N of an expert's decisions.

    `episode`, `original` and `stream`, which tells (episode, seat) pairs apart, are each [N].
    `original` is the first episode with the same observations, masks and picks as the decision's own.
    `pruned` and `barred` count the decisions that are cut short: at a pick that `candidate_topP` dropped,
    or one that the run's cap, minimum or duplicate policy forbids. The picks before the cut are still learned.
    """

    actions: DiskBuffer
    episode: np.ndarray
    original: np.ndarray
    stream: np.ndarray
    pruned: int
    barred: int

    @property
    def episodes(self) -> int:
        """How many episodes there are."""
        return len(np.unique(self.episode))

    @property
    def distinct_episodes(self) -> int:
        """How many are left once copies are taken out."""
        return len(np.unique(self.original))


def build_dataset(decoder: Decoder, shards: Iterable[Steps], seats: int) -> DemoDataset:
    """Check that every recorded pick is legal, and put the decisions into the form that `decoder` scores."""
    buffer = DiskBuffer()
    episodes = []
    digests = []
    streams = []
    pruned = 0
    barred = 0
    for shard in shards:
        steps = shard.take(~shard.final)
        steps.require_legal(decoder.network.actions)
        timestep = steps.timestep.map(torch.from_numpy)
        followed = decoder.follow(
            timestep.observation, timestep.action_mask, torch.from_numpy(steps.picks), steps.refiner()
        )
        inputs = followed.actions.inputs
        actors_inputs = replace(inputs, observation=replace(inputs.observation, critic=None))
        buffer.add(replace(followed.actions, inputs=actors_inputs))
        episodes.append(steps.episode)
        digests.append(digest_episodes(digest_decisions(steps.timestep, steps.picks), steps.episode, steps.step))
        streams.append(steps.episode * seats + steps.timestep.seat)
        pruned += int(followed.pruned.sum())
        barred += int(followed.barred.sum())
    episode = np.concatenate(episodes)
    _, first_row, kind = np.unique(np.concatenate(digests), return_index=True, return_inverse=True)
    return DemoDataset(
        buffer.padded_alike(), episode, episode[first_row][kind], np.concatenate(streams), pruned, barred
    )


def _record_type(actions: ActionBatch) -> np.dtype:
    return np.dtype([(name, tensor.numpy().dtype, tuple(tensor.shape[1:])) for name, tensor in actions.arrays()])


def _unpack(content: bytes, sample: ActionBatch) -> ActionBatch:
    records = np.frombuffer(content, _record_type(sample))
    names = (name for name, _ in sample.arrays())
    return sample.map(lambda _: torch.from_numpy(records[next(names)].copy()))


def _pieces(count: int, record_type: np.dtype) -> Iterator[tuple[int, int]]:
    """(first row, number of rows) for each piece of at most `BYTES_AT_ONCE`."""
    most = max(1, BYTES_AT_ONCE // record_type.itemsize)
    return ((start, min(most, count - start)) for start in range(0, count, most))
