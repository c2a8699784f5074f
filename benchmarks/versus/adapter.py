"""The time of a step on Taxi, with its mask: our Gymnasium adapter against SB3's `DummyVecEnv`.

Both play random legal actions, and begin a new episode wherever one ends.
"""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv

from benchmarks.timing import Play, side_by_side
from benchmarks.versus.views import TAXI, MaskedTaxi
from pipeline.actions.picks import TYPE
from pipeline.envs.external import GymEnvironment
from pipeline.envs.external.settings import GymSettings
from pipeline.envs.protocols import rollout_scope
from pipeline.evaluation.players import no_picks
from pipeline.evaluation.seeds import training_seeds

ENVS = 64
STEPS = 16
"""Of one rollout."""


def _random_actions(masks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (rng.random(masks.shape) * masks).argmax(1)


def _ours() -> Play:
    batch = GymEnvironment(GymSettings(id=TAXI)).make(ENVS)
    rng = np.random.default_rng(0)
    batch.reset(np.arange(ENVS), training_seeds(rng, ENVS))
    picks = np.zeros_like(no_picks(ENVS, batch))

    def play() -> int:
        with rollout_scope(batch):
            for _ in range(STEPS):
                picks[:, 0, TYPE] = _random_actions(batch.observe().action_mask.legal[:, 0], rng)
                if len(done := np.flatnonzero(batch.step(picks).done)):
                    batch.reset(done, training_seeds(rng, len(done)))
        return STEPS * ENVS

    return play


def _dummy() -> Play:
    vector: Any = DummyVecEnv([MaskedTaxi] * ENVS)
    rng = np.random.default_rng(0)
    vector.reset()

    def play() -> int:
        for _ in range(STEPS):
            masks = np.array([taxi.mask for taxi in vector.envs])
            vector.step(_random_actions(masks, rng).tolist())
        return STEPS * ENVS

    return play


def measure() -> dict[str, float]:
    ours, dummy = side_by_side({"ours": _ours(), "dummy": _dummy()}).values()
    return {
        "adapter_vs_dummy_vec_env": dummy / ours,
        "adapter_step_microseconds": 1e6 / ours,
        "dummy_vec_env_step_microseconds": 1e6 / dummy,
    }
