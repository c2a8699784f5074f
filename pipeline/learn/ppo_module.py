"""PPO as a Lightning module. A batch is one update, and an epoch is the updates up to the next validation."""

import copy
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Any, Protocol

from lightning.pytorch import LightningModule
from torch import Tensor, nn

from pipeline.interrupts import Postponed
from pipeline.learn.optimizer import ClippedAdam
from pipeline.learn.ppo import PPO
from pipeline.learn.ppo_state import save_state, start_from, with_networks, without_networks
from pipeline.learn.runtime import CHECKPOINT_SECONDS, Checkpoints, Report
from pipeline.policy.cpu.denormals import denormals_flushed
from pipeline.policy.layers import full_precision

VALIDATION_SCORE = "validation_score"


@dataclass
class Training:
    """The record of a run: each update's metrics, and the weights that scored best on the validation seeds.

    The first row of `history` is the validation before any update. Steps are environment steps.
    """

    history: list[dict[str, float]] = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    best_score: float = -math.inf
    best_step: int = 0


class Ranking(Protocol):
    """Ratings of the networks that were validated so far. If it `chooses`, they decide which weights are kept."""

    chooses: bool

    @property
    def latest_is_best(self) -> bool: ...
    def state_dict(self) -> dict[str, Any]: ...
    def load_state_dict(self, state: dict[str, Any]) -> None: ...


