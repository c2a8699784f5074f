"""PPO under Lightning. One batch of the Trainer is one update."""

import copy
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import LightningModule
from torch import Tensor

from pipeline.files import replacing
from pipeline.learn.ppo import PPO, clip_gradients, make_optimizer
from pipeline.learn.runtime import Report, compile_layers, lightning_trainer
from pipeline.learn.settings import PPOSettings, TrainerSettings
from pipeline.policy.network import Network


@dataclass
class Training:
    """The curves, and the best weights on validation seeds. Steps are environment steps."""

    history: list[dict[str, float]] = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    best_score: float = -float("inf")
    best_step: int = 0


@dataclass(frozen=True)
class Checkpoints:
    """`path` is rewritten at each validation, with `header` inside. `resume` is one to carry on from."""

    path: Path
    header: dict[str, Any]
    resume: Path | None = None


class PPOModule(LightningModule):
    """`start` builds the learner once the network is on its device; `validate` scores the network as it is."""

    def __init__(
        self,
        network: Network,
        settings: PPOSettings,
        start: Callable[[], PPO],
        validate: Callable[[], float],
        report: Report,
        checkpoints: Checkpoints | None = None,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.network, self.settings, self.checkpoints = network, settings, checkpoints
        self._start, self._validate, self._report = start, validate, report
        self.record = Training()
        self._saved: dict[str, Any] | None = None

    def configure_optimizers(self) -> torch.optim.Optimizer:
        # A fused optimiser would leave float16 gradients scaled at the moment of clipping.
        return make_optimizer(self.network, self.settings, fused=self.trainer.precision != "16-mixed")

    def on_train_start(self) -> None:
        self.ppo = self._start()
        if self._saved is not None:
            self.ppo.load_state_dict(self._saved)
        else:
            self._log({"validation_score": self._keep_best()})

    def training_step(self, _: Any) -> None:
        if self.ppo.updates < self.settings.updates:
            began = time.perf_counter()
            metrics = self.ppo.learn(self.ppo.collect(), self.trainer.optimizers[0], self._descend)
            self._metrics = metrics | {
                "steps_per_second": self.settings.steps_per_update / (time.perf_counter() - began)
            }

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        clip_gradients(optimizer, self.settings)

    def on_train_batch_end(self, *_: Any) -> None:
        done, total, count = self.ppo.updates, self.settings.updates, self.settings.validations
        self.trainer.should_stop = done >= total
        if self.record.history[-1]["step"] == self.ppo.steps:
            return  # resumed from the end of a run
        due = done * count // total > (done - 1) * count // total
        self._log(self._metrics | ({"validation_score": self._keep_best()} if due else {}))
        if due and self.checkpoints is not None:
            with replacing(self.checkpoints.path) as draft:
                self.trainer.save_checkpoint(draft, weights_only=False)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        assert self.checkpoints is not None
        checkpoint |= {
            "header": self.checkpoints.header,
            "ppo": self.ppo.state_dict(),
            "training": asdict(self.record),
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._saved, self.record = checkpoint["ppo"], Training(**checkpoint["training"])

    def _descend(self, loss: Tensor) -> None:
        optimizer: Any = self.optimizers()
        optimizer.zero_grad()
        self.manual_backward(loss)
        optimizer.step()

    def _keep_best(self) -> float:
        score, record = self._validate(), self.record
        unchanged = 0 < self.ppo.updates <= self.ppo.warmup
        if score >= record.best_score and not unchanged:
            record.best_weights = copy.deepcopy(self.network.state_dict())
            record.best_score, record.best_step = score, self.ppo.steps
        return score

    def _log(self, metrics: dict[str, float]) -> None:
        self.record.history.append({"step": self.ppo.steps} | metrics)
        self._report(self.ppo.steps, self.ppo.progress, metrics)


def fit_ppo(module: PPOModule, settings: TrainerSettings) -> Training:
    """Leaves the last weights in the network."""
    if settings.compile:
        compile_layers(module.network)
    resume = module.checkpoints.resume if module.checkpoints else None
    with lightning_trainer(settings, max_epochs=-1) as trainer:
        trainer.fit(module, range(module.settings.updates + 1), ckpt_path=resume, weights_only=True)
    return module.record
