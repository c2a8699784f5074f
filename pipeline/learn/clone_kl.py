"""The KL penalty that holds a fine-tuned policy near its clone."""

import torch

from pipeline.learn.auxiliary import LossTerm
from pipeline.learn.rollout import Rollout, Samples
from pipeline.learn.settings import PPOSettings
from pipeline.policy.decisions import Distributions, Scores
from pipeline.policy.decoder import Decoder
from pipeline.policy.network import Network


class CloneKL:
    """An auxiliary loss: KL(clone || policy) on the rollout's states. Without a clone it adds nothing.

    Its coefficient falls linearly from `anchor_coef` to 0, over the share `anchor_until` of the updates after warm-up.
    """

    name = "anchor_kl"

    def __init__(self, clone: Network | None, decoder: Decoder, settings: PPOSettings) -> None:
        self.clone = clone
        self.decoder = decoder
        self.settings = settings
        self.coef = 0.0
        self._targets: Distributions | None = None

    def prepare(self, rollout: Rollout, progress: float) -> None:
        """Compute the clone's distributions once, for all of the update's epochs."""
        self.coef = self._coef_at(rollout.steps.start // self.settings.steps_per_update)
        self._targets = None
        if self.clone is None or not self.coef:
            return
        clone = Decoder(self.clone, self.decoder.decoding)
        order = []
        parts = []
        for batch, rnn_state in rollout.minibatches():
            encoded = self.clone(batch.actions.inputs, rnn_state)
            order.append(batch.index)
            parts.append(clone.evaluate_actions(batch.actions, encoded).distributions)
        self._targets = Distributions.concat(parts).take(torch.cat(order).argsort())

    def __call__(self, minibatch: Samples, scores: Scores) -> LossTerm | None:
        if self._targets is None:
            return None
        kl = self._targets.take(minibatch.index).divergence(scores.distributions).mean()
        return LossTerm(self.coef * kl, logged=kl)

    def _coef_at(self, update: int) -> float:
        settings = self.settings
        if update < settings.warmup_updates:
            return 0.0
        done = (update - settings.warmup_updates) / (settings.updates - settings.warmup_updates)
        return settings.anchor_coef * max(0.0, 1 - done / settings.anchor_until)
