"""Hindsight imitation: failed episodes serve as demonstrations of the goals that they did reach."""

import numpy as np
import torch

from pipeline.envs.contract import BatchEnv
from pipeline.envs.protocols import Relabelling, optional
from pipeline.learn.auxiliary import LossTerm
from pipeline.learn.rollout import Rollout, Samples
from pipeline.learn.settings import HindsightSettings
from pipeline.policy.decisions import ActionBatch, Scores
from pipeline.policy.decoder import Decoder


class Hindsight:
    """An auxiliary loss: behaviour cloning on what a `Relabelling` environment gives. Otherwise it adds nothing.

    Relabelled steps live in this buffer alone. They have no advantage and no old probability, so they enter no ratio.
    """

    name = "hindsight_loss"

    def __init__(self, env: BatchEnv, decoder: Decoder, settings: HindsightSettings, rng: np.random.Generator) -> None:
        self.env = env
        self.decoder = decoder
        self.settings = settings
        self.rng = rng
        self.buffer: ActionBatch | None = None
        self._batches_due = 0

    def prepare(self, rollout: Rollout, progress: float) -> None:
        """Take in the episodes that failed during the rollout."""
        settings = self.settings
        self._batches_due = rollout.steps.stop // settings.every - rollout.steps.start // settings.every
        env = optional(self.env, Relabelling)
        relabelled = None if env is None else env.hindsight()
        if relabelled is None or not settings.enabled:
            return
        device = self.decoder.network.device
        timestep = relabelled[0].map(lambda array: torch.as_tensor(array, device=device))
        picks = torch.as_tensor(relabelled[1], device=device)
        fresh = self.decoder.follow(timestep.observation, timestep.action_mask, picks).actions
        joined = fresh if self.buffer is None else ActionBatch.concat([self.buffer, fresh])
        self.buffer = joined.take(slice(-settings.capacity, None))

    def __call__(self, minibatch: Samples, scores: Scores) -> LossTerm | None:
        """Each optimiser step carries one batch of relabelled steps, while some are due."""
        if self.buffer is None or not self._batches_due:
            return None
        self._batches_due -= 1
        settings = self.settings
        rows = self.rng.integers(len(self.buffer.first), size=settings.batch_size)
        batch = self.buffer.take(torch.as_tensor(rows, device=self.decoder.network.device))
        imitated = self.decoder.evaluate_without_memory(batch)
        imitation = -imitated.log_prob.mean()
        entropy = imitated.entropies.sum(1).mean()
        return LossTerm(settings.coef * (imitation - settings.ent_coef * entropy), logged=imitation)
