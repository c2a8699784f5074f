"""Episode seeds come from three ranges that never meet. Evaluation and validation ignore the run's seed."""

from enum import IntEnum

import numpy as np

from pipeline.envs.contract import SEED_BLOCK, SEED_LIMIT, Environment

MAX_EPISODES = SEED_BLOCK
_VALIDATION_START = SEED_BLOCK
_TRAINING_START = 2 * SEED_BLOCK


class Stream(IntEnum):
    """Independent random streams of one run."""

    DEMONSTRATIONS = 1
    CLONING = 2
    EPISODES = 3
    OPPONENTS = 4
    MINIBATCHES = 5
    SAMPLING = 6
    MATCH = 7
    DAGGER = 8
    OPENINGS = 9
    REHEARSAL = 10


def stream(seed: int, purpose: Stream) -> np.random.Generator:
    """The random generator that a run with this seed uses for one purpose."""
    return np.random.default_rng([seed, purpose])


def evaluation_seeds(count: int) -> np.ndarray:
    """The seeds on which final scores are reported."""
    return np.arange(count)


def validation_seeds(count: int) -> np.ndarray:
    """The seeds on which checkpoints, experts and settings are chosen."""
    return _VALIDATION_START + np.arange(count)


def episode_count(environment: Environment, wanted: int) -> int:
    """How many seeds to score on: one for each named instance or, with none, as many as are `wanted`."""
    return len(environment.instances) or wanted


def training_seeds(rng: np.random.Generator, count: int) -> np.ndarray:
    """Random seeds for training episodes, apart from the other two ranges."""
    return rng.integers(_TRAINING_START, SEED_LIMIT, count)
