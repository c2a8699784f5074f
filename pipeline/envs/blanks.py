"""Turns and outcomes of zeros, for a batch that fills them in row by row."""

import numpy as np

from pipeline.actions.constraints import Offer
from pipeline.actions.observations import Observation, Turn
from pipeline.envs.contract import EnvSpec, Outcome


def blank_turn(spec: EnvSpec, size: int, points: int) -> Turn:
    seen = spec.observations
    described = np.zeros((size, points, len(seen.point_features)), np.float32) if seen.point_features else None
    return Turn(
        Observation(np.zeros((size, seen.size), np.float32), described),
        Offer(np.zeros((size, points, spec.actions.layout.size), bool)),
        np.zeros(size, np.int64),
    )


def blank_outcome(spec: EnvSpec, size: int) -> Outcome:
    terminated, truncated, rejected = np.zeros((3, size), bool)
    return Outcome(np.zeros((size, len(spec.seats))), terminated, truncated, np.zeros(size, np.float32), rejected)
