"""The PPO objective. A step of several picks is one action, with one ratio."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from pipeline.learn.samples import Samples
from pipeline.learn.settings import PPOSettings
from pipeline.policy.decoder import Decoder
from pipeline.policy.network import Memory


@dataclass(frozen=True)
class Losses:
    """Scalars. `value_loss` is in the reward's own units; within `total` it is standardised."""

    total: Tensor
    policy_loss: Tensor
    value_loss: Tensor
    entropy: Tensor
    approx_kl: Tensor
    clip_fraction: Tensor
    anchor_kl: Tensor


def ppo_losses(
    decoder: Decoder, batch: Samples, memory: Memory | None, settings: PPOSettings, anchor_coef: float
) -> Losses:
    network, scene = decoder.network, batch.choices.scene
    encoded = network(scene, memory)
    scores = decoder.score(batch.choices, encoded)

    log_ratio = scores.log_prob - batch.log_prob
    ratio = log_ratio.exp()
    with torch.no_grad():
        clipped = ratio.clamp(1 - settings.clip_coef, 1 + settings.clip_coef)
        held = (ratio - clipped) * batch.advantages > 0  # the clipped term is the lesser one, and has no gradient
        approx_kl = (ratio - 1 - log_ratio).mean()
        clip_fraction = (ratio != clipped).mean(dtype=torch.float32)
    policy_loss = (torch.where(held, clipped, ratio) * -batch.advantages).mean()

    value_loss, standardised = value_losses(decoder, batch, encoded.context)

    weights = decoder.decoding.settings.entropy_weights
    bonus = entropy = scores.entropies.sum() / len(ratio)
    if not weights.stop == weights.point == weights.type == 1:
        of_stop, of_point, of_type = scores.entropies.mean(0)
        bonus = weights.stop * of_stop + weights.point * of_point + weights.type * of_type

    total = policy_loss.add(standardised, alpha=settings.vf_coef).sub(bonus, alpha=settings.ent_coef)
    anchor_kl = torch.zeros_like(total)
    if batch.anchor is not None:
        anchor_kl = batch.anchor.divergence(scores.distributions).mean()
        total = total + anchor_coef * anchor_kl
    return Losses(total, policy_loss, value_loss, entropy, approx_kl, clip_fraction, anchor_kl)


def warmup_losses(decoder: Decoder, batch: Samples, memory: Memory | None, settings: PPOSettings) -> Losses:
    """Fits the critic alone: no gradient reaches the actor, nor an encoder that the two share."""
    with torch.no_grad():
        encoded = decoder.network(batch.choices.scene, memory)
        entropy = decoder.score(batch.choices, encoded).entropies.sum(1).mean()
    value_loss, standardised = value_losses(decoder, batch, encoded.context)
    zero = torch.zeros_like(entropy)
    return Losses(settings.vf_coef * standardised, zero, value_loss, entropy, zero, zero, zero)


def value_losses(decoder: Decoder, batch: Samples, context: Tensor) -> tuple[Tensor, Tensor]:
    critic = decoder.network.critic
    loss = 0.5 * mse_loss(critic(batch.choices.scene, context), batch.returns)
    return loss, loss / critic.head.returns.std.square()
