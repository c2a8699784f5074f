"""Behaviour cloning: masked cross-entropy over an expert's picks, STOP included."""

import copy
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from lightning.pytorch import LightningModule
from torch import Tensor

from pipeline.data.checkpoints import read_checkpoint, write_checkpoint
from pipeline.evaluation.seeds import Stream, stream
from pipeline.learn.batches import Batches, Sequences
from pipeline.learn.demo_dataset import DemoDataset
from pipeline.learn.runtime import Checkpoints, Report, lightning_trainer
from pipeline.learn.settings import CloningSettings, TrainerSettings
from pipeline.policy.decoder import Decoder
from pipeline.policy.network import RNNState

LONGEST_SEQUENCE = 512
MAX_GRAD_NORM = 1.0
WARMUP_STEPS = 20
"""The learning rate rises over this many optimiser steps, while it also falls linearly to 0."""
MOSTLY_REPEATS = 0.5
"""Demonstrations are mostly repeats if no more than this share of them is distinct."""
_KEPT = ("history", "best_weights", "best_epoch", "steps")


@dataclass(frozen=True)
class DemoLoader:
    """Minibatches of some of the demonstrations. They are read from disk, and Lightning moves each to the device."""

    dataset: DemoDataset
    rows: np.ndarray
    batches: Batches
    rng: np.random.Generator | None

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[tuple[Any, RNNState | None]]:
        for index, rnn_state in self.batches.draw(self.rng):
            yield self.dataset.actions.take(self.rows[index.numpy()]), rnn_state


class CloningModule(LightningModule):
    """Behaviour cloning as a Lightning module. Each epoch ends in a checkpoint.

    It stops early on the held-out loss, and keeps the weights of its best epoch.
    With nothing held out, the training loss takes the held-out loss's place.
    """

    rng: np.random.Generator
    batches_per_epoch: int

    def __init__(
        self, decoder: Decoder, settings: CloningSettings, report: Report, checkpoints: Checkpoints | None = None
    ) -> None:
        super().__init__()
        self.decoder = decoder
        self.network = decoder.network
        self.settings = settings
        self._report = report
        self.checkpoints = checkpoints
        self.history: list[dict[str, float]] = []
        self.best_weights: dict[str, Tensor] = {}
        self.best_epoch = 0
        self.steps = 0
        self._totals: dict[str, Tensor] = {}
        self._saved: dict[str, Any] | None = None

    @property
    def epochs_left(self) -> int:
        """How many more epochs may run: none, once `patience` of them have passed without a new best."""
        patient = len(self.history) - self.best_epoch <= self.settings.patience
        return self.settings.epochs - len(self.history) if patient else 0

    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.Adam(self.network.parameters(), self.settings.lr, foreach=True)
        total = self.settings.epochs * self.batches_per_epoch
        self._schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / WARMUP_STEPS, 1) * (1 - step / total)
        )
        if self._saved is not None:
            optimizer.load_state_dict(self._saved["optimizer"])
            self._schedule.load_state_dict(self._saved["schedule"])
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": self._schedule, "interval": "step"}}

    def on_train_epoch_end(self) -> None:
        self._close_epoch()  # Lightning has been through the held-out decisions by now
        if self.checkpoints is not None:
            content = {name: getattr(self, name) for name in _KEPT} | {
                "header": self.checkpoints.header,
                "network": self.network.state_dict(),
                "optimizer": self._schedule.optimizer.state_dict(),
                "schedule": self._schedule.state_dict(),
                "rng": json.dumps(self.rng.bit_generator.state),
            }
            write_checkpoint(self.checkpoints.path, content)

    def resume(self, content: dict[str, Any]) -> None:
        """Carry on from a checkpoint, and report the epochs that it holds."""
        self._saved = content
        for name in _KEPT:
            setattr(self, name, content[name])
        self.network.load_state_dict(content["network"])
        self.rng.bit_generator.state = json.loads(content["rng"])
        for done, row in enumerate(self.history, 1):
            self._report(int(row["step"]), done / self.settings.epochs, {key: row[key] for key in row if key != "step"})

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        actions, rnn_state = batch
        if rnn_state is not None:
            rnn_state = RNNState(rnn_state.state.to(device), rnn_state.steps.to(device))
        return actions.map(lambda tensor: tensor.to(device)), rnn_state

    def training_step(self, batch: Any) -> Tensor:
        self.steps += len(batch[0].first)
        return self._loss(batch, "train")

    def validation_step(self, batch: Any) -> None:
        self._loss(batch, "held_out")

    def _close_epoch(self) -> None:
        metrics: dict[str, float] = {}
        for split, totals in self._totals.items():
            count, loss, matched = totals.tolist()
            metrics |= {f"{split}_loss": loss / count, f"{split}_agreement": matched / count}
        self._totals.clear()
        loss_name = "held_out_loss" if "held_out_loss" in metrics else "train_loss"
        if not self.history or metrics[loss_name] < self.history[self.best_epoch][loss_name]:
            self.best_epoch = len(self.history)
            self.best_weights = copy.deepcopy(self.network.state_dict())
        self.history.append({"step": self.steps} | metrics)
        self.trainer.should_stop = not self.epochs_left
        self._report(self.steps, len(self.history) / self.settings.epochs, metrics)

    def _loss(self, batch: Any, split: str) -> Tensor:
        """The negative log-likelihood. Also counts agreement: decisions whose every choice is the likeliest."""
        actions, rnn_state = batch
        scores = self.decoder.evaluate_actions(actions, self.network(actions.inputs, rnn_state))
        with torch.no_grad():
            best = sum(log_probs.amax(2).sum(1) for _, log_probs in scores.distributions.arrays())
            matched = scores.log_prob >= best - 1e-5
            totals = torch.stack([torch.ones_like(scores.log_prob), -scores.log_prob, matched.float()])
            self._totals[split] = self._totals.get(split, 0) + totals.sum(1).double()
        return -scores.log_prob.mean()


