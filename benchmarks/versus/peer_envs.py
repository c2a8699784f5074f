"""Our environments as MaskablePPO takes them, with the features and scales that our policy is given."""

from abc import abstractmethod
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from benchmarks.versus.peer_vectors import PlainVector
from pipeline.actions.constraints import first_mask
from pipeline.actions.picks import NO_PICK
from pipeline.envs.contract import BatchEnv, Environment
from pipeline.envs.protocols import SinglePicks, required
from pipeline.evaluation.seeds import training_seeds

_ROW = np.zeros(1, np.int64)


def feature_scales(environment: Environment) -> np.ndarray:
    return np.concatenate([np.full(f.size, f.scale, np.float32) for f in environment.spec.observations.fields])


class OnePick(gymnasium.Env):
    """One pick a step, for every seat. Where picks are optional, the last action ends the decision.

    Each pick takes effect at once, so the next observation shows it, and also the number of picks so far.
    """

    def __init__(self, environment: Environment) -> None:
        self.batch = environment.make(1)
        self._scales = feature_scales(environment)
        self._actions = environment.spec.actions
        self._optional = self._actions.min_picks == 0
        self.observation_space = spaces.Box(-np.inf, np.inf, self.reset(seed=0)[0].shape, np.float32)
        self.action_space = spaces.Discrete(len(self._mask))

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.batch.reset(_ROW, np.array([options["episode"]]) if options else training_seeds(self.np_random, 1))
        self._made = 0
        return self._look(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        pick = divmod(int(action), self._actions.layout.size)
        if self._optional and action == len(self._mask) - 1:
            pick = (NO_PICK, NO_PICK)
        elif self._made + 1 < self._actions.max_picks:
            required(self.batch, SinglePicks).place(0, *pick)
            self._made += 1
            return self._look(), 0.0, False, False, {}
        step_result, self._made = self.batch.step(np.array([[pick]])), 0
        reward = step_result.rewards[0, self._seat] if self.batch.spec.competitive else step_result.rewards.sum()
        return self._look(), float(reward), bool(step_result.terminated[0]), bool(step_result.truncated[0]), {}

    def action_masks(self) -> np.ndarray:
        return self._mask

    def _look(self) -> np.ndarray:
        timestep = self.batch.observe()
        self._seat, self._mask = timestep.seat[0], first_mask(timestep.action_mask, self._actions).flatten()
        features = timestep.observation.features[0] * self._scales
        if not self._optional:
            return features
        self._mask = np.append(self._mask, True)
        parts = [features, timestep.observation.points.ravel(), [self._made / self._actions.max_picks]]
        return np.concatenate(parts, dtype=np.float32)


class BatchVector(PlainVector):
    """One of our batch simulators as a vector environment, which leaves only the trainers to differ."""

    def __init__(self, batch: BatchEnv, features: int, actions: int) -> None:
        self.batch = batch
        self._rows = np.arange(batch.size)
        super().__init__(batch.size, spaces.Box(-np.inf, np.inf, (features,), np.float32), spaces.Discrete(actions))

    @abstractmethod
    def _play(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns each row's reward, and whether its episode is over."""

    @abstractmethod
    def _look(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns each row's observation and action mask."""

    def reset(self) -> np.ndarray:
        self._rng = np.random.default_rng(self._seeds[0] or 0)
        return self._restart(self._rows)

    def step_wait(self) -> Any:
        rewards, done = self._play(self._actions)
        return self._restart(np.flatnonzero(done)), rewards.astype(np.float32), done, [{} for _ in self._rows]

    def _restart(self, rows: np.ndarray) -> np.ndarray:
        if len(rows):
            self.batch.reset(rows, training_seeds(self._rng, len(rows)))
        observations, self._masks = self._look()
        return observations


class Batched(BatchVector):
    """A game of one pick a decision, such as mahjong."""

    def __init__(self, environment: Environment, size: int) -> None:
        self._scales = feature_scales(environment)
        super().__init__(environment.make(size), len(self._scales), environment.spec.actions.layout.size)

    def _play(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        step_result = self.batch.step(np.stack([0 * actions, actions], 1)[:, None])
        return step_result.rewards[self._rows, self._seats], step_result.done

    def _look(self) -> tuple[np.ndarray, np.ndarray]:
        timestep = self.batch.observe()
        self._seats = timestep.seat
        return timestep.observation.features * self._scales, timestep.action_mask.legal[:, 0]
