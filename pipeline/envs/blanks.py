"""Turns and outcomes of zeros, for a batch that fills them in row by row."""

import numpy as np

from pipeline.actions.constraints import ActionMask
from pipeline.actions.observations import Observation, TimeStep
from pipeline.envs.contract import EnvSpec, StepResult


def blank_timestep(spec: EnvSpec, size: int, points: int) -> TimeStep:
    seen = spec.observations
    described = np.zeros((size, points, len(seen.point_features)), np.float32) if seen.point_features else None
    return TimeStep(
        Observation(np.zeros((size, seen.size), np.float32), described),
        ActionMask(np.zeros((size, points, spec.actions.layout.size), bool)),
        np.zeros(size, np.int64),
    )


def blank_step_result(spec: EnvSpec, size: int) -> StepResult:
    terminated, truncated, rejected = np.zeros((3, size), bool)
    return StepResult(np.zeros((size, len(spec.seats))), terminated, truncated, np.zeros(size, np.float32), rejected)
