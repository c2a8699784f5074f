"""The CPU shortcut `SMALL_UPDATE`: `PPO.loss` and its gradients without autograd, for a `Discrete` action.

It serves a small MLP or item network. `PPO.loss` is the definition, and the tests hold this to it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from numba import njit
from torch import Tensor, nn

from pipeline.learn.rollout import Samples
from pipeline.learn.settings import PPOSettings
from pipeline.policy.categorical import MASKED
from pipeline.policy.cpu import backend, categorical
from pipeline.policy.cpu.backend import Shortcut
from pipeline.policy.cpu.backprop import FlatActorPass, ItemActorPass, Stack
from pipeline.policy.decoder import Decoder
from pipeline.policy.encoders import Trunk
from pipeline.policy.fields import FieldEncoder, Grid
from pipeline.policy.items import ItemEncoder
from pipeline.policy.network import Network

METRICS = ("loss", "policy_loss", "value_loss", "entropy", "approx_kl", "clip_fraction")
MOST_WEIGHTS = 2**17
"""Past this many in one layer, the products take the time, and the backend's other shortcuts serve better."""
MOST_INPUTS = 2**24
"""The whole rollout's inputs are kept as float32, up to this many numbers."""


class Targets(NamedTuple):
    """What the loss reads of a rollout, each [N]."""

    log_prob: np.ndarray
    advantages: np.ndarray
    returns: np.ndarray


class Coefficients(NamedTuple):
    """PPO's coefficients, and the statistics that turn the critic's output into a value."""

    clip: float
    value: float
    entropy: float
    returns_mean: float
    returns_std: float


class _Loss(Tensor):
    """A scalar whose `backward` is a function of our own."""

    __torch_function__: Any = torch._C._disabled_torch_function_impl
    set_gradients: Callable[[], None]

    def backward(self, *_: Any, **__: Any) -> None:
        self.set_gradients()


def serves(network: Network, samples: Samples) -> bool:
    """Whether `SmallUpdate` can stand in for this network's forward and backward passes."""
    features = samples.actions.inputs.observation.features
    trunk = network.trunk
    if isinstance(trunk, ItemEncoder):
        fits = not trunk.attention
        inputs = features.numel() + samples.actions.inputs.legal_types.numel() * trunk.features.size
    else:
        is_flat = isinstance(trunk, Trunk) and isinstance(trunk.fields, FieldEncoder) and trunk.points is None
        fits = is_flat and network.type_head.table is None
        inputs = features.numel()
    if not (fits and backend.enabled(Shortcut.SMALL_UPDATE, features)):
        return False
    modules = list(network.modules())
    return (
        not (torch.is_autocast_enabled("cpu") or network.compiled or network.actions.per_segment)
        and network.recurrence is network.critic.trunk is network.critic.central is None
        and inputs <= MOST_INPUTS
        and all(each.weight.numel() <= MOST_WEIGHTS for each in modules if isinstance(each, nn.Linear))
        and not any(isinstance(each, Grid) or each._forward_hooks or each._forward_pre_hooks for each in modules)
        and all(each.requires_grad and not each._backward_hooks for each in network.parameters())
    )


class SmallUpdate:
    """The losses of one rollout's minibatches. The network's statistics must stay as they are meanwhile."""

    @torch.no_grad()
    def __init__(self, decoder: Decoder, samples: Samples, settings: PPOSettings) -> None:
        network = decoder.network
        inputs = samples.actions.inputs
        self._actor = ItemActorPass(network, inputs) if network.items else FlatActorPass(network, inputs)
        head: Any = network.critic.head
        self._critic = Stack(*head.body, head.out)
        self._critic_is_shared = network.critic.shared
        self._masks = inputs.legal_types.numpy()
        self._chosen = samples.actions.first[:, 0].numpy()
        self._targets = Targets(*(getattr(samples, name).numpy() for name in Targets._fields))
        entropy = settings.ent_coef * decoder.decoding.settings.entropy_weights.type
        numbers = (settings.clip_coef, settings.vf_coef, entropy, head.returns.mean, head.returns.std)
        self._coefficients = Coefficients(*map(float, numbers))

    @torch.no_grad()
    def loss(self, index: Tensor) -> dict[str, Tensor]:
        """What `PPO.loss` returns for these samples. Call the loss's `backward` before the next call, or never."""
        logits, context = self._actor.forward(index)
        outputs = self._critic.forward(context).numpy()

        at = index.numpy()
        choices = (logits.numpy(), self._masks[at], self._chosen[at])
        log_prob, entropy, log_sum = categorical.score_rows(*choices, MASKED)
        metrics, *grads, output_grad = _ppo_loss(log_prob, entropy, outputs, at, self._targets, self._coefficients)

        @torch.no_grad()
        def backward() -> None:
            logit_grad = torch.from_numpy(categorical.logit_grads(*choices, entropy, log_sum, *grads))
            context_grad = self._critic.backward(torch.from_numpy(output_grad))
            self._actor.backward(logit_grad, [context_grad] if self._critic_is_shared else [])

        losses = dict(zip(METRICS, torch.from_numpy(metrics).unbind(), strict=True))
        loss = losses["loss"].as_subclass(_Loss)
        loss.set_gradients = backward
        return losses | {"loss": loss}


@njit(cache=True, error_model="numpy")
def _ppo_loss(
    log_prob: np.ndarray, entropy: np.ndarray, outputs: np.ndarray, at: np.ndarray, targets: Targets, coef: Coefficients
) -> tuple[np.ndarray, ...]:
    """The `METRICS`, and the loss's gradients for the log-probabilities, the entropies and the critic's outputs."""
    count = len(at)
    log_prob_grad = np.zeros(count, np.float32)
    output_grad = np.empty((count, 1), np.float32)
    policy_loss = value_loss = approx_kl = clip_fraction = 0.0
    for row, sample in enumerate(at):
        log_ratio = np.float64(log_prob[row]) - targets.log_prob[sample]
        ratio = np.exp(log_ratio)
        unclipped = ratio * targets.advantages[sample]
        clipped = min(max(ratio, 1 - coef.clip), 1 + coef.clip) * targets.advantages[sample]
        policy_loss -= np.minimum(unclipped, clipped) / count
        if unclipped <= clipped:
            log_prob_grad[row] = -unclipped / count
        error = outputs[row, 0] * coef.returns_std + coef.returns_mean - targets.returns[sample]
        value_loss += 0.5 * error**2 / count
        output_grad[row, 0] = coef.value * error / coef.returns_std / count
        approx_kl += (ratio - 1 - log_ratio) / count
        clip_fraction += (abs(ratio - 1) > coef.clip) / count
    mean_entropy = entropy.astype(np.float64).mean()
    loss = policy_loss + coef.value * np.float32(value_loss) / coef.returns_std**2 - coef.entropy * mean_entropy
    metrics = np.array([loss, policy_loss, value_loss, mean_entropy, approx_kl, clip_fraction], np.float32)
    return metrics, log_prob_grad, np.full(count, -coef.entropy / count, np.float32), output_grad
