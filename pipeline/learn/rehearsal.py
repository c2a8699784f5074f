"""Rehearsal: the KL penalty toward the clone, on the demonstrations' states and not on the rollout's."""

import numpy as np
import torch

from pipeline.evaluation.seeds import Stream
from pipeline.learn.auxiliary import LossTerm
from pipeline.learn.demo_dataset import DemoDataset
from pipeline.learn.rollout import Rollout, Samples
from pipeline.policy.decisions import Scores
from pipeline.policy.decoder import Decoder
from pipeline.policy.network import Network

BATCH_SIZE = 128


class Rehearsal:
    """An auxiliary loss: KL(clone || policy) on demonstration states, against forgetting those that PPO seldom visits.

    Without a clone or without demonstrations it adds nothing. A recurrent network sees each state without its past.
    """

    name = "rehearsal_kl"

    def __init__(
        self, clone: Network | None, decoder: Decoder, demonstrations: DemoDataset | None, coef: float, seed: int
    ) -> None:
        self.clone = None if clone is None else Decoder(clone, decoder.decoding)
        self.decoder = decoder
        self.demonstrations = demonstrations
        self.coef = coef
        self.seed = seed

    def prepare(self, rollout: Rollout, progress: float) -> None:
        """The draws depend on the step alone, so a checkpoint needs nothing of this loss."""
        self._rng = np.random.default_rng([self.seed, Stream.REHEARSAL, rollout.steps.start])

    def __call__(self, minibatch: Samples, scores: Scores) -> LossTerm | None:
        if self.clone is None or self.demonstrations is None:
            return None
        rows = self._rng.integers(len(self.demonstrations.episode), size=BATCH_SIZE)
        batch = self.demonstrations.actions.take(rows).map(lambda tensor: tensor.to(self.decoder.network.device))
        with torch.no_grad():
            target = self.clone.evaluate_without_memory(batch).distributions
        current = self.decoder.evaluate_without_memory(batch).distributions
        kl = target.divergence(current).mean()
        return LossTerm(self.coef * kl, logged=kl)
