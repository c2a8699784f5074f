"""The table's rules, and what the players are shown."""

from dataclasses import dataclass, field
from typing import Literal

from pipeline.settings import Settings, ranged, require

MOST_POINTS = 10**9


@dataclass(frozen=True, kw_only=True)
class Rules(Settings):
    """The rules that tables differ on. With `all_capped_payment` equal to `payment_cap`, that rule is off."""

    wall_reserve: int = ranged(0, 0, 80)
    big_win_wilds: int = ranged(2, 0, 4)
    minimum_payment: int = ranged(16, 0, MOST_POINTS)
    every_claim_doubles: bool = True
    payment_cap: int = ranged(300, 1, MOST_POINTS)
    all_capped_payment: int = ranged(500, 1, MOST_POINTS)

    def check(self) -> None:
        require(
            self.all_capped_payment >= self.payment_cap,
            f"all_capped_payment ({self.all_capped_payment}) is below payment_cap ({self.payment_cap}). "
            "Raise it, or make them equal to turn that rule off",
        )


@dataclass(frozen=True, kw_only=True)
class MahjongSettings(Settings):
    """The `env` section of mahjong. docs/mahjong.md explains each key."""

    layout: Literal[145, 211] = 145
    training_phase: Literal[1, 2, 3] = 3
    curriculum: bool = False
    hints: bool = True
    reward_scale: float = ranged(500.0, 0, above=True)
    rules: Rules = field(default_factory=Rules)

    def check(self) -> None:
        require(self.layout in (145, 211), f"layout must be 145 or 211, got {self.layout!r}")
        require(self.training_phase in (1, 2, 3), f"training_phase must be 1, 2 or 3, got {self.training_phase!r}")
        require(
            not self.curriculum or self.training_phase == 3,
            "the curriculum runs through every phase and ends in 3: leave training_phase at 3, or turn it off",
        )
