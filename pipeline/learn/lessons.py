"""Stored demonstrations in the form that the decoder scores."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import torch

from pipeline.data.trajectories import Steps
from pipeline.policy.decisions import Choices
from pipeline.policy.decoder import Decoder


@dataclass(frozen=True)
class Lessons:
    """N decisions with their `episode` and `stream` (episode and seat), each [N].

    `pruned` and `barred` count the decisions that are cut short: at a pick that `candidate_topP` dropped,
    or one that the run's cap, minimum or duplicate policy forbids. The picks before the cut are still learned.
    """

    choices: Choices
    episode: np.ndarray
    stream: np.ndarray
    pruned: int
    barred: int


def prepare_lessons(decoder: Decoder, shards: Iterable[Steps], seats: int) -> Lessons:
    parts, episodes, streams, pruned, barred = [], [], [], 0, 0
    for shard in shards:
        steps = shard.take(~shard.final)
        steps.require_legal(decoder.network.actions)
        turn = steps.turn.map(torch.from_numpy)
        followed = decoder.follow(turn.observation, turn.offer, torch.from_numpy(steps.picks), steps.refiner())
        scene = followed.choices.scene
        parts.append(
            replace(followed.choices, scene=replace(scene, observation=replace(scene.observation, critic=None)))
        )
        episodes.append(steps.episode)
        streams.append(steps.episode * seats + steps.turn.seat)
        pruned, barred = pruned + int(followed.pruned.sum()), barred + int(followed.barred.sum())
    return Lessons(Choices.concat(parts), np.concatenate(episodes), np.concatenate(streams), pruned, barred)
