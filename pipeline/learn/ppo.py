"""PPO, one update at a time. It knows nothing of Lightning, which only drives it."""

import json
import math
import warnings
import zlib
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pipeline.envs.contract import BatchEnv, Unsupported
from pipeline.errors import InputError
from pipeline.evaluation.seeds import Stream, stream
from pipeline.learn.batches import Batches, Sequences
from pipeline.learn.descent import denormals_flushed
from pipeline.learn.hindsight import Hindsight
from pipeline.learn.league import League
from pipeline.learn.losses import Losses, ppo_losses, warmup_losses
from pipeline.learn.ranks import ALONE, Ranks
from pipeline.learn.reward_scale import explained_variance, standardise
from pipeline.learn.rollout import Collector
from pipeline.learn.samples import Rollout, Samples, Tally
from pipeline.learn.settings import PPOSettings
from pipeline.policy.actor import Actor
from pipeline.policy.decisions import Distributions
from pipeline.policy.decoder import Decoder
from pipeline.policy.layers import copy_of, full_precision

_LOSS_NAMES = [entry.name for entry in fields(Losses)]
HUGE_REWARD = 1e12
"""Sums of squared returns can overflow float32 from about here on."""


class PPO:
    """Masked PPO. One update is `collect()` followed by `learn()`.

    From `pretrained` weights it warms up the critic, then adds a decaying KL penalty toward them.
    Among several `ranks`, `env` is this one's share of the environments, and each minibatch is shared out too.
    """

    def __init__(
        self,
        env: BatchEnv,
        decoder: Decoder,
        settings: PPOSettings,
        seed: int,
        *,
        pretrained: bool = False,
        expert: str | None = None,
        ranks: Ranks = ALONE,
    ) -> None:
        self.ranks, seed = ranks, ranks.seed(seed)
        self.env, self.decoder, self.settings = env, decoder, settings
        self.network, self.decoding = decoder.network, decoder.decoding
        self.updates = 0
        self.clone = copy_of(self.network) if pretrained else None
        self.rngs = {use: stream(seed, use) for use in (Stream.EPISODES, Stream.OPPONENTS, Stream.MINIBATCHES)}
        self.generator = torch.Generator(self.network.device)
        self.generator.manual_seed(int(stream(seed, Stream.SAMPLING).integers(2**62)))
        self.league = League(env, decoder, settings.opponents, expert, self.rngs[Stream.OPPONENTS], self.generator)
        self.actor = Actor(decoder, env.size, len(env.spec.seats), env.spec.name)
        self.hindsight = Hindsight(decoder, settings.hindsight, self.rngs[Stream.MINIBATCHES])
        env.set_progress(0.0)
        episodes = self.rngs[Stream.EPISODES]
        self.collector = Collector(env, self.actor, self.league, settings, episodes, self.generator, ranks)

    @property
    def steps(self) -> int:
        """Environment steps so far."""
        return self.updates * self.settings.steps_per_update

    @property
    def progress(self) -> float:
        return min(self.updates / self.settings.updates, 1.0)

    @property
    def warmup(self) -> int:
        """The number of updates that fit the critic alone."""
        total = self.settings.updates
        return 0 if self.clone is None else min(math.ceil(self.settings.critic_warmup * total), total - 1)

    def collect(self, *, carry_over: bool = False) -> Rollout:
        """One rollout. `Collector.collect` explains `carry_over`."""
        self.env.set_progress(self.progress)
        self.league.rotate(self.updates)
        self.decoder.decoding = self.decoding.at(self.progress)
        return self.collector.collect(carry_over=carry_over)

    def learn(
        self, rollout: Rollout, optimizer: torch.optim.Optimizer, descend: Callable[[Tensor], None]
    ) -> dict[str, float]:
        """One update. `descend` takes one optimiser step on a loss."""
        actor, critic = optimizer.param_groups
        share = 1 - self.progress * self.settings.anneal_lr
        actor["lr"] = actor["initial_lr"] * share * self._actor_lr_scale
        critic["lr"] = critic["initial_lr"] * share
        samples, batches = self._prepare(rollout)
        played = rollout.spans * self.settings.steps_per_update
        self.hindsight.remember(self.env.hindsight(), self.steps, self.steps + played)
        metrics = self._optimise(samples, batches, descend) | self.hindsight.figures()
        if not math.isfinite(metrics.pop("total")):
            raise self._divergence(metrics, rollout.tally.largest_reward)
        metrics |= {f"env_{name}": value for name, value in self.env.training_figures().items()}
        if self.clone is None:
            self.network.calibrate(samples.choices.scene)
            self.ranks.follow_first(self.network)
        self.decoder.decoding = self.decoding
        self.updates += rollout.spans
        fit = explained_variance(samples.values, samples.returns).item()
        return metrics | _summary(rollout.tally) | {"explained_variance": fit}

    @property
    def _actor_lr_scale(self) -> float:
        """Adam's first steps move every weight by the full rate, which would throw a confident clone far."""
        if self.clone is None:
            return 1.0
        ramp = max(self.updates - self.warmup + 1, 0) / (self.settings.clone_lr_ramp + 1)
        return self.settings.clone_lr_scale * min(ramp, 1.0)

    @property
    def _anchor_coef(self) -> float:
        if self.clone is None or self.updates < self.warmup:
            return 0.0
        done = (self.updates - self.warmup) / (self.settings.updates - self.warmup)
        return self.settings.anchor_coef * max(0.0, 1 - done / self.settings.anchor_until)

    @torch.no_grad()
    def _prepare(self, rollout: Rollout) -> tuple[Samples, Batches]:
        samples, settings = rollout.samples, self.settings
        self.network.critic.calibrate(samples.choices.scene)
        if settings.normalise_returns:
            self.network.critic.head.rescale(self.ranks.concat(samples.returns))
        self.ranks.follow_first(self.network.critic)
        samples = replace(samples, advantages=standardise(samples.advantages) * samples.weight, weight=None)
        runs = None if samples.state is None else Sequences(rollout.stream, samples.state, settings.sequence_length)
        size = max(1, settings.minibatch_size // self.ranks.count)
        batches = Batches(len(rollout.stream), size, self.network.device, runs)
        batches.agree(self.ranks)
        if self.clone is not None and self._anchor_coef:
            clone, order, views = Decoder(self.clone, self.decoder.decoding), [], []
            for index, memory in batches.draw():
                choices = samples.choices.take(index)
                order.append(index)
                views.append(clone.score(choices, self.clone(choices.scene, memory)).distributions)
            samples = replace(samples, anchor=Distributions.concat(views).take(torch.cat(order).argsort()))
        return samples, batches

    def _optimise(self, samples: Samples, batches: Batches, descend: Callable[[Tensor], None]) -> dict[str, float]:
        """Returns the means over the last epoch. Stops before a step once the policy has moved by `target_kl`."""
        settings = self.settings
        for _ in range(settings.update_epochs):
            seen = []
            for index, memory in batches.draw(self.rngs[Stream.MINIBATCHES]):
                batch = samples.take(index)
                if self.updates < self.warmup:
                    losses = warmup_losses(self.decoder, batch, memory, settings)
                else:
                    losses = ppo_losses(self.decoder, batch, memory, settings, self._anchor_coef)
                    losses = replace(losses, total=self.hindsight.added_to(losses.total))
                seen.append(torch.stack(list(vars(losses).values())).detach())
                if settings.target_kl and self.ranks.mean(losses.approx_kl) > settings.target_kl:
                    return _means(seen)
                # Autocast would reduce the gradients of float32 layers too.
                with full_precision(losses.total), denormals_flushed():
                    descend(losses.total)
        return _means(seen)

    def _divergence(self, metrics: dict[str, float], largest_reward: float) -> InputError:
        what = f"{self.env.spec.name}: the loss is no longer finite at step {self.steps:,}"
        if largest_reward > HUGE_REWARD:
            return InputError(
                f"{what}, because rewards reach {largest_reward:.3g} and their squares overflow float32. "
                f"Scale the rewards to below {HUGE_REWARD:g}"
            )
        return InputError(f"{what} ({metrics}). Lower ppo.lr, or scale very large observations")

    def state_dict(self) -> dict[str, Any]:
        """All but the network and optimiser, as data that loads with `weights_only=True`."""
        return {
            "updates": self.updates,
            "rngs": json.dumps([rng.bit_generator.state for rng in self.rngs.values()]),
            "generator": self.generator.get_state(),
            "clone": None if self.clone is None else self.clone.state_dict(),
            "league": self.league.state_dict(),
            "memory": None if self.actor.state is None else self.actor.state.cpu(),
            "awaits_reward": self.collector.first_reward.awaited,
            "open_decisions": self.collector.carried.state_dict(),
            "episodes": _save_episodes(self.env),
            "environment": json.dumps(self.env.training_state()),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Without saved episodes, training carries on from fresh ones."""
        self.updates = state["updates"]
        for rng, saved in zip(self.rngs.values(), json.loads(state["rngs"]), strict=True):
            rng.bit_generator.state = saved
        self._load_generator(state["generator"].cpu())
        self.collector.first_reward.awaited = state.get("awaits_reward", False)
        self.clone = None if state["clone"] is None else copy_of(self.network)
        if self.clone is not None:
            self.clone.load_state_dict(state["clone"])
        self.league.load_state_dict(state["league"])
        if (adapted := json.loads(state["environment"])) is not None:
            self.env.load_training_state(adapted)
        if state["episodes"] is None:
            self.collector.restart(np.arange(self.env.size))
            return
        arrays = {name: values.cpu().numpy() for name, values in state["episodes"].items()}
        for row in range(self.env.size):
            self.env.restore(row, {name: values[row, ...] for name, values in arrays.items()})
        if self.actor.state is not None:
            self.actor.state.copy_(state["memory"])
        self.collector.carried.load_state_dict(state.get("open_decisions", {}))

    def _load_generator(self, saved: Tensor) -> None:
        """A CPU's generator and CUDA's are different algorithms, which the sizes of their states tell apart."""
        if saved.shape == self.generator.get_state().shape:
            self.generator.set_state(saved)
            return
        self.generator.manual_seed(zlib.crc32(saved.numpy().tobytes()))
        if not self.ranks.own:
            warnings.warn(
                f"the checkpoint was written on another kind of device. Training resumes on {self.network.device.type} "
                "with new random numbers for its sampling, so it is not bit-exact",
                stacklevel=1,
            )


def _means(seen: list[Tensor]) -> dict[str, float]:
    return dict(zip(_LOSS_NAMES, torch.stack(seen).mean(0).tolist(), strict=True))


def _save_episodes(env: BatchEnv) -> dict[str, Tensor] | None:
    """Every row's snapshot, stacked, where snapshots are dicts of plain arrays."""
    try:
        rows = [env.snapshot(row) for row in range(env.size)]
        return {name: torch.from_numpy(np.stack([row[name] for row in rows])) for name in dict.keys(rows[0])}
    except (Unsupported, TypeError, ValueError):
        return None


def _summary(tally: Tally) -> dict[str, float]:
    summary = {"picks_per_step": tally.picks / max(tally.decisions, 1), "illegal_actions": float(tally.rejected)}
    if tally.scores:
        summary["episode_score"] = float(np.concatenate(tally.scores).mean())
    return summary
