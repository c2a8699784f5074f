"""Small problems of choosing among items, each with a known answer."""

from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

QUICK = {
    "tracking.enabled": False,
    "effort": "smoke",
    "trainer.accelerator": "cpu",
    "checks": {"steps": 60, "branch_steps": 10, "repeat_steps": 10, "deterministic": False},
    "ppo": {"num_envs": 16, "num_steps": 16, "minibatch_size": 64, "lr": 0.01, "validation_episodes": 8},
    "policy": {"hidden": 16, "critic_hidden": 16},
    "evaluation.episodes": 16,
}


class Queue(gymnasium.Env):
    """One machine and weighted jobs. Smith's rule, the most weight for its duration first, is optimal.

    A row is duration, weight and whether the job waits. A file lists the durations and weights, a job a line.
    With `idles`, a last action wastes a unit of time, once.
    """

    def __init__(self, jobs=6, path=None, fixed=False, idles=False):
        self.given = None if path is None else np.loadtxt(path)
        self.fixed = fixed
        self.idles = idles
        self.resize(jobs if path is None else len(self.given))

    def resize(self, jobs):
        self.observation_space = spaces.Box(0, 9, (jobs, 3), np.float32)
        self.action_space = spaces.Discrete(jobs + self.idles)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        rng = np.random.default_rng(0) if self.fixed else self.np_random
        jobs = np.loadtxt(options["instance"]) if options else self.given
        jobs = rng.integers(1, 10, (self.observation_space.shape[0], 2)) if jobs is None else jobs
        self.resize(len(jobs))
        self.table = np.column_stack([jobs, np.ones(len(jobs))]).astype(np.float32)
        self.time = self.cost = 0.0
        self.may_idle = self.idles
        return self.table.copy(), {}

    def step(self, action):
        assert self.action_masks()[action]
        idle = action == len(self.table)
        duration = 1.0 if idle else float(self.table[action, 0])
        cost = duration * float(self.table[:, 1] @ self.table[:, 2])
        self.time += duration
        self.cost += cost
        self.may_idle &= not idle
        self.table[action : action + 1, 2] = 0
        return self.table.copy(), -cost, not self.table[:, 2].any(), False, {"cost": self.cost, "mean": 1, "note": "x"}

    def action_masks(self):
        return np.append(self.table[:, 2] > 0, [self.may_idle] * self.idles).astype(bool)


class Gusty(Queue):
    """Its costs are drawn as it goes."""

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward + self.np_random.normal(), *rest


def smith(table, mask):
    return int(np.where(mask[: len(table)], table[:, 1] / table[:, 0], -1).argmax())


def play(env, act, seed=0, options=None):
    """The cost of one episode."""
    observation, _ = env.reset(seed=seed, options=options)
    done = False
    while not done:
        observation, _, done, _, info = env.step(act(observation, env.action_masks()))
    return info["cost"]


def write_queues(folder, *sizes, seed=0):
    Path(folder).mkdir()
    for index, size in enumerate(sizes):
        np.savetxt(f"{folder}/q{index}.txt", np.random.default_rng([seed, index]).integers(1, 10, (size, 2)), "%d")
    return sorted(Path(folder).iterdir())
