"""The city as MaskablePPO learns it fastest: a sorted shortlist of slots, one build a step, each paid at once."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from benchmarks.versus.peer_envs import BatchVector, feature_scales
from pipeline.actions.constraints import ActionMask, first_mask
from pipeline.evaluation.seeds import training_seeds
from pipeline.games.city import City

SLOTS = 8
_ROW = np.zeros(1, np.int64)


class Shortlist:
    """A batch of cities that shows the `SLOTS` best slots by the environment's own `priority`, best first.

    Action `rank * types + type` builds, and the last action ends the decision. So does its last allowed build.
    An observation is the city's features, those of each slot shown, and the share of the builds already made.
    """

    def __init__(self, city: City, size: int) -> None:
        self.batch = city.make(size)
        self._settings = city.settings
        self._scales = feature_scales(city)
        self._types = len(city.settings.types)
        self._rows = np.arange(size)
        self.action_count = SLOTS * self._types + 1
        self.feature_count = len(self._scales) + SLOTS * len(city.spec.observations.point_features) + 1

    def look(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's observation and action mask."""
        timestep = self.batch.observe()
        action_mask = timestep.action_mask
        size = len(self._rows)
        self._slots = np.argsort(-action_mask.priority, axis=1, kind="stable")[:, :SLOTS]
        shown = (self._rows[:, None], self._slots)
        builds = first_mask(
            ActionMask(action_mask.legal[shown], action_mask.cost[shown], action_mask.budget), self.batch.spec.actions
        )
        parts = [
            timestep.observation.features * self._scales,
            timestep.observation.points[shown].reshape(size, -1),
            self.batch.state.clock["picks"][:, None] / self._settings.max_picks,
        ]
        return np.hstack(parts, dtype=np.float32), np.hstack([builds.reshape(size, -1), np.ones((size, 1), bool)])

    def play(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns each row's reward, and whether its episode has just ended. Finished rows sit out."""
        clock = self.batch.state.clock
        stops = actions == self.action_count - 1
        ranks, types = np.divmod(np.where(stops, 0, actions), self._types)
        picks = np.stack([self._slots[self._rows, ranks], types], 1)[:, None]
        paid = clock["pick_rewards"].copy()
        self.batch.build(np.flatnonzero(clock["playing"] & ~stops), picks)
        earned = clock["pick_rewards"].copy()

        ends = clock["playing"] & (stops | (clock["picks"] == self._settings.max_picks))
        step_result = self.batch.end_decisions(np.flatnonzero(ends))
        # The simulator's reward for a decision includes its builds, of which all but this one are paid already.
        so_far = np.where(ends, step_result.rewards.sum(1), earned / self._settings.reward_scale)
        return so_far - paid / self._settings.reward_scale, step_result.done


class ShortlistVector(BatchVector):
    """The shortlist as one vector environment."""

    def __init__(self, city: City, size: int) -> None:
        self._shortlist = Shortlist(city, size)
        super().__init__(self._shortlist.batch, self._shortlist.feature_count, self._shortlist.action_count)

    def _play(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._shortlist.play(actions)

    def _look(self) -> tuple[np.ndarray, np.ndarray]:
        return self._shortlist.look()


class ShortlistEnv(gymnasium.Env):
    """The shortlist as a single environment, for the peer's own vector environments."""

    def __init__(self, city: City) -> None:
        self._shortlist = Shortlist(city, 1)
        self.observation_space = spaces.Box(-np.inf, np.inf, (self._shortlist.feature_count,), np.float32)
        self.action_space = spaces.Discrete(self._shortlist.action_count)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self._shortlist.batch.reset(_ROW, training_seeds(self.np_random, 1))
        return self._look(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        rewards, done = self._shortlist.play(np.array([action]))
        return self._look(), float(rewards[0]), bool(done[0]), False, {}

    def action_masks(self) -> np.ndarray:
        return self._masks[0]

    def _look(self) -> np.ndarray:
        observations, self._masks = self._shortlist.look()
        return observations[0]
