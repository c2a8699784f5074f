"""PPO's optimiser: Adam, with the gradients of actor and critic clipped apart."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from pipeline.learn.ranks import ALONE, Ranks
from pipeline.learn.settings import PPOSettings
from pipeline.policy.cpu.denormals import denormals_flushed
from pipeline.policy.network import Network

MOMENTS = ("exp_avg", "exp_avg_sq")
"""Torch's names for what Adam keeps of each weight."""
ADAM_EPS = 1e-5
ADAM_BETA2 = 0.999
CLIP_EPS = 1e-6


def parameter_groups(network: Network) -> list[dict[str, Tensor]]:
    """The actor's parameters by name, then the critic's."""
    named = list(network.named_parameters())
    return [{name: value for name, value in named if name.startswith("critic.") == critic} for critic in (False, True)]


class ClippedAdam(torch.optim.Adam):
    """Adam that first clips the gradient norm of each parameter group, so that a struggling critic slows no actor.

    The groups are the actor, the critic and, if there are any, the `extra` parameters of auxiliary losses.
    """

    def __init__(self, network: Network, settings: PPOSettings, extra: Sequence[Tensor] = ()) -> None:
        actor, critic = (list(group.values()) for group in parameter_groups(network))
        rates = [(actor, settings.lr), (critic, settings.critic_lr or settings.lr), (list(extra), settings.lr)]
        groups = [{"params": parameters, "lr": lr, "initial_lr": lr} for parameters, lr in rates if parameters]
        super().__init__(groups, betas=(settings.adam_beta1, ADAM_BETA2), eps=ADAM_EPS, fused=True)
        self._step_supports_amp_scaling = False  # so a scaler divides float16 gradients before they are clipped
        self.max_grad_norm = settings.max_grad_norm

    @property
    def weights(self) -> list[Tensor]:
        """The parameters of every group."""
        return [parameter for group in self.param_groups for parameter in group["params"]]

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """A saved optimiser may not have been a fused one, which keeps its step counts on the device."""
        groups = [group | {"fused": True} for group in state_dict["param_groups"]]
        super().load_state_dict(state_dict | {"param_groups": groups})

    def minimise(self, loss: Tensor, ranks: Ranks = ALONE) -> None:
        """One whole step on a loss, where gradients are not scaled."""
        weights = self.weights
        for parameter in weights:
            parameter.grad = None
        with denormals_flushed():
            loss.backward()
            ranks.average_gradients(weights)
            self._clip_and_update()

    def step(self, closure: Callable[[], Any] | None = None) -> None:  # type: ignore[override]
        if closure is not None:
            closure()
        with denormals_flushed():
            self._clip_and_update()

    @torch.no_grad()
    def _clip_and_update(self) -> None:
        """What `clip_grad_norm_` and `Adam.step` compute. For a small network, their Python takes twice as long."""
        for group in self.param_groups:
            weights = [parameter for parameter in group["params"] if parameter.grad is not None]
            if not weights:
                continue
            grads = [parameter.grad for parameter in weights]
            norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(grads)))
            torch._foreach_mul_(grads, (self.max_grad_norm / (norm + CLIP_EPS)).clamp_(max=1.0))
            states = [self.state[parameter] or self._begin_state(parameter) for parameter in weights]
            means, squares, steps = ([state[name] for state in states] for name in (*MOMENTS, "step"))
            beta1, beta2 = group["betas"]
            torch._foreach_add_(steps, 1)
            torch._fused_adam_(
                *(weights, grads, means, squares, [], steps),
                lr=group["lr"],
                beta1=beta1,
                beta2=beta2,
                eps=group["eps"],
                weight_decay=0.0,
                amsgrad=False,
                maximize=False,
            )

    def _begin_state(self, parameter: Tensor) -> dict[str, Tensor]:
        self.state[parameter] |= {"step": parameter.new_zeros(())}
        self.state[parameter] |= {name: torch.zeros_like(parameter) for name in MOMENTS}
        return self.state[parameter]
