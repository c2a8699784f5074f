"""A trajectory set: a folder of compressed shards of whole episodes, and a manifest."""

import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from pipeline.actions.constraints import ActionMask, PickRules, Refine, first_illegal
from pipeline.actions.layout import ActionSpec
from pipeline.actions.observations import Observation, TimeStep
from pipeline.actions.picks import NO_PICK, unpack
from pipeline.data.headers import MANIFEST, Header, intact, read_manifest
from pipeline.data.manifests import Contents, Shard
from pipeline.data.ownership import require_replaceable
from pipeline.data.versions import FORMATS
from pipeline.errors import IllegalActionError
from pipeline.files import file_digest, replacing, write_json
from pipeline.parsing import parse, plain
from pipeline.records import Array, Record


@dataclass(frozen=True)
class Steps(Record):
    """N recorded steps, by episode and then by step. An episode closes with a `final` row: its last observation.

    picks                int64 [N, K, 2]
    episode, step        int64 [N]
    rewards              float64 [N, S]
    terminated, final    bool [N]; an episode whose last step is not terminated was truncated
    refined              bool [N, K, P, T]: what the environment's mask callback gave at each pick, if it has one
    """

    timestep: TimeStep
    picks: Array
    episode: Array
    step: Array
    rewards: Array
    terminated: Array
    final: Array
    refined: Array = None

    def refiner(self) -> Refine | None:
        """A stand-in for the environment's mask callback, which gives its recorded answers."""
        return None if self.refined is None else lambda so_far: self.refined[:, so_far.shape[1]]

    def require_legal(self, actions: ActionSpec) -> None:
        """Raise `IllegalActionError` at the first pick that its mask forbids."""
        position = first_illegal(self.timestep.action_mask, PickRules.of(actions), self.picks, self.refiner())
        for row in np.flatnonzero((position >= 0) & ~self.final)[:1]:
            made = unpack(self.picks[row])
            names = dict(enumerate(actions.layout.names))
            point, atype = made[position[row]] if position[row] < len(made) else (NO_PICK, NO_PICK)
            what = "stopping" if point == NO_PICK else f"{names.get(atype, atype)} at point {point}"
            raise IllegalActionError(
                f"the expert's action is outside its mask: episode {self.episode[row]}, step {self.step[row]}, "
                f"pick {position[row]} ({what})"
            )


@dataclass(frozen=True)
class Trajectories:
    """A trajectory set on disk. Iterating reads one shard at a time, and upgrades it from the format `version`."""

    folder: Path
    header: Header
    contents: Contents
    version: int

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Read and check the manifest. The shards are checked as they are read."""
        header, data = read_manifest(folder, "trajectories")
        return cls(folder, header, parse(Contents, data["contents"]), data["stored_version"])

    @classmethod
    def write(
        cls, folder: Path, header: Header, source: str, seeds: Iterable[int | None], shards: Iterable[Steps]
    ) -> Self:
        """Write a set, in place of an earlier one but of nobody else's files. `seeds` is read after the last shard."""
        require_replaceable(folder)
        with replacing(folder) as draft:
            draft.mkdir()
            entries = [_write_shard(draft / f"{number:05}.npz", steps) for number, steps in enumerate(shards)]
            contents = Contents(source, tuple(seeds), tuple(entries))
            write_json(draft / MANIFEST, header.to_json("trajectories", contents=plain(contents)))
        return cls(folder, header, contents, FORMATS["trajectories"].version)

    def __iter__(self) -> Iterator[Steps]:
        for shard in self.contents.shards:
            yield _read_shard(intact(self.folder / Path(shard.file).name, shard.sha256), self.version)


def _write_shard(path: Path, steps: Steps) -> Shard:
    # The same format as `np.savez_compressed`, whose fixed compression level is several times slower.
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in steps.arrays():
            with archive.open(f"{_stored_name(name)}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    return Shard(path.name, file_digest(path), int(steps.final.sum()), int((~steps.final).sum()))


def _stored_name(name: str) -> str:
    """A shard calls the time step `turn`, and its action mask `offer`."""
    return name.replace("timestep.", "turn.").replace(".action_mask.", ".offer.")


def _read_shard(path: Path, version: int) -> Steps:
    with np.load(path, allow_pickle=False) as archive:
        arrays = FORMATS["trajectories"].arrays(dict(archive), version, path)

    def under(prefix: str) -> dict[str, np.ndarray]:
        return {name.rpartition(".")[2]: array for name, array in arrays.items() if name.rpartition(".")[0] == prefix}

    timestep = TimeStep(Observation(**under("turn.observation")), ActionMask(**under("turn.offer")), **under("turn"))
    return Steps(timestep, **under(""))
