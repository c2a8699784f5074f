"""The CPU shortcut `SMALL_UPDATE`: `PPO.loss` and its gradients without autograd, for an MLP and a `Discrete` action.

`PPO.loss` is the definition, and the tests hold this to it.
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
from pipeline.policy.cpu.mlp import Stack, set_gradients
from pipeline.policy.decoder import Decoder
from pipeline.policy.encoders import Trunk
from pipeline.policy.fields import FieldEncoder, Grid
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
    if not (isinstance(trunk, Trunk) and isinstance(trunk.fields, FieldEncoder) and trunk.points is None):
        return False
    modules = list(network.modules())
    return (
        backend.enabled(Shortcut.SMALL_UPDATE, features)
        and not (torch.is_autocast_enabled("cpu") or network.compiled or network.actions.per_segment)
        and network.recurrence is network.critic.trunk is network.critic.central is network.type_head.table is None
        and features.numel() <= MOST_INPUTS
        and all(each.weight.numel() <= MOST_WEIGHTS for each in modules if isinstance(each, nn.Linear))
        and not any(isinstance(each, Grid) or each._forward_hooks or each._forward_pre_hooks for each in modules)
        and all(each.requires_grad and not each._backward_hooks for each in network.parameters())
    )


class SmallUpdate:
    """The losses of one rollout's minibatches. The network's statistics must stay as they are meanwhile."""

    @torch.no_grad()
    def __init__(self, decoder: Decoder, samples: Samples, settings: PPOSettings) -> None:
        network: Any = decoder.network
        inputs = samples.actions.inputs
        features = inputs.observation.features
        self._fields = fields = network.trunk.fields
        self._vectors = torch.cat([part(features) for part in fields.parts], 1).float() if fields.parts else None
        self._rows = None if fields.categories is None else fields.categories.row_numbers(features)
        self._trunk = Stack(fields.rest)
        self._actor = Stack([network.type_head.logits])
        head = network.critic.head
        self._critic = Stack([*head.body, head.out])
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
        vectors = None if self._vectors is None else self._vectors.index_select(0, index)
        rows = None if self._rows is None else self._rows.index_select(0, index)
        context = self._trunk.forward(self._first_layer(vectors, rows))
        logits = self._actor.forward(context).numpy()
        outputs = self._critic.forward(context).numpy()

        at = index.numpy()
        choices = (logits, self._masks[at], self._chosen[at])
        log_prob, entropy, log_sum = categorical.score_rows(*choices, MASKED)
        metrics, *grads, output_grad = _ppo_loss(log_prob, entropy, outputs, at, self._targets, self._coefficients)

        @torch.no_grad()
        def backward() -> None:
            grad = self._actor.backward(torch.from_numpy(categorical.logit_grads(*choices, entropy, log_sum, *grads)))
            critic_grad = self._critic.backward(torch.from_numpy(output_grad))
            grad = self._trunk.backward(grad.add_(critic_grad) if self._critic_is_shared else grad)
            self._first_layer_gradients(vectors, rows, grad)

        losses = dict(zip(METRICS, torch.from_numpy(metrics).unbind(), strict=True))
        loss = losses["loss"].as_subclass(_Loss)
        loss.set_gradients = backward
        return losses | {"loss": loss}

    def _first_layer(self, vectors: Tensor | None, rows: Tensor | None) -> Tensor:
        fields = self._fields
        terms = [] if rows is None else [fields.categories.sum_rows(rows)]
        if vectors is not None:
            terms.append(torch.addmm(fields.first.bias, vectors, fields.first.weight.t()))
        return sum(terms[1:], terms[0])

    def _first_layer_gradients(self, vectors: Tensor | None, rows: Tensor | None, grad: Tensor) -> None:
        if vectors is not None:
            set_gradients(self._fields.first.weight, self._fields.first.bias, vectors, grad)
        if rows is not None:
            table = self._fields.categories.rows.weight
            table.grad = torch.from_numpy(_table_grad(rows.numpy(), grad.numpy(), len(table)))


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


@njit(cache=True)
def _table_grad(rows: np.ndarray, grad: np.ndarray, length: int) -> np.ndarray:
    """The gradient of a table whose `rows`, [B, n], were added up."""
    table_grad = np.zeros((length, grad.shape[1]), np.float32)
    for sample in range(len(rows)):
        for row in rows[sample]:
            for unit in range(grad.shape[1]):
                table_grad[row, unit] += grad[sample, unit]
    return table_grad
