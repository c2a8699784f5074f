"""MaskablePPO's side of a comparison."""

from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any, cast

import gymnasium
import numpy as np
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv, VecNormalize
from torch import Tensor, nn

from benchmarks.timing import Finished, Stopwatch
from benchmarks.versus.peer_networks import ILLEGAL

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


class _LeanPolicy(MaskableActorCriticPolicy):
    """One log-softmax in place of `MaskableCategorical`, which normalises and checks the logits three times.

    `network` builds one of `peer_networks`. Without it, the layers are those of SB3's own `MlpPolicy`,
    and the hidden ones may run in `bfloat16`.
    """

    def __init__(self, *args: Any, network: Callable[[], nn.Module] | None, bfloat16: bool, **options: Any) -> None:
        self._make_network = network
        self._bfloat16 = bfloat16
        super().__init__(*args, **options)

    def _build(self, lr_schedule: Any) -> None:
        if self._make_network is None:
            return super()._build(lr_schedule)
        self.network = self._make_network()
        self.optimizer = self.optimizer_class(self.parameters(), **self.optimizer_kwargs)

    def _outputs(self, observations: Any, masks: Any) -> tuple[Tensor, Tensor]:
        masks = torch.as_tensor(masks, dtype=torch.bool, device=observations.device)
        if self._make_network is not None:
            return self.network(observations, masks)
        with torch.autocast(masks.device.type, torch.bfloat16, enabled=self._bfloat16):
            actor, critic = self.mlp_extractor(self.extract_features(observations))
        return self.action_net(actor.float()).where(masks, ILLEGAL), self.value_net(critic.float())

    def forward(self, obs: Tensor, deterministic: bool = False, action_masks: Any = None) -> Any:
        logits, values = self._outputs(obs, action_masks)
        log_probs = logits.log_softmax(1)
        gumbel = -torch.rand_like(log_probs).clamp_min_(1e-20).log_().neg_().log_()
        actions = (log_probs + gumbel).argmax(1, keepdim=True)
        return actions[:, 0], values, log_probs.gather(1, actions)[:, 0]

    def evaluate_actions(self, obs: Tensor, actions: Tensor, action_masks: Any = None) -> Any:
        logits, values = self._outputs(obs, action_masks)
        log_probs = logits.log_softmax(1)
        return values, log_probs.gather(1, actions[:, None])[:, 0], -(logits.softmax(1) * log_probs).sum(1)

    def predict_values(self, obs: Any) -> Tensor:
        return self._outputs(obs, torch.ones(len(obs), int(cast(Any, self.action_space).n)))[1]

    def _predict(self, observation: Any, deterministic: bool = False, action_masks: Any = None) -> Tensor:
        masks = np.atleast_2d(action_masks)
        return self._outputs(observation, masks)[0].argmax(1) if deterministic else self(observation, False, masks)[0]


def build(
    vector: VecEnv,
    widths: list[int],
    seed: int,
    *,
    network: Callable[[], nn.Module] | None = None,
    normalise_rewards: bool = False,
    bfloat16: bool = False,
    beta1: float = 0.9,
    device: str = "cpu",
    **options: Any,
) -> Any:
    """A MaskablePPO model with the given `network`, or else an MLP of these `widths`."""
    if normalise_rewards:
        vector = VecNormalize(vector, norm_obs=False, gamma=min(options["gamma"], 0.99))
    adam = {"betas": (beta1, 0.999), "eps": 1e-5, "fused": True}  # its own epsilon, which any option would drop
    policy = {"net_arch": widths, "activation_fn": nn.ReLU, "optimizer_kwargs": adam}
    policy |= {"network": network, "bfloat16": bfloat16}
    return MaskablePPO(_LeanPolicy, vector, policy_kwargs=policy, seed=seed, device=device, **options)


def greedy(model: Any, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """The actions for a batch of observations."""
    return model.predict(observations, action_masks=masks, deterministic=True)[0]


def train(model: Any, steps: int, watch: Stopwatch) -> None:
    """`steps` is the horizon of any schedule."""
    with closing(model.get_env()), suppress(Finished):
        model.learn(steps, callback=_Laps(watch), log_interval=None)
