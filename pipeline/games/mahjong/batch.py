"""Many hands at once, behind the batch contract."""

import math
from dataclasses import asdict
from functools import cache
from typing import Literal

import numpy as np

from pipeline.actions.constraints import ActionMask, PickRules
from pipeline.actions.layout import ActionSpec
from pipeline.actions.observations import Observation, TimeStep
from pipeline.actions.picks import NO_PICK, TYPE
from pipeline.envs.contract import BatchEnv, EnvSpec, EpisodeStats, StepResult, Unsupported
from pipeline.errors import IllegalActionError
from pipeline.games.mahjong import moves
from pipeline.games.mahjong.defender import defend
from pipeline.games.mahjong.drawing import draw_table
from pipeline.games.mahjong.expert import choose
from pipeline.games.mahjong.features import SUMMARY, VIEW, observation_spec
from pipeline.games.mahjong.invariants import violations
from pipeline.games.mahjong.layouts import CODECS, Action
from pipeline.games.mahjong.legality import fill_masks, permits
from pipeline.games.mahjong.memo import MEMO
from pipeline.games.mahjong.observe import fill_views
from pipeline.games.mahjong.resample import resample
from pipeline.games.mahjong.settings import MahjongSettings
from pipeline.games.mahjong.state import BIG_HANDS, GAME, NO_SEAT, SEATS
from pipeline.games.mahjong.study import STUDY
from pipeline.games.mahjong.tables import tables
from pipeline.games.mahjong.tiles import COPIES, KINDS, TILES
from pipeline.games.mahjong.training_view import fill_hinted_views
from pipeline.settings import require

EXPERT = "scripted"
DEFENDER = "defender"
PLAYERS = {EXPERT: choose, DEFENDER: defend}
"""The kernel of each scripted player. It is compiled when that player first moves."""
SEAT_NAMES = tuple(f"player_{seat}" for seat in range(SEATS))
PHASES = 3
VEIL_STEEPNESS = 6
"""The slope of the sigmoid along which phase 2 hides the other hands and the wall."""


@cache
def env_spec(layout: Literal[145, 211], hints: bool) -> EnvSpec:
    """Mahjong's action space, observation space and four seats."""
    codec = CODECS[layout]
    return EnvSpec(
        "mahjong", ActionSpec(codec.layout), observation_spec(codec, hints=hints), SEAT_NAMES, competitive=True
    )


def hidden_share(settings: MahjongSettings, progress: float) -> float:
    """The chance that an observation holds only what a player sees. The curriculum gives each phase a third."""
    phase: int = settings.training_phase
    if settings.curriculum:
        done = min(int(progress * PHASES), PHASES - 1)
        phase = done + 1
        progress = progress * PHASES - done
    if phase == 2:
        return 1 / (1 + math.exp(-VEIL_STEEPNESS * (progress - 0.5)))
    return float(phase == PHASES)


