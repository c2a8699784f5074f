"""DAgger (Ross et al. 2011): the clone plays, the expert labels the states that it reaches, and cloning runs again."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from pipeline.data.trajectories import Steps, Trajectories
from pipeline.envs.contract import Environment
from pipeline.evaluation.players import ExpertPlayer, PolicyPlayer
from pipeline.evaluation.seeds import Stream, stream, training_seeds
from pipeline.learn.demonstrations import label_episodes, recording_size
from pipeline.policy.decoder import Decoder


class Aggregate:
    """The first demonstrations and those of each round so far, as one set. The rounds wait on disk, in `folder`."""

    def __init__(self, first: Trajectories, folder: Path, seed: int) -> None:
        self.sets = [first]
        self.folder = folder
        self.rng = stream(seed, Stream.DAGGER)

    def add_round(self, environment: Environment, decoder: Decoder, expert: str, episodes: int) -> None:
        """The clone samples its actions, so that it also meets the states that follow its less likely mistakes."""
        seeds = training_seeds(self.rng, episodes)
        generator = torch.Generator(decoder.network.device).manual_seed(int(self.rng.integers(2**62)))
        with environment.make(recording_size(environment, episodes)) as env:
            teacher = ExpertPlayer(env, expert, decoder.decoding.rules)
            shards = label_episodes(env, PolicyPlayer(env, decoder, generator), teacher, seeds)
            folder = self.folder / str(len(self.sets))
            self.sets.append(Trajectories.write(folder, self.sets[0].header, "dagger", seeds.tolist(), shards))

    def __iter__(self) -> Iterator[Steps]:
        firsts = np.cumsum([0, *(len(each.contents.seeds) for each in self.sets)])
        for first, each in zip(firsts, self.sets, strict=False):
            yield from (replace(shard, episode=shard.episode + first) for shard in each)


@contextmanager
def aggregating(first: Trajectories, seed: int) -> Iterator[Aggregate]:
    """An `Aggregate` whose rounds are deleted afterwards."""
    with tempfile.TemporaryDirectory(prefix="maskwright-") as folder:
        yield Aggregate(first, Path(folder), seed)
