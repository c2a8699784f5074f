"""Behaviour cloning: masked cross-entropy over an expert's picks, STOP included."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule
from torch import Tensor

from pipeline.evaluation.seeds import Stream, stream
from pipeline.learn.batches import Batches, Sequences
from pipeline.learn.lessons import Lessons
from pipeline.learn.runtime import Report, compile_layers, lightning_trainer
from pipeline.learn.settings import CloningSettings, TrainerSettings
from pipeline.policy.decoder import Decoder
from pipeline.policy.network import Memory
from pipeline.settings import require

LONGEST_SEQUENCE = 512
MAX_GRAD_NORM = 1.0


@dataclass(frozen=True)
class Loader:
    """Minibatches of some of the lessons. They stay on the host, and Lightning moves each to the device."""

    lessons: Lessons
    rows: Tensor
    batches: Batches
    rng: np.random.Generator | None

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[tuple[Any, Memory | None]]:
        for index, memory in self.batches.draw(self.rng):
            yield self.lessons.choices.take(self.rows[index]), memory


class CloningModule(LightningModule):
    """Stops early on the held-out loss, and keeps the weights of its best epoch."""

    def __init__(self, decoder: Decoder, settings: CloningSettings, report: Report) -> None:
        super().__init__()
        self.decoder, self.network, self.settings, self._report = decoder, decoder.network, settings, report
        self.history: list[dict[str, float]] = []
        self.best_weights: dict[str, Tensor] = {}
        self.best_epoch = self.steps = 0
        self._totals: dict[str, list[Tensor]] = {"train": [], "held_out": []}

    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.Adam(self.network.parameters(), self.settings.lr, foreach=True)
        total = int(self.trainer.estimated_stepping_batches)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / 20, 1) * (1 - step / total)
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        choices, memory = batch
        if memory is not None:
            memory = Memory(memory.state.to(device), memory.steps.to(device))
        return choices.map(lambda tensor: tensor.to(device)), memory

    def training_step(self, batch: Any) -> Tensor:
        self.steps += len(batch[0].first)
        return self._loss(batch, "train")

    def validation_step(self, batch: Any) -> None:
        self._loss(batch, "held_out")

    def on_validation_epoch_end(self) -> None:
        metrics: dict[str, float] = {}
        for split, totals in self._totals.items():
            count, loss, matched = torch.stack(totals).sum(0).tolist()
            metrics |= {f"{split}_loss": loss / count, f"{split}_agreement": matched / count}
            totals.clear()
        if not self.history or metrics["held_out_loss"] < self.history[self.best_epoch]["held_out_loss"]:
            self.best_epoch, self.best_weights = len(self.history), copy.deepcopy(self.network.state_dict())
        self.history.append({"step": self.steps} | metrics)
        self.trainer.should_stop = len(self.history) - self.best_epoch > self.settings.patience
        self._report(self.steps, len(self.history) / self.settings.epochs, metrics)

    def _loss(self, batch: Any, split: str) -> Tensor:
        """Agreement is the share of decisions in which each of the expert's choices is the likeliest."""
        choices, memory = batch
        scores = self.decoder.score(choices, self.network(choices.scene, memory))
        with torch.no_grad():
            best = sum(log_probs.amax(2).sum(1) for _, log_probs in scores.distributions.arrays())
            matched = scores.log_prob >= best - 1e-5
            totals = torch.stack([torch.ones_like(scores.log_prob), -scores.log_prob, matched.float()])
            self._totals[split].append(totals.sum(1))
        return -scores.log_prob.mean()


def fit_clone(module: CloningModule, lessons: Lessons, settings: TrainerSettings, seed: int) -> None:
    """Leaves the best epoch's weights in the network."""
    network, rng = module.network, stream(seed, Stream.CLONING)
    held_out = split_by_episode(lessons.episode, module.settings.held_out, rng)

    def loader(chosen: np.ndarray, rng: np.random.Generator | None) -> Loader:
        rows, runs = np.flatnonzero(chosen), None
        if network.recurrence is not None:
            blank = torch.zeros(network.settings.hidden).expand(len(rows), -1)
            runs = Sequences(lessons.stream[rows], blank, LONGEST_SEQUENCE)
        batches = Batches(len(rows), module.settings.batch_size, torch.device("cpu"), runs)
        return Loader(lessons, torch.from_numpy(rows), batches, rng)

    training = loader(~held_out, rng)
    for choices, _ in loader(~held_out, None):
        network.calibrate(choices.scene)
    if settings.compile:
        compile_layers(network)
    with lightning_trainer(settings, max_epochs=module.settings.epochs, gradient_clip_val=MAX_GRAD_NORM) as trainer:
        trainer.fit(module, training, loader(held_out, None))
    network.load_state_dict(module.best_weights)


def split_by_episode(episode: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """bool [N]: the steps of the held-out episodes. Steps of one episode are too alike to be split."""
    episodes = np.unique(episode)
    require(len(episodes) >= 2, f"cloning needs 2 episodes or more, to hold one out; got {len(episodes)}")
    count = min(max(1, round(share * len(episodes))), len(episodes) - 1)
    return np.isin(episode, rng.permutation(episodes)[:count])
