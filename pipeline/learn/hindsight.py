"""Imitation of failed episodes, as demonstrations of the goals that they did reach.

Relabelled steps live in this buffer alone. They have no advantage and no old probability, so they cannot enter a ratio.
"""

import numpy as np
import torch
from torch import Tensor

from pipeline.actions.observations import Turn
from pipeline.learn.settings import HindsightSettings
from pipeline.policy.decisions import Choices
from pipeline.policy.decoder import Decoder
from pipeline.policy.network import Memory


class Hindsight:
    def __init__(self, decoder: Decoder, settings: HindsightSettings, rng: np.random.Generator) -> None:
        self.decoder, self.settings, self.rng = decoder, settings, rng
        self.buffer: Choices | None = None
        self._due = 0
        self._losses: list[Tensor] = []

    def remember(self, relabelled: tuple[Turn, np.ndarray] | None, start: int, end: int) -> None:
        """Before the update that learns from the environment steps `start` to `end`."""
        self._due, self._losses = end // self.settings.every - start // self.settings.every, []
        if relabelled is None or not self.settings.enabled:
            return
        device = self.decoder.network.device
        turn = relabelled[0].map(lambda array: torch.as_tensor(array, device=device))
        fresh = self.decoder.follow(turn.observation, turn.offer, torch.as_tensor(relabelled[1], device=device)).choices
        joined = fresh if self.buffer is None else Choices.concat([self.buffer, fresh])
        self.buffer = joined.take(slice(-self.settings.capacity, None))

    def added_to(self, loss: Tensor) -> Tensor:
        """While minibatches are due, each optimiser step of the update carries one."""
        if self.buffer is None or len(self._losses) >= self._due:
            return loss
        network, settings = self.decoder.network, self.settings
        rows = self.rng.integers(len(self.buffer.first), size=settings.batch_size)
        batch = self.buffer.take(torch.as_tensor(rows, device=network.device))
        blank = Memory(torch.zeros(len(rows), network.settings.hidden, device=network.device))
        scores = self.decoder.score(batch, network(batch.scene, blank))
        imitation = -scores.log_prob.mean()
        self._losses.append(imitation.detach())
        return loss + settings.coef * (imitation - settings.ent_coef * scores.entropies.sum(1).mean())

    def figures(self) -> dict[str, float]:
        return {"hindsight_loss": torch.stack(self._losses).mean().item()} if self._losses else {}
