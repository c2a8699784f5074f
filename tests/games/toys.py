"""Tiny games with known answers."""

import threading
from functools import cache

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]


class Nim(AECEnv):
    """Take 1 to 3 stones. Who takes the last wins, so a player should leave a multiple of 4."""

    metadata = {"name": "nim", "render_modes": ["ansi"]}  # noqa: RUF012
    actions = 3

    def __init__(self, stones=9):
        super().__init__()
        self.start = stones
        self.possible_agents = ["first", "second"]
        mask = spaces.Box(0, 1, (self.actions,), np.int8)
        self._seen = spaces.Dict({"observation": spaces.Box(0, 30, (1,), np.int8), "action_mask": mask})
        self._moves = spaces.Discrete(self.actions)

    def observation_space(self, agent):
        return self._seen

    def action_space(self, agent):
        return self._moves

    def reset(self, seed=None, options=None):
        self.rng = np.random.default_rng(seed)
        self.stones = self.start
        self.agents = list(self.possible_agents)
        self.agent_selection = "first"
        self.rewards = dict.fromkeys(self.agents, 0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos = {agent: {} for agent in self.agents}

    def observe(self, agent):
        mask = (np.arange(self.actions) < self.stones).astype(np.int8)
        return {"observation": np.array([self.stones], np.int8), "action_mask": mask}

    def step(self, action):
        if self.terminations[self.agent_selection]:
            return self._was_dead_step(action)
        assert action < self.stones
        self.stones -= int(action) + 1
        self._pass_turn(1 if self.stones == 0 else None)

    def _pass_turn(self, payment):
        mover = self.agent_selection
        self.agent_selection = other = "second" if mover == "first" else "first"
        if payment is not None:
            self.rewards = {mover: payment, other: -payment}
            self.terminations = dict.fromkeys(self.agents, True)
            self._accumulate_rewards()

    def render(self):
        return f"{self.stones} stones"


class LockedNim(Nim):
    """Holds something that cannot be pickled."""

    def reset(self, seed=None, options=None):
        super().reset(seed)
        self.lock = threading.Lock()


class HookedNim(LockedNim):
    def save_snapshot(self):
        return self.stones, self.agent_selection

    def load_snapshot(self, snapshot):
        self.reset()
        self.stones, self.agent_selection = snapshot


class EngineNim(Nim):
    """Keeps its stones outside the object, under a handle, as a compiled engine would."""

    piles = {}  # noqa: RUF012

    def __init__(self):
        super().__init__()
        self.handle = len(self.piles)
        self.piles[self.handle] = 0

    stones = property(lambda self: self.piles[self.handle], lambda self, value: self.piles.update({self.handle: value}))


class Guess(Nim):
    """The first player guesses a card that it cannot see, and wins 1 or loses 1. Or it folds, and loses 0.1.

    There are three cards, so a fair player folds and a cheat never does.
    """

    actions = 4
    fold = 3

    def reset(self, seed=None, options=None):
        super().reset(seed)
        self.card = int(self.rng.integers(3))

    def step(self, action):
        if self.terminations[self.agent_selection]:
            return self._was_dead_step(action)
        self._pass_turn(-0.1 if action == self.fold else 1 if action == self.drawn() else -1)

    def drawn(self):
        return self.card


class FairGuess(Guess):
    def resample_hidden(self, seed):
        self.card = int(np.random.default_rng(seed).integers(3))


class Dice(Guess):
    """The card is drawn only after the guess. The hook leaves the generator alone."""

    def drawn(self):
        return int(self.rng.integers(3))

    def resample_hidden(self, seed):
        pass


class CarelessGuess(Guess):
    def resample_hidden(self, seed):
        self.stones = 4 + seed % 5


def perfect_nim(observation, mask):
    return max(int(observation["observation"][0]) % 4, 1) - 1


def first_legal(observation, mask):
    return int(np.argmax(mask))


def always_three(observation, mask):
    return 2


@cache
def tic_tac_toe_value(own, other):
    """For the player to move, by exhaustive minimax. Each side's cells are a frozenset."""
    if any(other.issuperset(line) for line in LINES):
        return -1
    return max((-tic_tac_toe_value(other, own | {cell}) for cell in set(range(9)) - own - other), default=0)


def perfect_tic_tac_toe(observation, mask):
    """Any of the optimal moves."""
    own, other = (frozenset(np.flatnonzero(observation["observation"][..., plane]).tolist()) for plane in (0, 1))
    values = {cell: -tic_tac_toe_value(other, own | {cell}) for cell in np.flatnonzero(mask).tolist()}
    return np.random.choice([cell for cell, value in values.items() if value == max(values.values())])
