"""Mahjong as the pipeline loads it."""

import numpy as np

from pipeline.envs.contract import Environment
from pipeline.envs.mahjong.batch import EXPERT, MahjongBatch, env_spec
from pipeline.envs.mahjong.settings import MahjongSettings
from pipeline.envs.mahjong.state import BIG_HANDS


class Mahjong(Environment):
    settings_type = MahjongSettings
    settings: MahjongSettings
    experts = (EXPERT,)

    def __init__(self, settings: MahjongSettings) -> None:
        super().__init__(settings)
        self.spec = env_spec(settings.layout, settings.hints)

    def make(self, size: int, *, strict: bool = False) -> MahjongBatch:
        return MahjongBatch(self.settings, size)

    def digest(self, figures: dict[str, np.ndarray]) -> dict[str, float]:
        """Rates are per hand played. Shares are of the hands won, and big hands stack."""
        wins = max(figures["win"].sum(), 1)
        rates = {f"{name}_rate": float(figures[name].mean()) for name in ("win", "deal_in", "draw")}
        shares = ("self_draw", "hard_win", "big_win", *BIG_HANDS)
        return rates | {f"{name}_share": float(figures[name].sum() / wins) for name in shares}
