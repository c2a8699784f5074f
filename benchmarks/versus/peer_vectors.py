"""Vector environments for MaskablePPO that do less work a step than SB3's own."""

import multiprocessing
import os
import select
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv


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
