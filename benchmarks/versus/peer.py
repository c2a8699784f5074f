"""MaskablePPO's side of a comparison."""

from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

import gymnasium
import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv, VecMonitor, VecNormalize
from torch import nn

from benchmarks.timing import Finished, Stopwatch

Build = Callable[[], gymnasium.Env]
VECTORS: dict[str, Callable[[Build, int], VecEnv]] = {
    "dummy": lambda build, count: DummyVecEnv([build] * count),
    "subproc": lambda build, count: SubprocVecEnv([build] * count, start_method="fork"),
}


class _Laps(BaseCallback):
    def __init__(self, watch: Stopwatch) -> None:
        super().__init__()
        self.watch = watch

    def _on_rollout_start(self) -> None:
        self.watch.lap(self.model.num_timesteps) if self.model.num_timesteps else self.watch.start()

    def _on_step(self) -> bool:
        return True


class _BoardFeatures(BaseFeaturesExtractor):
    """Two convolutions over a board [height, width, planes], shared by the actor and the critic."""

    def __init__(self, space: gymnasium.spaces.Box, channels: int) -> None:
        height, width, planes = space.shape
        super().__init__(space, height * width * channels)
        first = nn.Conv2d(planes, channels, 3, padding=1)
        self.layers = nn.Sequential(first, nn.ReLU(), nn.Conv2d(channels, channels, 3, padding=1), nn.ReLU())

    def forward(self, boards: torch.Tensor) -> torch.Tensor:
        return self.layers(boards.permute(0, 3, 1, 2)).flatten(1)


def build(
    vector: Any,
    widths: list[int],
    seed: int,
    *,
    normalise_rewards: bool = False,
    standardise: bool = False,
    board: bool = False,
    beta1: float = 0.9,
    **options: Any,
) -> Any:
    """A MaskablePPO model. The vector environment gets it as `model`, for self-play."""
    wrapped: VecEnv = VecMonitor(vector)
    standardise = standardise and isinstance(vector.observation_space, gymnasium.spaces.Box)
    standardise = standardise and not hasattr(vector, "model")  # an opponent reads the raw board
    if normalise_rewards or standardise:
        gamma = min(options["gamma"], 0.99)
        wrapped = VecNormalize(wrapped, norm_obs=standardise, norm_reward=normalise_rewards, gamma=gamma)
    adam = {"betas": (beta1, 0.999), "eps": 1e-5}  # its own epsilon, which it drops once any option is given
    policy = {"net_arch": widths, "activation_fn": nn.ReLU, "optimizer_kwargs": adam}
    if board:
        policy |= {
            "features_extractor_class": _BoardFeatures,
            "features_extractor_kwargs": {"channels": widths[0] // 4},
        }
    vector.model = MaskablePPO("MlpPolicy", wrapped, policy_kwargs=policy, seed=seed, device="cpu", **options)
    return vector.model


def greedy(model: Any, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """The actions for a batch of raw observations."""
    if (normaliser := model.get_vec_normalize_env()) is not None:
        observations = normaliser.normalize_obs(observations)
    return model.predict(observations, action_masks=masks, deterministic=True)[0]


def train(model: Any, steps: int, watch: Stopwatch) -> None:
    """`steps` is the horizon of any schedule."""
    with closing(model.get_env()), suppress(Finished):
        model.learn(steps, callback=_Laps(watch))
