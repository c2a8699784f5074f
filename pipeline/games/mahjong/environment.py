"""Mahjong as the pipeline loads it."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from pipeline.actions.layout import ActionLayout
from pipeline.actions.migration import Migration
from pipeline.actions.observations import TimeStep
from pipeline.actions.picks import TYPE
from pipeline.envs.contract import BatchEnv, Environment, Information, Unsupported
from pipeline.games.mahjong.batch import DEFENDER, EXPERT, PHASES, MahjongBatch, env_spec
from pipeline.games.mahjong.layouts import CODECS
from pipeline.games.mahjong.migration import changes_since_211
from pipeline.games.mahjong.records import record_hand
from pipeline.games.mahjong.settings import MahjongSettings
from pipeline.games.mahjong.state import BIG_HANDS


class Mahjong(Environment):
    """Wuhan mahjong for four rival seats. An episode is one hand, and a seat's score is the points that it is paid."""

    settings_type = MahjongSettings
    settings: MahjongSettings
    experts = (EXPERT,)
    opponents = (DEFENDER,)
    information: Information = "hidden"
    mask_baseline = Path(__file__).with_name("mask_baseline.json")

    def __init__(self, settings: MahjongSettings) -> None:
        super().__init__(settings)
        self.spec = env_spec(settings.layout, settings.hints)
        if settings.training_phase < PHASES:  # such observations may show the wall, so it cannot be redrawn unnoticed
            self.information = "unknown"
        version = self.spec.actions.layout.version
        self.earlier_layouts = tuple(codec.layout for codec in CODECS.values() if codec.layout.version < version)

    def make(self, size: int, *, strict: bool = False) -> MahjongBatch:
        return MahjongBatch(self.settings, size)

    def under(self, old: ActionLayout) -> Self:
        for size, codec in CODECS.items():
            if codec.layout.names == old.names:
                return type(self)(replace(self.settings, layout=size))
        raise Unsupported("mahjong can be played only in its 145 and 211 layouts")

    def migration(self, old: ActionLayout) -> Migration:
        if old.names not in (layout.names for layout in self.earlier_layouts):
            return super().migration(old)
        return Migration(old, self.spec.actions.layout, changes_since_211())

    def record(self, seed: int, picks: np.ndarray) -> dict[str, Any]:
        return record_hand(self.settings, seed, picks[:, 0, TYPE].tolist())

    def play(
        self,
        advise: Callable[[TimeStep], np.ndarray],
        *,
        seed: int,
        seat: int,
        record_path: Path | None,
        search: Callable[[BatchEnv], int] | None = None,
    ) -> None:
        from pipeline.games.mahjong.terminal import play_hand

        play_hand(self.settings, advise, seed=seed, seat=seat, record_path=record_path, search=search)

    def aggregate_metrics(self, metrics: dict[str, np.ndarray]) -> dict[str, float]:
        """Rates are per hand played. Shares are of the hands won, and big hands stack."""
        wins = max(metrics["win"].sum(), 1)
        rates = {f"{name}_rate": float(metrics[name].mean()) for name in ("win", "deal_in", "draw")}
        shares = ("self_draw", "hard_win", "big_win", *BIG_HANDS)
        return rates | {f"{name}_share": float(metrics[name].sum() / wins) for name in shares}
