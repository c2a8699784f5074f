"""The one path by which PPO is run. The library, the stages, the rollback check and the benchmarks all call it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from lightning.pytorch import Callback
from lightning.pytorch.loggers import Logger

from pipeline.interrupts import Postponed
from pipeline.learn.auxiliary import AuxiliaryLoss, require_auxiliary_losses
from pipeline.learn.ppo import PPO
from pipeline.learn.ppo_module import PPOModule, Ranking, Training
from pipeline.learn.runtime import Checkpoints, Report, lightning_trainer
from pipeline.learn.settings import TrainerSettings
from pipeline.settings import require

T = TypeVar("T")


@dataclass(frozen=True)
class Extensions:
    """What a user adds to a training run from Python."""

    callbacks: Sequence[Callback] = ()
    loggers: Sequence[Logger] = ()
    auxiliary_losses: Sequence[AuxiliaryLoss] = ()

    @classmethod
    def of(cls, callbacks: Any, logger: Any, auxiliary_losses: Any) -> Self:
        """From the arguments of `maskwright.train`, each of which is None, one object or a list of them."""
        losses = _listed(auxiliary_losses)
        require_auxiliary_losses(losses)
        return cls(_instances(callbacks, Callback, "callbacks"), _instances(logger, Logger, "logger"), losses)


class TrainingRun:
    """One run of PPO under a Lightning `Trainer`. After `fit`, the network holds the last weights.

    `validate` scores the network as it is, and `report` is told each update's metrics.
    In a game, `validate` also adds the network to the `ladder`.
    `record` holds the history and the best weights, even if `fit` raised.
    """

    def __init__(
        self,
        ppo: PPO,
        trainer: TrainerSettings,
        *,
        validate: Callable[[], float] = lambda: 0.0,
        report: Report = lambda *_: None,
        checkpoints: Checkpoints | None = None,
        ladder: Ranking | None = None,
    ) -> None:
        self.module = PPOModule(ppo, validate, report, checkpoints, ladder)
        self.settings = trainer

    @property
    def record(self) -> Training:
        return self.module.record

    def fit(
        self,
        callbacks: Sequence[Callback] = (),
        loggers: Sequence[Logger] = (),
        hyperparameters: Mapping[str, Any] | None = None,
    ) -> Training:
        """Train until the budget is spent, or a callback sets `trainer.should_stop`."""
        module = self.module
        module.has_callbacks = bool(callbacks)
        if self.settings.compile:
            module.network.compile_layers()
        for logger in loggers:
            logger.log_hyperparams(dict(hyperparameters or {}))
        resume = module.checkpoints.resume if module.checkpoints else None
        with (
            Postponed() as module.signals,
            lightning_trainer(
                self.settings, module.network, module.ppo.ranks.rank, callbacks, loggers, max_epochs=-1
            ) as trainer,
        ):
            trainer.fit(module, ckpt_path=resume, weights_only=True)
        return module.record


def _listed(given: Any) -> list[Any]:
    return [] if given is None or given is False else list(given) if isinstance(given, list | tuple) else [given]


def _instances(given: Any, kind: type[T], argument: str) -> list[T]:
    for each in _listed(given):
        found = f"the class {each.__name__}" if isinstance(each, type) else f"a {type(each).__name__}"
        require(isinstance(each, kind), f"{argument} takes instances of {kind.__module__}.{kind.__name__}, got {found}")
    return _listed(given)
