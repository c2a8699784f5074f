"""MaskablePPO's side of a comparison."""

from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

import gymnasium
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv, VecMonitor, VecNormalize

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


def build(
    vector: VecEnv, widths: list[int], seed: int, *, normalise_rewards: bool = False, beta1: float = 0.9, **options: Any
) -> Any:
    vector = VecMonitor(vector)
    if normalise_rewards:
        vector = VecNormalize(vector, norm_obs=False, gamma=min(options["gamma"], 0.99))
    adam = {"betas": (beta1, 0.999), "eps": 1e-5}  # its own epsilon, which it drops once any option is given
    policy = {"net_arch": widths, "activation_fn": torch.nn.ReLU, "optimizer_kwargs": adam}
    return MaskablePPO("MlpPolicy", vector, policy_kwargs=policy, seed=seed, device="cpu", **options)


def train(model: Any, steps: int, watch: Stopwatch) -> None:
    """`steps` is the horizon of any schedule."""
    with closing(model.get_env()), suppress(Finished):
        model.learn(steps, callback=_Laps(watch))
