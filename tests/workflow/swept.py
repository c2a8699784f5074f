"""Coins that show what a sweep's job was given."""

import os
from pathlib import Path

from hydra.core.hydra_config import HydraConfig

from tests.workflow.coin import Coin


class NotingGpus(Coin):
    def __init__(self):
        Path(f"gpus-{HydraConfig.get().job.num}.txt").write_text(os.environ["CUDA_VISIBLE_DEVICES"])


class Paying(Coin):
    """Pays the number in the file `data` at every step."""

    def __init__(self, data):
        self.pay = float(Path(data).read_text())

    def step(self, action):
        face, _, *rest = super().step(action)
        return face, self.pay, *rest
