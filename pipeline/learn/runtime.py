"""The Lightning `Trainer` that applies the device and the precision."""

import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint, ProgressBar
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.plugins.io import TorchCheckpointIO
from lightning.pytorch.utilities.warnings import PossibleUserWarning

from pipeline.data.checkpoints import upgrade_checkpoint, write_checkpoint
from pipeline.learn.devices import describe_hardware
from pipeline.learn.settings import TrainerSettings
from pipeline.policy.network import Network

Report = Callable[[int, float, dict[str, float]], None]
"""Told (steps so far, share of the work done, metrics)."""
CHECKPOINT_SECONDS = 60.0


@dataclass(frozen=True)
class Checkpoints:
    """`path` is rewritten as training goes, with `header` inside. `resume` is one to carry on from."""

    path: Path
    header: dict[str, Any]
    resume: Path | None = None


class _ByRename(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        write_checkpoint(Path(path), checkpoint)

    def load_checkpoint(self, path: Any, *arguments: Any, **options: Any) -> dict[str, Any]:
        return upgrade_checkpoint(super().load_checkpoint(path, *arguments, **options), Path(path))


@contextmanager
def lightning_trainer(
    settings: TrainerSettings,
    network: Network,
    rank: int = 0,
    callbacks: Sequence[Callback] = (),
    loggers: Sequence[Logger] = (),
    **options: Any,
) -> Iterator[Trainer]:
    """A `Trainer` that logs, draws bars and writes checkpoints only through the given loggers and callbacks.

    Each `rank` has one to itself, on one device. `Ranks` keeps them in step.
    """
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    hardware = describe_hardware(settings, network)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PossibleUserWarning)
        warnings.filterwarnings("ignore", category=FutureWarning, module="lightning")
        try:
            yield Trainer(
                accelerator=hardware.device.type,
                devices=[rank % settings.devices] if hardware.device.type == "cuda" else 1,
                precision=hardware.precision,
                plugins=[LightningEnvironment(), _ByRename()],  # or it would read Slurm's variables
                callbacks=list(callbacks),
                logger=list(loggers) or False,
                log_every_n_steps=1,
                enable_checkpointing=any(isinstance(each, Checkpoint) for each in callbacks),
                enable_progress_bar=any(isinstance(each, ProgressBar) for each in callbacks),
                enable_model_summary=False,
                num_sanity_val_steps=0,
                **options,
            )
        except SystemExit as ending:
            if isinstance(ending.__context__, KeyboardInterrupt):  # Lightning's answer to one is to exit
                raise ending.__context__ from None
            raise
