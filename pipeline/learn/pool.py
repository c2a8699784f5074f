"""The opponent pool of self-play, from which hard opponents are drawn more often than easy ones."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from pipeline.envs.contract import BatchEnv
from pipeline.evaluation.players import Player, PolicyPlayer
from pipeline.policy.decoder import Decoder
from pipeline.policy.layers import copy_of

EVEN = 0.5
"""The learner's win rate against a member that it has not met."""
MEMORY_GAMES = 100
"""A win rate is a moving average over about this many games."""
LEAST_WEIGHT = 0.01
"""Keeps a beaten member in play, so that it shows if the learner forgets how to beat it."""


def hardness(win_rates: np.ndarray) -> np.ndarray:
    """Each member's chance to be drawn: prioritised fictitious self-play, as in AlphaStar (Vinyals et al. 2019)."""
    weights = (1 - win_rates) ** 2 + LEAST_WEIGHT
    return weights / weights.sum()


class Pool:
    """The user's `named` players, and then the learner's latest `snapshots`, oldest first.

    win_rates  [members]  the learner's against each. A draw counts half
    drawn      int [B]    the member that each row's episode began with
    current               the member that new episodes get. One for a whole rollout keeps forward passes few
    """

    def __init__(
        self, env: BatchEnv, decoder: Decoder, size: int, named: Sequence[Player], generator: torch.Generator
    ) -> None:
        self.named = list(named)
        self.snapshots: deque[PolicyPlayer] = deque(maxlen=size)
        self.win_rates = np.full(len(named), EVEN)
        self.drawn = np.zeros(env.size, np.int64)
        self.current = 0
        self._learner = PolicyPlayer(env, decoder, generator)
        self.memory = self._learner.actor.state  # a row has one opponent, so recurrent snapshots share one array

    def __len__(self) -> int:
        return len(self.win_rates)

    def __getitem__(self, member: int) -> Player:
        return self.named[member] if member < len(self.named) else self.snapshots[member - len(self.named)]

    def add_snapshot(self) -> PolicyPlayer:
        """Freeze a copy of the learner. In a full pool it replaces the oldest, whose episodes go to the next oldest."""
        if len(self.snapshots) == self.snapshots.maxlen:
            self.win_rates = np.delete(self.win_rates, len(self.named))
            self.drawn[self.drawn > len(self.named)] -= 1
        learner = self._learner
        decoder = learner.actor.decoder
        snapshot = PolicyPlayer(learner.env, Decoder(copy_of(decoder.network), decoder.decoding), learner.generator)
        snapshot.actor.state = self.memory
        self.snapshots.append(snapshot)
        self.win_rates = np.append(self.win_rates, EVEN)
        return snapshot

    def draw(self, rng: np.random.Generator) -> None:
        """Choose the member that new episodes get from now on."""
        self.current = int(rng.choice(len(self), p=hardness(self.win_rates)))

    def begin(self, rows: np.ndarray) -> None:
        """These rows start new episodes."""
        self.drawn[rows] = self.current
        for player in (self._learner, *self.named):
            player.reset_state(rows)

    def record(self, rows: np.ndarray, outcomes: np.ndarray) -> None:
        """The learner's results against the pool in these rows: 1 for a win and 0 for a loss."""
        for member, outcome in zip(self.drawn[rows], outcomes, strict=True):
            self.win_rates[member] += (outcome - self.win_rates[member]) / MEMORY_GAMES

    def state_dict(self) -> dict[str, Any]:
        """For a checkpoint. A named player's memory and random numbers are left out."""
        return {
            "pool": [snapshot.actor.decoder.network.state_dict() for snapshot in self.snapshots],
            "memory": None if self.memory is None else self.memory.cpu(),
            "win_rates": torch.from_numpy(self.win_rates),
            "drawn": torch.from_numpy(self.drawn),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Undoes `state_dict`. The first release stored only `pool` and `memory`."""
        for weights in state["pool"]:
            self.add_snapshot().actor.decoder.network.load_state_dict(weights)
        if self.memory is not None and state["memory"] is not None:
            self.memory.copy_(state["memory"])
        if "win_rates" in state:
            self.win_rates = state["win_rates"].cpu().numpy()
            self.drawn = state["drawn"].cpu().numpy()
