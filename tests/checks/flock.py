"""A Parallel environment with any number of agents."""

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

HEADINGS, ROUNDS = 4, 3


class Flock(ParallelEnv):
    """Each bird is paid for flying with its own wind, and may not fly against it. `hides` masks a legal heading too."""

    metadata = {"name": "flock"}  # noqa: RUF012

    def __init__(self, birds, truncates=False, hides=False):
        self.possible_agents = [f"bird_{index}" for index in range(birds)]
        self.truncates, self.hides = truncates, hides
        self.seen, self.headings = spaces.Discrete(HEADINGS), spaces.Discrete(HEADINGS)

    def observation_space(self, agent):
        return self.seen

    def action_space(self, agent):
        return self.headings

    def reset(self, seed=None, options=None):
        self.rng, self.round, self.agents = np.random.default_rng(seed), 0, list(self.possible_agents)
        return self.blow()

    def blow(self):
        self.winds = dict(zip(self.agents, self.rng.integers(HEADINGS, size=len(self.agents)).tolist(), strict=True))
        return dict(self.winds), {bird: {"action_mask": self.mask(wind)} for bird, wind in self.winds.items()}

    def mask(self, wind):
        mask = np.arange(HEADINGS) != (wind + 2) % HEADINGS
        mask[1] &= not (self.hides and wind == 0)
        return mask

    def step(self, actions):
        if any(heading == (self.winds[bird] + 2) % HEADINGS for bird, heading in actions.items()):
            raise ValueError("nobody flies against the wind")
        rewards = {bird: float(heading == self.winds[bird]) for bird, heading in actions.items()}
        self.round += 1
        observations, infos = self.blow()
        over, never = dict.fromkeys(self.agents, self.round == ROUNDS), dict.fromkeys(self.agents, False)
        if self.round == ROUNDS:
            self.agents = []
        return observations, rewards, *((never, over) if self.truncates else (over, never)), infos
