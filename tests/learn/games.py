"""Tiny Gymnasium and PettingZoo environments with known best scores."""

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete
from pettingzoo import ParallelEnv

SIGNS = 3


class Signs(ParallelEnv):
    """Each agent sees a sign of its own, and is paid 1 for naming it in one of the last `paid` rounds.

    With `leaves_after`, the first agent's game ends after that many rounds.
    """

    metadata = {"name": "signs"}  # noqa: RUF012

    def __init__(self, agents=2, rounds=3, paid=1, truncates=True, leaves_after=None):
        self.possible_agents = [f"agent_{number}" for number in range(agents)]
        self.rounds, self.paid, self.truncates, self.leaves_after = rounds, paid, truncates, leaves_after
        self.space = Discrete(SIGNS)

    def observation_space(self, agent):
        return self.space

    def action_space(self, agent):
        return self.space

    def reset(self, seed=None, options=None):
        self.rng, self.round, self.agents = np.random.default_rng(seed), 0, self.possible_agents[:]
        return self._show(), {agent: {} for agent in self.agents}

    def step(self, actions):
        self.round += 1
        playing, over = self.agents, self.round == self.rounds
        pays = self.round > self.rounds - self.paid
        rewards = {agent: float(pays and actions[agent] == self.signs[agent]) for agent in playing}
        terminated = dict.fromkeys(playing, over and not self.truncates)
        if self.round == self.leaves_after:
            terminated[playing[0]], rewards[playing[0]] = True, -7.0
        truncated = {agent: over and not terminated[agent] for agent in playing}
        shown = self._show()
        self.agents = [agent for agent in playing if not (over or terminated[agent])]
        return shown, rewards, terminated, truncated, {agent: {} for agent in playing}

    def _show(self):
        self.signs = dict(zip(self.agents, self.rng.integers(SIGNS, size=len(self.agents)).tolist(), strict=True))
        return self.signs


class Echo(gymnasium.Env):
    """Pays `scale` for naming the sign, in each of 4 steps. An instance pays nothing in its first `silent` steps."""

    observation_space = action_space = Discrete(SIGNS)

    def __init__(self, scale=1.0, silent=0):
        self.scale, self.silent = scale, silent

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age, self.sign = 0, int(self.np_random.integers(SIGNS))
        return self.sign, {}

    def step(self, action):
        self.age += 1
        self.silent -= 1
        reward = self.scale * float(action == self.sign and self.silent < 0)
        self.sign = int(self.np_random.integers(SIGNS))
        return self.sign, reward, False, self.age == 4, {}
