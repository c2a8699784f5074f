"""Mahjong for Gymnasium and PettingZoo. Rewards are points, and an illegal action raises and changes nothing.

An action is an index of the layout, or a (type id, parameter) pair.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from pipeline.actions.constraints import PickRules
from pipeline.actions.picks import TYPE
from pipeline.envs.views import AECView, GymView, SingleGame
from pipeline.errors import IllegalActionError
from pipeline.games.mahjong.batch import DEFENDER, EXPERT, PLAYERS, MahjongBatch
from pipeline.games.mahjong.environment import Mahjong
from pipeline.games.mahjong.layouts import Action, Codec
from pipeline.games.mahjong.settings import MahjongSettings
from pipeline.games.mahjong.state import SEATS
from pipeline.parsing import parse
from pipeline.settings import require

Seen = dict[str, np.ndarray]
Opponent = str | Callable[[Seen], Any]
"""`"scripted"`, `"defender"`, `"random"`, or a function from an observation to an action."""


def _environment(settings: dict[str, Any]) -> Mahjong:
    return Mahjong(parse(MahjongSettings, {"reward_scale": 1.0, **settings}))


def _index(codec: Codec, action: Any) -> int:
    parts = action.tolist() if isinstance(action, np.ndarray | np.generic) else action
    if isinstance(parts, int):
        return codec.encode(*codec.decode(parts))
    if (
        isinstance(parts, tuple | list)
        and len(parts) == 2
        and all(isinstance(part, int | np.integer) for part in parts)
    ):
        return codec.encode(int(parts[0]), int(parts[1]))
    raise IllegalActionError(f"an action is an index or a (type id, parameter) pair, got {action!r}")


class _Table:
    """What the views add to the generic ones."""

    game: SingleGame

    @property
    def batch(self) -> MahjongBatch:
        assert isinstance(self.game.batch, MahjongBatch)
        return self.game.batch

    def legal_actions(self) -> list[Action]:
        """The legal actions as (type id, parameter) pairs."""
        return self.batch.legal_actions(0)

    def expert_action(self, name: str = EXPERT) -> int:
        """What a scripted player would play: `"scripted"` or `"defender"`."""
        rules = PickRules.of(self.batch.spec.actions)
        return int(self.batch.expert(name, np.array([0]), rules)[0, 0, TYPE])

    def set_progress(self, progress: float) -> None:
        """The share of training that is done, for phase 2 and the curriculum. It starts at 0."""
        self.batch.set_progress(progress)


class WuhanMahjongEnv(_Table, GymView):
    """A Gymnasium environment in which one caller plays all four seats. `settings` are those of `MahjongSettings`.

    A step returns the next actor's observation and the reward of the seat that acted. `info` holds `current_player` and
    `payments`, the points of all four seats.
    """

    def __init__(self, render_mode: str | None = None, training_phase: int = 3, **settings: Any) -> None:
        environment = _environment({"training_phase": training_phase, **settings})
        super().__init__(environment, strict=True, render_mode=render_mode)
        mask = spaces.MultiBinary(self.batch.codec.layout.size)
        self.observation_space = spaces.Dict({**self.game.observation_space().spaces, "action_mask": mask})
        self.set_progress(0)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        seen, _ = super().reset(seed=seed, options=options)
        return seen, self._info()

    def step(self, action: Any) -> tuple[dict, float, bool, bool, dict]:
        seen, reward, terminated, truncated, _ = super().step(_index(self.batch.codec, action))
        return seen, reward, terminated, truncated, self._info()

    def _info(self) -> dict[str, Any]:
        game = self.batch.games[0]
        return {"current_player": int(game["actor"]), "payments": game["payments"].copy()}


class WuhanMahjongSeatEnv(WuhanMahjongEnv):
    """A Gymnasium environment for one seat.

    `opponents` is one for all three other seats, or three in playing order from the next seat. A hand that ends before
    the seat has had a decision is dealt again.
    """

    def __init__(
        self,
        render_mode: str | None = None,
        training_phase: int = 3,
        *,
        seat: int = 0,
        opponents: Opponent | Sequence[Opponent] = EXPERT,
        **settings: Any,
    ) -> None:
        require(seat in range(SEATS), f"seat must be from 0 to {SEATS - 1}, got {seat!r}")
        three = list(opponents) if isinstance(opponents, list | tuple) else [opponents] * (SEATS - 1)
        require(
            len(three) == SEATS - 1 and all(callable(one) or one in (*PLAYERS, "random") for one in three),
            f"opponents must be one or three of {EXPERT!r}, {DEFENDER!r}, 'random' or a function, got {opponents!r}",
        )
        super().__init__(render_mode, training_phase, **settings)
        self.seat = seat
        self._opponents: dict[int, Any] = {(seat + 1 + place) % SEATS: one for place, one in enumerate(three)}

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        super().reset(seed=seed, options=options)
        self._play_opponents()
        while self.game.over:
            super().reset()
            self._play_opponents()
        return self.game.observation(), self._info()

    def step(self, action: Any) -> tuple[dict, float, bool, bool, dict]:
        super().step(action)
        self._play_opponents()
        info = self._info()
        reward = float(info["payments"][self.seat] / self.batch.settings.reward_scale)
        return self.game.observation(), reward, self.game.over, False, info

    def _play_opponents(self) -> None:
        while not self.game.over and (actor := int(self.game.timestep.seat[0])) != self.seat:
            super().step(self._choice(self._opponents[actor]))

    def _choice(self, opponent: Opponent) -> Any:
        if callable(opponent):
            return opponent(self.game.observation())
        if opponent in PLAYERS:
            return self.expert_action(opponent)
        return self.np_random.choice(np.flatnonzero(self.game.mask))


class WuhanMahjongAECEnv(_Table, AECView):
    """A PettingZoo AEC environment, with agents `player_0` to `player_3`. `settings` are those of `MahjongSettings`."""

    def __init__(self, render_mode: str | None = None, training_phase: int = 3, **settings: Any) -> None:
        super().__init__(_environment({"training_phase": training_phase, **settings}), render_mode=render_mode)
        self.set_progress(0)

    def step(self, action: Any) -> None:
        super().step(action if self.game.over else _index(self.batch.codec, action))
