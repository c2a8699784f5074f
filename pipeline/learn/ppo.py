"""Proximal policy optimisation with action masks. It knows nothing of Lightning, which only calls it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import starmap
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from pipeline.envs.contract import BatchEnv
from pipeline.envs.protocols import Relabelling, TrainingMetrics, optional, rollout_scope, set_progress
from pipeline.evaluation.players import Player
from pipeline.evaluation.seeds import Stream, stream
from pipeline.learn import small_update
from pipeline.learn.auxiliary import AuxiliaryLoss, loss_terms
from pipeline.learn.clone_kl import CloneKL
from pipeline.learn.collectors import collector_type
from pipeline.learn.demo_dataset import DemoDataset
from pipeline.learn.hindsight import Hindsight
from pipeline.learn.ranks import ALONE, Ranks
from pipeline.learn.rehearsal import Rehearsal
from pipeline.learn.reward_scale import divergence_error, explained_variance, standardise
from pipeline.learn.rollout import Rollout, Samples
from pipeline.learn.settings import PPOSettings
from pipeline.policy.decisions import Scores
from pipeline.policy.decoder import Decoder
from pipeline.policy.layers import copy_of
from pipeline.policy.network import Network, RNNState

OptimizerStep = Callable[[Tensor], None]
"""Takes one optimiser step on a loss: zeroes the gradients, backpropagates, clips and steps."""
Loss = Callable[[Samples, RNNState | None], dict[str, Tensor]]
"""From a minibatch to its `loss` and diagnostics."""


def clipped_surrogate_loss(ratio: Tensor, advantages: Tensor, clip_coef: float) -> Tensor:
    """PPO's clipped objective, negated. Both tensors are [B]."""
    unclipped = ratio * advantages
    clipped = ratio.clamp(1 - clip_coef, 1 + clip_coef) * advantages
    return -torch.min(unclipped, clipped).mean()


