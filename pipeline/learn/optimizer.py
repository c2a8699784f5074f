"""PPO's optimiser: Adam, with the gradients of actor and critic clipped apart."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from pipeline.learn.settings import PPOSettings
from pipeline.policy.cpu.denormals import denormals_flushed
from pipeline.policy.network import Network

MOMENTS = ("exp_avg", "exp_avg_sq")
"""Torch's names for what Adam keeps of each weight."""
ADAM_EPS = 1e-5
ADAM_BETA2 = 0.999


def parameter_groups(network: Network) -> list[dict[str, Tensor]]:
    """The actor's parameters by name, then the critic's."""
    named = list(network.named_parameters())
    return [{name: value for name, value in named if name.startswith("critic.") == critic} for critic in (False, True)]


class ClippedAdam(torch.optim.Adam):
    """Adam that first clips the gradient norm of each parameter group, so that a struggling critic slows no actor.

    The groups are the actor, the critic and, if there are any, the `extra` parameters of auxiliary losses.
    """

    def __init__(
        self, network: Network, settings: PPOSettings, extra: Sequence[Tensor] = (), *, fused: bool = True
    ) -> None:
        actor, critic = (list(group.values()) for group in parameter_groups(network))
        rates = [(actor, settings.lr), (critic, settings.critic_lr or settings.lr), (list(extra), settings.lr)]
        groups = [{"params": parameters, "lr": lr, "initial_lr": lr} for parameters, lr in rates if parameters]
        super().__init__(groups, betas=(settings.adam_beta1, ADAM_BETA2), eps=ADAM_EPS, fused=fused)
        self.max_grad_norm = settings.max_grad_norm

    def minimise(self, loss: Tensor) -> None:
        """One whole step on a loss, where gradients are neither shared nor scaled."""
        for group in self.param_groups:
            for parameter in group["params"]:
                parameter.grad = None
        with denormals_flushed():
            loss.backward()
        self.step()

    def step(self, closure: Callable[[], Any] | None = None) -> None:  # type: ignore[override]
        if closure is not None:
            closure()
        with denormals_flushed():
            for group in self.param_groups:
                torch.nn.utils.clip_grad_norm_(group["params"], self.max_grad_norm, foreach=True)
            super().step()
