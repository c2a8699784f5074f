"""The Lightning `Trainer` that applies the device, the precision and the ranks."""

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
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.utilities.warnings import PossibleUserWarning

from pipeline.data.checkpoints import upgrade_checkpoint, write_checkpoint
from pipeline.learn.devices import describe_hardware
from pipeline.learn.ranks import ALONE, Ranks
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


class _Started(LightningEnvironment):
    """Ranks that are running already, and have formed their process group."""

    creates_processes_externally = True

    def __init__(self, rank: int, devices: int) -> None:
        super().__init__()
        self._node, self._place = divmod(rank, devices)

    def local_rank(self) -> int:
        return self._place

    def node_rank(self) -> int:
        return self._node


@contextmanager
def lightning_trainer(
    settings: TrainerSettings,
    network: Network,
    ranks: Ranks = ALONE,
    callbacks: Sequence[Callback] = (),
    loggers: Sequence[Logger] = (),
    **options: Any,
) -> Iterator[Trainer]:
    """A `Trainer` that logs, draws bars and writes checkpoints only through the given loggers and callbacks."""
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    hardware = describe_hardware(settings, network)
    several = ranks.count > 1
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PossibleUserWarning)
        warnings.filterwarnings("ignore", category=FutureWarning, module="lightning")
        try:
            yield Trainer(
                accelerator=hardware.device.type,
                devices=settings.devices if several else 1,
                num_nodes=settings.nodes if several else 1,
                # The critic's warm-up leaves the actor unused, and the learner keeps the buffers equal itself.
                strategy=DDPStrategy(find_unused_parameters=True, broadcast_buffers=False) if several else "auto",
                precision=hardware.precision,
                plugins=[_Started(ranks.rank, settings.devices), _ByRename()],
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
