"""The same tasks on the raw keyboard, with no belief and no mask: the baseline that the rest is measured against."""

from pathlib import Path

import numpy as np
from nle import nethack

from pipeline.actions.constraints import ActionMask
from pipeline.actions.layout import ActionLayout, ActionSpec, Segment
from pipeline.actions.observations import Field, Observation, ObservationSpec, TimeStep
from pipeline.actions.picks import TYPE
from pipeline.belief.text import HashedEncoder
from pipeline.envs.contract import BatchEnv, Environment, EnvSpec, EpisodeStats, StepResult
from pipeline.games.nethack.game import Terminals, ending_of
from pipeline.games.nethack.glyphs import Occupant, Terrain, Thing, meanings
from pipeline.games.nethack.settings import NetHackSettings
from pipeline.games.nethack.tasks import game_name, level_files, load_dungeon
from pipeline.games.nethack.terminal import ENTER, MOST_KEYS, Terminal

REACH = 4
KEYBOARD = sorted({int(key) for key in nethack.USEFUL_ACTIONS})
_SIDE = 2 * REACH + 1
_LOOKS = len(Terrain) + len(Occupant) + len(Thing) + 1
_STATUS = {nethack.NLE_BL_HP: 20, nethack.NLE_BL_HPMAX: 20, nethack.NLE_BL_DEPTH: 5, nethack.NLE_BL_HUNGER: 4}
_ACTIONS = ActionSpec(ActionLayout((Segment("key", tuple(map(str, KEYBOARD))),)))
_OBSERVATIONS = ObservationSpec(
    (
        Field("map", (_SIDE**2,), "category", (_LOOKS,) * _SIDE**2),
        Field("words", (2, HashedEncoder.width), scale=4.0),
        Field("status", (len(_STATUS) + 3,)),
    )
)


class KeyboardBatch(BatchEnv):
    """A batch of games in which a step is one key.

    The policy sees the map around the hero, the goal, the message and any open prompt.
    """

    def __init__(self, spec: EnvSpec, settings: NetHackSettings, size: int) -> None:
        self.spec = spec
        self.size = size
        self._rewards = settings.rewards
        self._terminals = Terminals([load_dungeon(name, settings) for name in settings.tasks])
        self._rows: dict[int, Terminal] = {}
        self._steps, self._deepest = np.zeros((2, size), np.int64)
        self._playing = np.zeros(size, bool)

    def reset(self, rows: np.ndarray, seeds: np.ndarray) -> None:
        for row, seed in zip(rows.tolist(), seeds.tolist(), strict=True):
            self._rows[row] = self._terminals.borrow(seed, self._rows.get(row))
            self._rows[row].start(seed)
        self._steps[rows] = 0
        self._deepest[rows] = 1
        self._playing[rows] = True

    def observe(self) -> TimeStep:
        features = np.zeros((self.size, _OBSERVATIONS.size), np.float32)
        for row, terminal in self._rows.items():
            status = terminal.last_status
            goal = terminal.dungeon.task.text
            x, y = status[nethack.NLE_BL_X], status[nethack.NLE_BL_Y]
            padded = np.pad(terminal.glyphs, REACH, constant_values=nethack.GLYPH_CMAP_OFF)
            around = padded[y : y + _SIDE, x : x + _SIDE]
            seen = meanings(goal)[around.ravel()]
            looks = np.select(
                [seen["wanted"], seen["occupant"] > 0, seen["thing"] > 0],
                [_LOOKS - 1, len(Terrain) + seen["occupant"], len(Terrain) + len(Occupant) + seen["thing"]],
                seen["terrain"],
            )
            words = HashedEncoder().encode([goal, terminal.message]).ravel()
            features[row] = np.concatenate(
                [looks, words, [status[at] / top for at, top in _STATUS.items()], terminal.waiting]
            )
        legal = np.broadcast_to(self._playing[:, None, None], (self.size, 1, len(KEYBOARD))).copy()
        return TimeStep(Observation(features), ActionMask(legal), np.zeros(self.size, np.int64))

    def step(self, picks: np.ndarray) -> StepResult:
        rewards = np.zeros((self.size, 1))
        terminated = np.zeros(self.size, bool)
        truncated = np.zeros(self.size, bool)
        duration = self._playing.astype(np.float32)
        for row in np.flatnonzero(self._playing).tolist():
            terminal = self._rows[row]
            terminal.press(chr(KEYBOARD[picks[row, 0, TYPE]]))
            for _ in range(MOST_KEYS):  # as nle does, turn every page
                if terminal.over or not terminal.waiting[2]:
                    break
                terminal.press(ENTER)
            gained = max(terminal.last_status[nethack.NLE_BL_DEPTH] - self._deepest[row], 0)
            self._steps[row] = self._steps[row] + 1
            self._deepest[row] = self._deepest[row] + gained
            rewards[row] = self._rewards.success * terminal.won + self._rewards.progress * gained + self._rewards.step
            terminated[row] = terminal.over
            truncated[row] = not terminal.over and self._steps[row] >= terminal.dungeon.task.limit
        self._playing &= ~(terminated | truncated)
        return StepResult(rewards, terminated, truncated, duration, np.zeros(self.size, bool))

    def results(self, rows: np.ndarray) -> EpisodeStats:
        endings = [ending_of(self._rows[row], self._deepest[row]) for row in rows.tolist()]
        scores = np.array([[ending.score] for ending in endings])
        metrics = {name: np.array([[ending.metrics[name]] for ending in endings], float) for name in endings[0].metrics}
        return EpisodeStats(
            scores, {"success_rate": scores, **metrics, "game_steps": self._steps[rows, None].astype(float)}
        )

    def close(self) -> None:
        while self._rows:
            self._terminals.release(self._rows.popitem()[1])


class NetHackKeyboard(Environment):
    """The baseline environment: the same tasks as `NetHack`, with every key always legal."""

    settings_type = NetHackSettings

    def __init__(self, settings: NetHackSettings) -> None:
        super().__init__(settings)
        self._levels = level_files(settings.tasks)
        self.spec = EnvSpec(f"{game_name(settings.tasks)}_keyboard", _ACTIONS, _OBSERVATIONS)

    def make(self, size: int, *, strict: bool = False) -> KeyboardBatch:
        return KeyboardBatch(self.spec, self.settings, size)

    def sources(self) -> list[Path]:
        return self._levels
