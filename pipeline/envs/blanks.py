"""Time steps and step results of zeros, for a batch that fills them in row by row."""

import numpy as np

from pipeline.actions.constraints import ActionMask
from pipeline.actions.observations import Observation, TimeStep
from pipeline.envs.contract import EnvSpec, StepResult


def blank_timestep(spec: EnvSpec, size: int, points: int) -> TimeStep:
    """A time step of `size` rows with zero observations and no legal action."""
    observations = spec.observations
    point_features = (
        np.zeros((size, points, len(observations.point_features)), np.float32) if observations.point_features else None
    )
    return TimeStep(
        Observation(np.zeros((size, observations.size), np.float32), point_features),
        ActionMask(np.zeros((size, points, spec.actions.layout.size), bool)),
        np.zeros(size, np.int64),
    )


def blank_step_result(spec: EnvSpec, size: int) -> StepResult:
    """The result of a step that all `size` rows sat out."""
    return StepResult(
        rewards=np.zeros((size, len(spec.seats))),
        terminated=np.zeros(size, bool),
        truncated=np.zeros(size, bool),
        duration=np.zeros(size, np.float32),
        rejected=np.zeros(size, bool),
    )
