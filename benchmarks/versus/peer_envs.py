"""Our environments as MaskablePPO takes them, with the features and scales that our policy is given."""

import multiprocessing
import os
import select
from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv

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


class PlainVector(VecEnv):
    """What SB3 asks of a vector environment besides stepping. A subclass keeps `_masks` up to date."""

    render_mode = None
    _masks: np.ndarray

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def env_method(self, *_: Any, **__: Any) -> Any:
        """The trainer calls only `action_masks`."""
        return self._masks

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [None] * self.num_envs

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise NotImplementedError

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs

    def close(self) -> None:
        """There is nothing to release."""


class LeanVector(PlainVector):
    """`DummyVecEnv` without its copies of the infos. It reports only what the trainer reads: a truncation."""

    def __init__(self, build: Callable[[], Any], size: int) -> None:
        self._envs = [build() for _ in range(size)]
        super().__init__(size, self._envs[0].observation_space, self._envs[0].action_space)

    def reset(self) -> np.ndarray:
        return self._show([env.reset(seed=seed)[0] for env, seed in zip(self._envs, self._seeds, strict=True)])

    def step_wait(self) -> Any:
        steps = []
        for env, action in zip(self._envs, self._actions.tolist(), strict=True):
            observation, reward, terminated, truncated, _ = env.step(action)
            info = {}
            if truncated and not terminated:
                info = {"TimeLimit.truncated": True, "terminal_observation": observation}
            if terminated or truncated:
                observation, _ = env.reset()
            steps.append((observation, reward, terminated or truncated, info))
        observations, rewards, done, infos = zip(*steps, strict=True)
        return self._show(observations), np.array(rewards, np.float32), np.array(done), list(infos)

    def _show(self, observations: Any) -> np.ndarray:
        self._masks = np.array([env.action_masks() for env in self._envs], bool)
        return np.array(observations, self.observation_space.dtype)


class TwoProcesses(PlainVector):
    """Steps half of the environments here, and the other half at the same time in a forked process.

    `build` makes a vector environment of a given size. Both processes poll, as waking one costs more than a step.
    """

    def __init__(self, build: Callable[[int], PlainVector], size: int) -> None:
        self._own = build(size // 2)
        self._pipe, other_end = multiprocessing.Pipe()
        self._worker = multiprocessing.get_context("fork").Process(
            target=self._serve, args=(build(size - size // 2), other_end), daemon=True
        )
        self._worker.start()
        other_end.close()
        super().__init__(size, self._own.observation_space, self._own.action_space)

    def reset(self) -> np.ndarray:
        seed = self._seeds[0] or 0
        self._pipe.send(seed + self._own.num_envs)
        return self._join(self._answer(self._own, seed))[0]

    def step_wait(self) -> Any:
        self._pipe.send(self._actions[self._own.num_envs :].tolist())
        return self._join(self._answer(self._own, self._actions[: self._own.num_envs]))

    def close(self) -> None:
        self._worker.kill()
        self._worker.join()
        self._pipe.close()

    def _join(self, own: tuple) -> tuple:
        *joined, self._masks = (
            first + second if isinstance(first, list) else np.concatenate([first, second])
            for first, second in zip(own, self._receive(self._pipe), strict=True)
        )
        return tuple(joined)

    def _serve(self, half: PlainVector, pipe: Connection) -> None:
        self._pipe.close()  # so that the pipe ends if the trainer dies
        with suppress(EOFError):
            while True:
                pipe.send(self._answer(half, self._receive(pipe)))

    @staticmethod
    def _answer(half: PlainVector, request: Any) -> tuple:
        """Resets for a seed, and steps for actions. The masks come last."""
        if isinstance(request, int):
            half.seed(request)
            return half.reset(), half._masks
        return *half.step(np.asarray(request)), half._masks

    @staticmethod
    def _receive(pipe: Connection) -> Any:
        while not select.select([pipe], [], [], 0)[0]:
            os.sched_yield()
        return pipe.recv()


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