def fit_clone(module: CloningModule, dataset: DemoDataset, settings: TrainerSettings, seed: int) -> None:
    """Clone the demonstrations, and leave the best epoch's weights in the network.

    Copies of one demonstration are held out together.
    Where most demonstrations are repeats, the held-out ones are states that the environment keeps coming
    back to. So once the fit has been measured on them, a second one learns from all.
    """
    rng = stream(seed, Stream.CLONING)
    held_out = split_by_episode(dataset.original, module.settings.held_out, rng)
    if settings.compile:
        module.network.compile_layers()
    _fit(module, dataset, held_out, settings, rng)
    if held_out.any() and dataset.distinct_episodes <= MOSTLY_REPEATS * dataset.episodes:
        unlogged = CloningModule(module.decoder, module.settings, lambda *_: None)
        _fit(unlogged, dataset, np.zeros_like(held_out), settings, stream(seed, Stream.CLONING), fit_stats=False)


def _fit(
    module: CloningModule,
    dataset: DemoDataset,
    held_out: np.ndarray,
    settings: TrainerSettings,
    rng: np.random.Generator,
    *,
    fit_stats: bool = True,
) -> None:
    network = module.network

    def loader(chosen: np.ndarray, rng: np.random.Generator | None) -> DemoLoader:
        rows = np.flatnonzero(chosen)
        sequences = None
        if network.recurrence is not None:
            blank = torch.zeros(network.settings.hidden).expand(len(rows), -1)
            sequences = Sequences(dataset.stream[rows], blank, LONGEST_SEQUENCE)
        batches = Batches(len(rows), module.settings.batch_size, torch.device("cpu"), sequences)
        return DemoLoader(dataset, rows, batches, rng)

    training = loader(~held_out, rng)
    module.rng = rng
    module.batches_per_epoch = len(training)
    if module.checkpoints and module.checkpoints.resume:
        module.resume(read_checkpoint(module.checkpoints.resume)[1])
    elif fit_stats:
        for actions, _ in loader(~held_out, None):
            network.update_obs_stats(actions.inputs)
    if module.epochs_left:
        with lightning_trainer(
            settings, network, max_epochs=module.epochs_left, gradient_clip_val=MAX_GRAD_NORM
        ) as trainer:
            trainer.fit(module, training, loader(held_out, None) if held_out.any() else None)
    network.load_state_dict(module.best_weights)


def split_by_episode(episode: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """bool [N]: the steps of the held-out episodes. Steps of one episode are too alike to be split.

    One episode is always left to learn from, so of a single one nothing is held out.
    """
    episodes = np.unique(episode)
    count = min(max(1, round(share * len(episodes))), len(episodes) - 1) if share else 0
    return np.isin(episode, rng.permutation(episodes)[:count])