class PPOModule(LightningModule):
    """Runs the updates of `ppo`, validates, keeps the best weights and writes checkpoints.

    `validate` scores the network as it is, and `report` is told every row of the history.
    A checkpoint is written at each validation, every minute, and before a signal takes effect.
    Of several ranks, only the first validates and keeps the best weights.
    """

    signals: Postponed

    def __init__(
        self,
        ppo: PPO,
        validate: Callable[[], float],
        report: Report,
        checkpoints: Checkpoints | None = None,
        ladder: Ranking | None = None,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.ppo = ppo
        self.network = ppo.network
        self.auxiliary = nn.ModuleList(loss for loss in ppo.user_losses if isinstance(loss, nn.Module))
        self.checkpoints = checkpoints
        self.ladder = ladder
        self.record = Training()
        self.has_callbacks = False
        self._first_has_callbacks = False
        self._validate = validate
        self._report = report
        self._saved: dict[str, Any] | None = None
        self._saved_ladder: dict[str, Any] | None = None
        self._other_ranks: list[Any] = []

    @property
    def steps(self) -> int:
        """Environment steps so far. Lightning's `global_step` counts optimiser steps."""
        return self.ppo.steps

    def train_dataloader(self) -> "UpdateNumbers":
        return UpdateNumbers(self)

    def configure_optimizers(self) -> ClippedAdam:
        return ClippedAdam(self.network, self.ppo.settings, list(self.auxiliary.parameters()))

    def on_train_start(self) -> None:
        self.signals.hold()  # by now Lightning has put in its own handler, which would stop without saving
        self._written = time.monotonic()
        self._first_has_callbacks = self.ppo.ranks.gather(self.has_callbacks)[0]
        if self._saved is None:
            self.ppo.start()
            self._add_row({VALIDATION_SCORE: self._keep_best()})
            return
        start_from(self.ppo, self._saved)
        if self.ladder and self._saved_ladder:
            self.ladder.load_state_dict(self._saved_ladder)
        for row in self.record.history:
            self._report(int(row["step"]), self.ppo.progress, {name: row[name] for name in row if name != "step"})

    def training_step(self, update: int) -> dict[str, Any] | None:
        """One PPO update. Callbacks get its metrics as `outputs`, and in `trainer.callback_metrics`."""
        ppo = self.ppo
        if ppo.progress >= 1:
            return None  # resumed from the end of a run
        validation_due = ppo.settings.next_validation(ppo.updates)
        self._follow_callbacks()
        began = time.perf_counter()
        rollout = ppo.collect()
        metrics = ppo.learn(rollout, self.trainer.optimizers[0], self._optimizer_step)
        metrics["steps_per_second"] = len(rollout.steps) / (time.perf_counter() - began)
        metrics = ppo.ranks.pool(metrics, summed=("illegal_actions",))
        if ppo.updates >= validation_due:
            metrics[VALIDATION_SCORE] = self._keep_best()
        self._add_row(metrics)
        if self.has_callbacks:
            self.log_dict(metrics, logger=False, prog_bar=True, batch_size=1)
        return {"step": ppo.steps} | metrics

    def on_train_batch_end(self, outputs: Any, *_: Any) -> None:
        """Runs after the callbacks' hooks, one of which may have asked to stop."""
        stopping = any(self.ppo.ranks.gather(self.trainer.should_stop)) or self.ppo.progress >= 1
        self.trainer.should_stop = stopping
        if not outputs:
            return
        if stopping:
            self.validate_last_update()
            if self.has_callbacks:  # one that monitors the score looks for it as the epoch ends
                self.log(VALIDATION_SCORE, self.record.history[-1][VALIDATION_SCORE], logger=False, batch_size=1)
        signalled = bool(self.signals.pending)
        overdue = time.monotonic() - self._written > CHECKPOINT_SECONDS
        wanted = VALIDATION_SCORE in self.record.history[-1] or signalled or overdue
        if any(self.ppo.ranks.gather(wanted)) and self.checkpoints is not None:
            self._write_checkpoint(self.checkpoints)
        if signalled:
            self.signals.release()

    def validate_last_update(self) -> None:
        """For a run that ends early: let its last weights compete for the best too."""
        history = self.record.history
        if history and VALIDATION_SCORE not in history[-1]:
            history[-1][VALIDATION_SCORE] = self._keep_best()
            self._publish({VALIDATION_SCORE: history[-1][VALIDATION_SCORE]})

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint |= {
            "header": self.checkpoints.header if self.checkpoints else {},
            "ppo": save_state(self.ppo),
            "ranks": self._other_ranks,
            "training": asdict(self.record),
            "ladder": self.ladder and self.ladder.state_dict(),
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.pop("loops", None)  # `UpdateNumbers` knows where the run stands
        rank = self.ppo.ranks.rank
        self.record = Training(**checkpoint["training"])
        self._saved_ladder = checkpoint.get("ladder")
        self._saved = with_networks(checkpoint["ranks"][rank - 1], checkpoint["ppo"]) if rank else checkpoint["ppo"]

    def _write_checkpoint(self, checkpoints: Checkpoints) -> None:
        """Every rank sends its state to the first, which writes the file."""
        ranks = self.ppo.ranks
        self._other_ranks = ranks.gather(without_networks(save_state(self.ppo)) if ranks.rank else None)[1:]
        if not ranks.rank:
            self.trainer.save_checkpoint(checkpoints.path, weights_only=False)
        self._written = time.monotonic()

    def _optimizer_step(self, loss: Tensor) -> None:
        """Backpropagate, average the gradients over the ranks, and step. `ClippedAdam` does the clipping.

        Lightning's hooks cost a tenth of a small step, so they run only for callbacks, or to scale gradients.
        """
        optimizer: Any
        with full_precision(loss):  # autocast would reduce the gradients of float32 layers too
            if self.has_callbacks or self.trainer.precision == "16-mixed":
                optimizer = self.optimizers()
                optimizer.zero_grad()
                with denormals_flushed():
                    self.manual_backward(loss)
                self.ppo.ranks.average_gradients(optimizer.weights)
                optimizer.step()
            else:
                optimizer = self.trainer.optimizers[0]
                optimizer.minimise(loss, self.ppo.ranks)
        self._follow_callbacks()

    def _follow_callbacks(self) -> None:
        """Only the first rank runs callbacks. They may have changed its weights, or how it steps."""
        if self._first_has_callbacks:
            self.ppo.ranks.follow_first(self.network)

    def _keep_best(self) -> float:
        """Validate, and keep the weights if they are the best so far. Returns the score."""
        if self.ppo.ranks.rank:
            return math.nan
        record = self.record
        score = self._validate()
        actor_unchanged = 0 < self.ppo.updates <= self.ppo.warmup
        best = self.ladder.latest_is_best if self.ladder and self.ladder.chooses else score >= record.best_score
        if best and not actor_unchanged:
            record.best_weights = copy.deepcopy(self.network.state_dict())
            record.best_score = score
            record.best_step = self.steps
        return score

    def _add_row(self, metrics: dict[str, float]) -> None:
        self.record.history.append({"step": self.steps} | metrics)
        self._publish(metrics)

    def _publish(self, metrics: dict[str, float]) -> None:
        for logger in self.loggers:
            logger.log_metrics(metrics, step=self.steps)
        self._report(self.steps, self.ppo.progress, metrics)


class UpdateNumbers:
    """The module's data loader. Each pass yields the numbers of the updates up to the next validation."""

    def __init__(self, module: PPOModule) -> None:
        self.module = module

    def __iter__(self) -> Iterator[int]:
        settings = self.module.ppo.settings
        history = self.module.record.history
        done = int(history[-1]["step"]) // settings.steps_per_update if history else 0
        return iter(range(done, settings.next_validation(done)))
