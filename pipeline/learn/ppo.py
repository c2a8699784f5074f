"""PPO, one update at a time. It knows nothing of Lightning, which only drives it."""

import copy
import json
import math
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
from pipeline.learn.losses import Losses, explained_variance, ppo_losses, warmup_losses
from pipeline.learn.ranks import ALONE, Ranks
from pipeline.learn.rollout import Collector, Rollout, Samples, Tally
from pipeline.learn.settings import PPOSettings
from pipeline.policy.actor import Actor
from pipeline.policy.decisions import Distributions
from pipeline.policy.decoder import Decoder
from pipeline.policy.layers import full_precision

_LOSS_NAMES = [entry.name for entry in fields(Losses)]


class PPO:
    """With `pretrained` weights the critic warms up first, and a fading KL term holds the policy near them.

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
        self.clone = copy.deepcopy(self.network) if pretrained else None
        self.rngs = {use: stream(seed, use) for use in (Stream.EPISODES, Stream.OPPONENTS, Stream.MINIBATCHES)}
        self.generator = torch.Generator(self.network.device)
        self.generator.manual_seed(int(stream(seed, Stream.SAMPLING).integers(2**62)))
        self.league = League(env, decoder, settings.opponents, expert, self.rngs[Stream.OPPONENTS], self.generator)
        self.actor = Actor(decoder, env.size, len(env.spec.seats), env.spec.name)
        self.hindsight = Hindsight(decoder, settings.hindsight, self.rngs[Stream.MINIBATCHES])
        env.set_progress(0.0)
        self.collector = Collector(env, self.actor, self.league, settings, self.rngs[Stream.EPISODES], self.generator)

    @property
    def steps(self) -> int:
        """Environment steps so far."""
        return self.updates * self.settings.steps_per_update

    @property
    def progress(self) -> float:
        return self.updates / self.settings.updates

    @property
    def warmup(self) -> int:
        """The number of updates that fit the critic alone."""
        total = self.settings.updates
        return 0 if self.clone is None else min(math.ceil(self.settings.critic_warmup * total), total - 1)

    def collect(self) -> Rollout:
        self.env.set_progress(self.progress)
        self.league.rotate(self.updates)
        self.decoder.decoding = self.decoding.at(self.progress)
        return self.collector.collect()

    def learn(
        self, rollout: Rollout, optimizer: torch.optim.Optimizer, descend: Callable[[Tensor], None]
    ) -> dict[str, float]:
        """One update. `descend` takes one optimiser step on a loss."""
        actor, critic = optimizer.param_groups
        share = 1 - self.progress * self.settings.anneal_lr
        actor["lr"] = actor["initial_lr"] * share * self._actor_lr_scale
        critic["lr"] = critic["initial_lr"] * share
        samples, batches = self._prepare(rollout)
        self.hindsight.remember(self.env.hindsight(), self.steps, self.steps + self.settings.steps_per_update)
        metrics = self._optimise(samples, batches, descend) | self.hindsight.figures()
        metrics |= {f"env_{name}": value for name, value in self.env.training_figures().items()}
        if self.clone is None:
            self.network.calibrate(samples.choices.scene)
            self.ranks.follow_first(self.network)
        self.decoder.decoding = self.decoding
        self.updates += 1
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
            self.network.critic.head.rescale(samples.returns)
        self.ranks.follow_first(self.network.critic)
        spread, mean = torch.std_mean(samples.advantages, correction=0)
        samples = replace(samples, advantages=(samples.advantages - mean) / (spread + 1e-8))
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
                    return self._means(seen)
                # Autocast would reduce the gradients of float32 layers too.
                with full_precision(losses.total), denormals_flushed():
                    descend(losses.total)
        return self._means(seen)

    def _means(self, seen: list[Tensor]) -> dict[str, float]:
        means = dict(zip(_LOSS_NAMES, torch.stack(seen).mean(0).tolist(), strict=True))
        if not math.isfinite(means.pop("total")):
            raise InputError(
                f"{self.env.spec.name}: the loss is no longer finite at step {self.steps:,} ({means}). "
                "Lower ppo.lr, or scale very large observations"
            )
        return means

    def state_dict(self) -> dict[str, Any]:
        """All but the network and optimiser, as data that loads with `weights_only=True`."""
        return {
            "updates": self.updates,
            "rngs": json.dumps([rng.bit_generator.state for rng in self.rngs.values()]),
            "generator": self.generator.get_state(),
            "clone": None if self.clone is None else self.clone.state_dict(),
            "league": self.league.state_dict(),
            "memory": self.actor.state,
            "episodes": _save_episodes(self.env),
            "environment": json.dumps(self.env.training_state()),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Without saved episodes, training carries on from fresh ones."""
        self.updates = state["updates"]
        for rng, saved in zip(self.rngs.values(), json.loads(state["rngs"]), strict=True):
            rng.bit_generator.state = saved
        self.generator.set_state(state["generator"].cpu())
        self.clone = None if state["clone"] is None else copy.deepcopy(self.network)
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


def _save_episodes(env: BatchEnv) -> dict[str, Tensor] | None:
    """Every row's snapshot, stacked, where snapshots are dicts of plain arrays."""
    try:
        rows = [env.snapshot(row) for row in range(env.size)]
        return {name: torch.from_numpy(np.stack([row[name] for row in rows])) for name in dict.keys(rows[0])}
    except (Unsupported, TypeError, ValueError):
        return None


def _summary(tally: Tally) -> dict[str, float]:
    summary = {"picks_per_step": tally.picks / tally.decisions, "illegal_actions": float(tally.rejected)}
    if tally.scores:
        summary["episode_score"] = float(np.concatenate(tally.scores).mean())
    return summary
