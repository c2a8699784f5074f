"""PPO under Lightning. One batch of the Trainer is one update."""

import copy
import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

import torch
from lightning.pytorch import LightningModule
from torch import Tensor

from pipeline.interrupts import Postponed
from pipeline.learn.descent import Descent, clip_gradients, make_optimizer
from pipeline.learn.ppo import PPO
from pipeline.learn.ranks import ALONE, Ranks
from pipeline.learn.runtime import CHECKPOINT_SECONDS, Checkpoints, Report, lightning_trainer
from pipeline.learn.settings import PPOSettings, TrainerSettings
from pipeline.policy.network import Network


@dataclass
class Training:
    """The curves, and the best weights on validation seeds. Steps are environment steps."""

    history: list[dict[str, float]] = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    best_score: float = -float("inf")
    best_step: int = 0


class PPOModule(LightningModule):
    """`start` builds the learner once the network is on its device; `validate` scores the network as it is.

    A checkpoint is written at each validation, every minute, and before a signal takes effect.
    Of several `ranks`, only the first validates and keeps the best weights.
    """

    signals: Postponed

    def __init__(
        self,
        network: Network,
        settings: PPOSettings,
        start: Callable[[], PPO],
        validate: Callable[[], float],
        report: Report,
        checkpoints: Checkpoints | None = None,
        ranks: Ranks = ALONE,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.network, self.settings, self.checkpoints, self.ranks = network, settings, checkpoints, ranks
        self._start, self._validate, self._report = start, validate, report
        self.record = Training()
        self._saved: dict[str, Any] | None = None

    def configure_optimizers(self) -> torch.optim.Optimizer:
        # A fused optimiser would leave float16 gradients scaled at the moment of clipping.
        return make_optimizer(self.network, self.settings, fused=self.trainer.precision != "16-mixed")

    def on_train_start(self) -> None:
        self.signals.hold()  # by now Lightning has put in its own handler, which would stop without saving
        self.ppo, self._written = self._start(), time.monotonic()
        self._descent = Descent(self.trainer.optimizers[0], self.settings)
        if self._saved is None:
            return self._log({"validation_score": self._keep_best()})
        self.ppo.load_state_dict(self._saved)
        for row in self.record.history:
            self._report(int(row["step"]), self.ppo.progress, {name: row[name] for name in row if name != "step"})

    def training_step(self, _: Any) -> None:
        self._updates_before = self.ppo.updates
        if self.ppo.updates < self.settings.updates:
            began = time.perf_counter()
            rollout = self.ppo.collect(carry_over=len(self.ppo.env.spec.seats) > 1)
            metrics = self.ppo.learn(rollout, self.trainer.optimizers[0], self._descend)
            metrics["steps_per_second"] = rollout.spans * self.settings.steps_per_update / (time.perf_counter() - began)
            self._metrics = self.ranks.pool(metrics, summed=("illegal_actions",))

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        clip_gradients(optimizer, self.settings)

    def on_train_batch_end(self, *_: Any) -> None:
        done, total, count = self.ppo.updates, self.settings.updates, self.settings.validations
        self.trainer.should_stop = done >= total
        if self.record.history[-1]["step"] == self.ppo.steps:
            return  # resumed from the end of a run
        due = done * count // total > self._updates_before * count // total
        self._log(self._metrics | ({"validation_score": self._keep_best()} if due else {}))
        signalled = bool(self.signals.pending)
        wanted = due or signalled or time.monotonic() - self._written > CHECKPOINT_SECONDS
        if any(self.ranks.gather(wanted)) and self.checkpoints is not None:
            self.trainer.save_checkpoint(self.checkpoints.path, weights_only=False)
            self._written = time.monotonic()
        if signalled:
            self.signals.release()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        assert self.checkpoints is not None
        state = self.ppo.state_dict()
        # The networks in it are the same on every rank.
        others = self.ranks.gather(state | {"clone": None, "league": state["league"] | {"pool": []}})[1:]
        checkpoint |= {
            "header": self.checkpoints.header,
            "ppo": state,
            "ranks": others,
            "training": asdict(self.record),
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        first = checkpoint["ppo"]
        self._saved, self.record = first, Training(**checkpoint["training"])
        if self.ranks.own:
            own = checkpoint["ranks"][self.ranks.own - 1]
            self._saved = own | {
                "clone": first["clone"],
                "league": own["league"] | {"pool": first["league"]["pool"]},
                "episodes": None if first["episodes"] is None else own["episodes"],  # a migration drops them
            }

    def _descend(self, loss: Tensor) -> None:
        """Lightning's hooks cost a tenth of a small step, and are needed only to share or to scale the gradients."""
        if self.ranks.count == 1 and self.trainer.precision != "16-mixed":
            return self._descent(loss)
        optimizer: Any = self.optimizers()
        optimizer.zero_grad()
        self.manual_backward(loss)
        optimizer.step()

    def _keep_best(self) -> float:
        if self.ranks.own:
            return math.nan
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
        module.network.compile_layers()
    resume = module.checkpoints.resume if module.checkpoints else None
    with (
        Postponed() as module.signals,
        lightning_trainer(settings, module.network, module.ranks, max_epochs=-1) as trainer,
    ):
        trainer.fit(module, range(module.settings.updates + 1), ckpt_path=resume, weights_only=True)
    return module.record