class PPO:
    """Masked PPO. Call `start()` once. One update is then `collect()` followed by `learn()`.

    A step of several picks is one action, with one probability ratio.
    From `pretrained` weights it warms up the critic, then adds a decaying KL penalty toward them.
    On the states of any `demonstrations`, a second one does not decay.
    `expert` names the scripted opponent of a competitive game, and `pool_players` join its opponent pool.
    Among several `ranks`, `env` is this one's share of the environments, and each minibatch is shared out too.
    """

    clone: Network | None
    """A frozen copy of the pretrained network."""

    def __init__(
        self,
        env: BatchEnv,
        decoder: Decoder,
        settings: PPOSettings,
        seed: int,
        *,
        pretrained: bool = False,
        demonstrations: DemoDataset | None = None,
        expert: str | None = None,
        pool_players: Sequence[Player] = (),
        auxiliary_losses: Sequence[AuxiliaryLoss] = (),
        ranks: Ranks = ALONE,
    ) -> None:
        self.env = env
        self.decoder = decoder
        self.network = decoder.network
        self.settings = settings
        self.seed = ranks.seed(seed)
        self.pretrained = pretrained
        self.demonstrations = demonstrations
        self.expert = expert
        self.pool_players = pool_players
        self.user_losses = tuple(auxiliary_losses)
        self.ranks = ranks
        self.auxiliary_losses = list(auxiliary_losses)
        self.steps = 0
        """Environment steps so far."""
        self.rng = stream(self.seed, Stream.MINIBATCHES)
        self._decoding = decoder.decoding

    def start(self) -> Self:
        """Begin the first episodes. The network must be on its device by now."""
        self.clone = copy_of(self.network) if self.pretrained else None
        self.auxiliary_losses = [
            CloneKL(self.clone, self.decoder, self.settings),
            Rehearsal(self.clone, self.decoder, self.demonstrations, self.settings.rehearsal_coef, self.seed),
            Hindsight(self.env, self.decoder, self.settings.hindsight, self.rng),
            *self.user_losses,
        ]
        set_progress(self.env, 0.0)
        self.collector = collector_type(self.env, self.settings)(
            self.env, self.decoder, self.settings, self.seed, self.expert, self.ranks, self.pool_players
        )
        return self

    @property
    def updates(self) -> int:
        """Updates so far. A rollout that outlasted `num_steps` counts for as many as it covered."""
        return self.steps // self.settings.steps_per_update

    @property
    def progress(self) -> float:
        """The share of training that is done, from 0 to 1."""
        return min(self.updates / self.settings.updates, 1.0)

    @property
    def warmup(self) -> int:
        """The number of updates that fit the critic alone."""
        return self.settings.warmup_updates if self.pretrained else 0

    def collect(self) -> Rollout:
        """Play `num_steps` steps in every environment with the current policy, and estimate their advantages."""
        set_progress(self.env, self.progress)
        self.decoder.decoding = self._decoding.at(self.progress)  # a curriculum may allow fewer picks at first
        with rollout_scope(self.env):
            return self.collector.collect(self.steps)

    def learn(self, rollout: Rollout, optimizer: torch.optim.Optimizer, step: OptimizerStep) -> dict[str, float]:
        """Run the epochs of minibatch steps on one rollout. Returns the update's metrics."""
        self._set_learning_rates(optimizer)
        rollout = self._normalise(rollout)
        with torch.no_grad():
            for auxiliary in self.auxiliary_losses:
                auxiliary.prepare(rollout, self.progress)

        metrics = self._run_epochs(rollout, step)
        if not math.isfinite(metrics.pop("loss")):
            raise divergence_error(self.env.spec.name, self.steps, metrics, rollout.stats.largest_reward)

        samples = rollout.samples
        if not self.pretrained:  # a clone keeps the input statistics that it was fitted with
            self.network.update_obs_stats(samples.actions.inputs)
            self.ranks.follow_first(self.network)
        self.decoder.decoding = self._decoding
        self.steps = rollout.steps.stop
        if (env := optional(self.env, TrainingMetrics)) is not None:
            metrics |= {f"env_{name}": value for name, value in env.training_metrics().items()}
        metrics |= rollout.stats.metrics()
        return metrics | {"explained_variance": explained_variance(samples.values, samples.returns).item()}

    def loss(self, batch: Samples, rnn_state: RNNState | None) -> dict[str, Tensor]:
        """The `loss` of one minibatch, and its diagnostics. All are scalars."""
        settings = self.settings
        encoded = self.network(batch.actions.inputs, rnn_state)
        scores = self.decoder.evaluate_actions(batch.actions, encoded)  # under the masks that they were sampled with

        log_ratio = scores.log_prob - batch.log_prob
        ratio = log_ratio.exp()
        policy_loss = clipped_surrogate_loss(ratio, batch.advantages, settings.clip_coef)
        value_loss, scaled_value_loss = self._value_loss(batch, encoded.context)
        entropy, entropy_bonus = self._entropy(scores)
        loss = policy_loss + settings.vf_coef * scaled_value_loss - settings.ent_coef * entropy_bonus

        auxiliary = {}
        for name, term in loss_terms(self.auxiliary_losses, batch, replace(scores, features=encoded.context)):
            loss = loss + term.loss
            auxiliary[name] = term.logged

        with torch.no_grad():
            approx_kl = (ratio - 1 - log_ratio).mean()
            clip_fraction = ((ratio - 1).abs() > settings.clip_coef).float().mean()
        return {
            "loss": loss,
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "entropy": entropy,
            "approx_kl": approx_kl,
            "clip_fraction": clip_fraction,
            **auxiliary,
        }

    def _warmup_loss(self, batch: Samples, rnn_state: RNNState | None) -> dict[str, Tensor]:
        """Fits the critic alone: no gradient reaches the actor, nor an encoder that the two share."""
        with torch.no_grad():
            encoded = self.network(batch.actions.inputs, rnn_state)
            entropy, _ = self._entropy(self.decoder.evaluate_actions(batch.actions, encoded))
        value_loss, scaled_value_loss = self._value_loss(batch, encoded.context)
        return {"loss": self.settings.vf_coef * scaled_value_loss, "value_loss": value_loss, "entropy": entropy}

    def _run_epochs(self, rollout: Rollout, step: OptimizerStep) -> dict[str, float]:
        """Returns each diagnostic's mean in the last epoch that had it. Stops once the policy has moved `target_kl`."""
        settings = self.settings
        warming_up = self.updates < self.warmup
        metrics = dict.fromkeys(("policy_loss", "approx_kl", "clip_fraction", CloneKL.name), 0.0)
        losses_of_epoch = self._epoch_losses(rollout, self._warmup_loss if warming_up else self.loss)
        for _ in range(settings.update_epochs):
            epoch = []
            for losses in losses_of_epoch():
                epoch.append({name: value.detach() for name, value in losses.items()})
                if settings.target_kl and not warming_up and self.ranks.mean(losses["approx_kl"]) > settings.target_kl:
                    return metrics | _means(epoch)
                step(losses["loss"])
            metrics |= _means(epoch)
        return metrics

    def _epoch_losses(self, rollout: Rollout, loss: Loss) -> Callable[[], Iterator[dict[str, Tensor]]]:
        """A function that shuffles the rollout, and yields `loss` of one minibatch at a time."""
        relabels = optional(self.env, Relabelling) is not None
        is_plain_ppo = not (self.pretrained or self.user_losses or relabels)
        if is_plain_ppo and small_update.serves(self.network, rollout.samples):
            update = small_update.SmallUpdate(self.decoder, rollout.samples, self.settings)
            return lambda: (update.loss(index) for index, _ in rollout.batches.draw(self.rng))
        return lambda: starmap(loss, rollout.minibatches(self.rng))

    def _value_loss(self, batch: Samples, context: Tensor) -> tuple[Tensor, Tensor]:
        """Half the squared error: in the reward's own units, and divided by the returns' running variance.

        It trains the actor's encoder too only with `policy.critic=shared`.
        """
        critic = self.network.critic
        loss = 0.5 * mse_loss(critic(batch.actions.inputs, context), batch.returns)
        return loss, loss / critic.head.returns.std.square()

    def _entropy(self, scores: Scores) -> tuple[Tensor, Tensor]:
        """The mean entropy, and the same with `multi_action.entropy_weights` on its three parts."""
        entropy = scores.entropies.sum() / len(scores.log_prob)
        weights = self.decoder.decoding.settings.entropy_weights
        if weights.stop == weights.point == weights.type == 1:
            return entropy, entropy
        of_stop, of_point, of_type = scores.entropies.mean(0)
        return entropy, weights.stop * of_stop + weights.point * of_point + weights.type * of_type

    @torch.no_grad()
    def _normalise(self, rollout: Rollout) -> Rollout:
        """Update the critic's running statistics, and standardise the advantages over the whole rollout."""
        samples = rollout.samples
        critic = self.network.critic
        critic.update_obs_stats(samples.actions.inputs)
        if self.settings.normalise_returns:
            critic.head.rescale(self.ranks.concat(samples.returns))  # as in PopArt, its values stay as they are
        self.ranks.follow_first(critic)
        advantages = samples.advantages if rollout.imitates else standardise(samples.advantages)
        return replace(rollout, samples=replace(samples, advantages=advantages * samples.weight, weight=None))

    def _set_learning_rates(self, optimizer: torch.optim.Optimizer) -> None:
        """Anneal linearly. The first parameter group is the actor's, which starts gently from a clone."""
        settings = self.settings
        for group in optimizer.param_groups:
            group["lr"] = group["initial_lr"] * (1 - self.progress * settings.anneal_lr)
        if self.pretrained:
            # Adam's first steps move every weight by the full rate, which would throw a confident clone far.
            ramp = max(self.updates - self.warmup + 1, 0) / (settings.clone_lr_ramp + 1)
            optimizer.param_groups[0]["lr"] *= settings.clone_lr_scale * min(ramp, 1.0)


def _means(rows: list[dict[str, Tensor]]) -> dict[str, float]:
    """The mean of each name over the rows that have it, fetched from the device at once."""
    names = dict.fromkeys(name for row in rows for name in row)
    means = [torch.stack([row[name] for row in rows if name in row]).float().mean() for name in names]
    return dict(zip(names, torch.stack(means).tolist(), strict=True))