class MahjongBatch(BatchEnv):
    """A batch of hands. `games` is the whole state, one `GAME` record a row.

    Until `set_progress` says otherwise, training counts as complete.
    """

    def __init__(self, settings: MahjongSettings, size: int) -> None:
        self.settings = settings
        self.size = size
        self.spec = env_spec(settings.layout, settings.hints)
        self.codec = CODECS[settings.layout]
        self._cleared = np.zeros(1, GAME)
        for name, value in asdict(settings.rules).items():
            self._cleared[name] = value
        self.games = np.repeat(self._cleared, size)
        # Copying records goes field by field, and copying their bytes is many times faster.
        self._bytes = self.games.view(np.uint8).reshape(size, GAME.itemsize)
        self._rows = np.arange(size)
        self._studies = np.zeros(1, STUDY)
        self._memos = np.zeros((size, SEATS), MEMO)
        self._features = np.zeros((size, VIEW.itemsize), np.uint8)
        self._views = self._features.view(VIEW).ravel()
        critic = np.zeros((size, SUMMARY.itemsize), np.uint8)
        self._critic = critic if settings.hints else None
        self._summaries = critic.view(SUMMARY).ravel()
        self._legal = np.zeros((size, 1, self.codec.layout.size), bool)
        self._hidden_share = hidden_share(settings, 1.0)

    def reset(self, rows: np.ndarray, seeds: np.ndarray) -> None:
        rows = np.array(rows, np.int64)
        seeds = np.array(seeds, np.int64)
        require(rows.shape == seeds.shape, f"{len(rows)} rows need as many seeds, got {len(seeds)}")
        self._bytes[rows] = self._cleared.view(np.uint8)
        moves.deal_seeds(self.games, tables(), rows, seeds)

    def start(self, row: int, wall: np.ndarray, dealer: int) -> None:
        """Deal from a given wall, all 136 tiles in order."""
        require(
            np.array_equal(np.sort(wall), np.arange(TILES) // COPIES) and dealer in range(SEATS),
            f"a deal needs a wall with {COPIES} of each tile, and a dealer from 0 to {SEATS - 1}",
        )
        self._bytes[row] = self._cleared.view(np.uint8)
        self.games["wall"][row] = wall
        self.games["dealer"][row] = dealer
        moves.deal(self.games[row], tables()[0])

    def masks(self) -> np.ndarray:
        """The action masks, bool [size, T], without the cost of observations. The next call reuses the array."""
        self._legal.fill(False)
        fill_masks(self.games, tables(), self.codec.packed, self._legal.reshape(self.size, -1))
        return self._legal[:, 0]

    def observe(self) -> TimeStep:
        self._describe(self._rows)
        return self._timestep()

    def observe_for(self, seats: np.ndarray) -> TimeStep:
        """As `observe`, where the seat to act is true in `seats`. The other rows keep stale observations."""
        self._describe(np.flatnonzero(seats[self._rows, self.games["actor"]]))
        return self._timestep()

    def _describe(self, rows: np.ndarray) -> None:
        if self._critic is None:
            fill_views(self.games, self._hidden_share, rows, self._views)
        else:
            working = (tables(), self._studies, self._memos)
            fill_hinted_views(self.games, *working, self._hidden_share, rows, self._views, self._summaries)

    def _timestep(self) -> TimeStep:
        observation = Observation(self._features, critic=self._critic)
        return TimeStep(observation, ActionMask(self.masks()[:, None]), self.games["actor"].copy())

    def step(self, picks: np.ndarray) -> StepResult:
        if picks.ndim != 3 or picks.shape[::2] != (self.size, 2):
            raise IllegalActionError(f"picks must have shape [{self.size}, K, 2], got {list(picks.shape)}")
        picks = np.array(picks, np.int64, order="C")
        duration = np.zeros(self.size, np.float32)
        refused = moves.play(self.games, tables(), self.codec.packed, picks, duration)
        if refused != moves.ALL_LEGAL:
            raise IllegalActionError(self._refusal(refused, moves.sole_index(picks[refused])))
        rewards = np.zeros((self.size, SEATS))
        terminated = np.zeros(self.size, bool)
        truncated = np.zeros(self.size, bool)
        rejected = np.zeros(self.size, bool)
        moves.pay_out(self.games, duration, 1 / self.settings.reward_scale, terminated, rewards)
        return StepResult(rewards, terminated, truncated, duration, rejected)

    def _refusal(self, row: int, index: int) -> str:
        names = self.codec.layout.names
        asked = names[index] if 0 <= index < len(names) else "anything but one pick of the layout at point 0"
        legal = ", ".join(names[legal] for legal in np.flatnonzero(self.masks()[row]))
        return f"row {row}: seat {self.games['actor'][row]} cannot play {asked}. Legal now: {legal}"

    def results(self, rows: np.ndarray) -> EpisodeStats:
        winner = self.games["winner"][rows, None]
        dealt_in = self.games["dealt_in"][rows, None]
        big_hands = self.games["big_hands"][rows, None]
        hard = self.games["hard"][rows, None]
        won = winner == np.arange(SEATS)
        metrics = {
            "win": won,
            "deal_in": dealt_in == np.arange(SEATS),
            "draw": np.broadcast_to(winner == NO_SEAT, won.shape),
            "self_draw": won & (dealt_in == NO_SEAT),
            "hard_win": won & hard,
            "big_win": won & (big_hands > 0),
            **{name: won & (big_hands >> bit & 1 == 1) for bit, name in enumerate(BIG_HANDS)},
        }
        scores = self.games["payments"][rows].astype(np.float64)
        return EpisodeStats(scores, {name: values.astype(np.float64) for name, values in metrics.items()})

    def expert(self, name: str, rows: np.ndarray, rules: PickRules) -> np.ndarray:
        require(name in PLAYERS, f"mahjong has no expert called {name!r}. It has {EXPERT!r} and {DEFENDER!r}")
        rows = self._rows[rows]  # kernels do not check bounds
        chosen = np.full(len(rows), NO_PICK)
        PLAYERS[name](self.games, tables()[0], self.codec.packed[0], self._studies[0], rows, chosen)
        return as_picks(chosen)

    def legal_actions(self, row: int) -> list[Action]:
        """A row's legal actions as (type id, parameter) pairs, in the order of their indices."""
        return [self.codec.decode(int(index)) for index in np.flatnonzero(self.masks()[row])]

    def accepts(self, row: int, point: int, atype: int) -> bool:
        return point == 0 and permits(self.games[row], tables()[0], self.codec.packed[0], int(atype))

    def round_trip(self, row: int, atype: int) -> int:
        place = int(self.masks()[row, :atype].sum())
        return self.codec.encode(*self.legal_actions(row)[place])

    def snapshot(self, row: int) -> dict[str, np.ndarray]:
        return {"game": self._bytes[row].copy()}

    def restore(self, row: int, snapshot: dict[str, np.ndarray]) -> None:
        self._bytes[row] = snapshot["game"]

    def resample_hidden(self, rows: np.ndarray, seeds: np.ndarray) -> None:
        """Redraw the other hands, their concealed kongs and claims, the wall and the chance to come."""
        if self._hidden_share < 1:
            raise Unsupported("phases 1 and 2 show the other hands and the wall, so only phase 3 can redraw them")
        rows = self._rows[rows]  # kernels do not check bounds
        seeds = np.array(seeds, np.int64)
        require(rows.shape == seeds.shape, f"{len(rows)} rows need as many seeds, got {len(seeds)}")
        resample(self.games, tables()[0], rows, seeds, np.zeros(KINDS, np.uint8), np.zeros(TILES, np.int8))

    def violations(self, row: int) -> list[str]:
        return violations(self.games[row : row + 1], self.masks()[row : row + 1], self.codec.layout)

    def draw(self, row: int) -> str:
        return draw_table(self.games[row])

    def set_progress(self, progress: float) -> None:
        require(0 <= progress <= 1, f"progress must be between 0 and 1, got {progress}")
        self._hidden_share = hidden_share(self.settings, progress)


def as_picks(indices: np.ndarray | list[int]) -> np.ndarray:
    """One index a row, or `NO_PICK`, as picks [n, 1, 2]."""
    picks = np.zeros((len(indices), 1, 2), np.int64)
    picks[:, 0, TYPE] = indices
    picks[picks[:, 0, TYPE] == NO_PICK] = NO_PICK
    return picks
