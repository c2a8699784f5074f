"""Trajectories from and to Minari datasets."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from pipeline.actions.picks import NO_PICK
from pipeline.data.headers import Header
from pipeline.data.trajectories import Steps, Trajectories
from pipeline.envs.contract import Environment
from pipeline.envs.external.minari import Episode, read_minari, write_minari
from pipeline.errors import IllegalActionError, InputError

EPISODES_PER_SHARD = 64


def import_minari(dataset: str, environment: Environment, folder: Path) -> Trajectories:
    episodes, seeds = enumerate(read_minari(dataset, environment)), list[int | None]()

    def shards() -> Iterator[Steps]:
        while batch := list(islice(episodes, EPISODES_PER_SHARD)):
            seeds.extend(None if episode.seed is None else int(episode.seed) for _, episode in batch)
            shard = Steps.concat([_as_steps(number, episode) for number, episode in batch])
            try:
                shard.require_legal(environment.spec.actions)
            except IllegalActionError as error:
                raise InputError(f"{dataset}: {error}") from None
            yield shard

    return Trajectories.write(folder, Header.of(environment), f"minari {dataset}", seeds, shards())


def export_minari(trajectories: Trajectories, environment: Environment, dataset_id: str) -> Path:
    trajectories.header.require_fit(environment.spec, trajectories.folder)
    return write_minari(_as_episodes(trajectories), environment, dataset_id)


def _as_steps(number: int, episode: Episode) -> Steps:
    count = len(episode.picks)
    step = np.arange(count + 1)
    return Steps(
        timestep=episode.timesteps,
        picks=np.pad(episode.picks, [(0, 1), (0, 0), (0, 0)], constant_values=NO_PICK),
        episode=np.full(count + 1, number),
        step=step,
        rewards=np.append(episode.rewards, 0)[:, None],
        terminated=(step == count - 1) & episode.terminated,
        final=step == count,
    )


def _as_episodes(trajectories: Trajectories) -> Iterator[Episode]:
    for shard in trajectories:
        for rows in np.split(np.arange(len(shard.final)), np.flatnonzero(shard.final)[:-1] + 1):
            steps = shard.take(rows)
            seed = trajectories.contents.seeds[steps.episode[0]]
            yield Episode(steps.timestep, steps.picks[:-1], steps.rewards[:-1, 0], bool(steps.terminated[-2]), seed)
