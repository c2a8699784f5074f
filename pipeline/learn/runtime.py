"""Devices, precision and compilation, and the Lightning `Trainer` that applies them."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from lightning.pytorch import Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.warnings import PossibleUserWarning
from torch import nn

from pipeline.learn.devices import choose_device, choose_precision
from pipeline.learn.settings import TrainerSettings
from pipeline.policy.fields import Grid
from pipeline.policy.layers import MLP

Report = Callable[[int, float, dict[str, float]], None]
"""Told (steps so far, share of the work done, metrics)."""


@contextmanager
def lightning_trainer(settings: TrainerSettings, **options: Any) -> Iterator[Trainer]:
    """One device, and none of Lightning's own logs, bars or checkpoints: those count optimiser steps."""
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    device = choose_device(settings)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PossibleUserWarning)
        warnings.filterwarnings("ignore", category=FutureWarning, module="lightning")
        yield Trainer(
            accelerator=device.type,
            devices=1,
            precision=choose_precision(settings, device),
            plugins=[LightningEnvironment()],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
            **options,
        )


def compile_layers(network: nn.Module) -> None:
    """Compile the layer stacks in place. The code between them follows the masks, and stays eager."""
    for module in network.modules():
        if isinstance(module, MLP | Grid):
            module.compile(dynamic=True)
