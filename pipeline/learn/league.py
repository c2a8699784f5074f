"""Who the learner meets in a competitive game: itself, the pool, the expert or a random player."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np
import torch

from pipeline.actions.observations import TimeStep
from pipeline.envs.contract import BatchEnv
from pipeline.evaluation.matches import share_beaten
from pipeline.evaluation.players import ExpertPlayer, Player, RandomPlayer, ask
from pipeline.learn.pool import Pool
from pipeline.learn.settings import Opponents
from pipeline.policy.decoder import Decoder


class Role(IntEnum):
    """Who holds a seat."""

    LEARNER = 0
    POOL = 1
    EXPERT = 2
    RANDOM = 3


class League:
    """Self-play: assigns opponents to episodes, and makes their moves.

    roles    int [B, S]  who holds each seat. In a team game the learner holds them all
    moves    int [B]     the moves so far in each row's episode
    opening  int [B]     how many of its first moves are random, whoever is to act
    """

    def __init__(
        self,
        env: BatchEnv,
        decoder: Decoder,
        settings: Opponents,
        expert: str | None,
        named: Sequence[Player],
        rng: np.random.Generator,
        generator: torch.Generator,
    ) -> None:
        self.settings = settings
        self.rng = rng
        self.competitive = env.spec.competitive
        self.roles = np.full((env.size, len(env.spec.seats)), Role.LEARNER.value)
        self.moves = np.zeros(env.size, np.int64)
        self.opening = np.zeros(env.size, np.int64)
        self.pool = Pool(env, decoder, settings.pool_size, named, generator)
        shares = np.array([settings.latest, settings.past, settings.expert, settings.random])
        self.shares = shares / shares.sum()
        rules = decoder.decoding.rules
        self.players: dict[Role, Player] = {}
        if settings.expert and self.competitive:
            assert expert is not None, "the config is checked for an expert"
            self.players[Role.EXPERT] = ExpertPlayer(env, expert, rules)
        self.players[Role.RANDOM] = RandomPlayer(env, rules, rng)

    def seat(self, rows: np.ndarray, groups: np.ndarray | None = None) -> None:
        """For new episodes, draw one kind of opponent and the learner's seat among them.

        Rows with the same value in `groups`, int [n], get the same draw.
        """
        if not self.competitive:
            return
        self.roles[rows] = self.rng.choice(len(Role), (len(rows), 1), p=self.shares)
        self.roles[rows, self.rng.integers(self.roles.shape[1], size=len(rows))] = Role.LEARNER
        if groups is not None:
            _, first, group = np.unique(groups, return_index=True, return_inverse=True)
            self.roles[rows] = self.roles[rows[first[group]]]
        if self.settings.random_opening:
            self.opening[rows] = self.rng.uniform(0, self.settings.random_opening * self.moves[rows])
        self.moves[rows] = 0
        self.pool.begin(rows)

    @property
    def watching(self) -> np.ndarray:
        """bool [B, S]: the seats whose players may read observations."""
        return self.roles <= Role.POOL.value

    def move(self, timestep: TimeStep, picks: np.ndarray) -> np.ndarray:
        """Fill in the opponents' picks, and those of the opening. Returns the rows where the learner is to act."""
        if not self.competitive:
            return np.arange(len(picks))
        acting = self.roles[np.arange(len(picks)), timestep.seat]
        acting[self.moves < self.opening] = Role.RANDOM
        self.moves += 1
        pooled = np.flatnonzero(acting == Role.POOL)
        for member in np.unique(self.pool.drawn[pooled]).tolist():
            ask(self.pool[member], timestep, pooled[self.pool.drawn[pooled] == member], picks)
        for role, player in self.players.items():
            ask(player, timestep, np.flatnonzero(acting == role), picks)
        return np.flatnonzero(acting == Role.LEARNER)

    def record(self, rows: np.ndarray, scores: np.ndarray) -> None:
        """Tell the pool how the learner did against it in these finished rows. `scores` are [n, S]."""
        if not self.competitive:
            return
        roles = self.roles[rows]
        pooled = (roles == Role.POOL).any(1)
        if pooled.any():
            self.pool.record(rows[pooled], share_beaten(scores[pooled], roles[pooled] == Role.LEARNER))

    def rotate(self, update: int) -> None:
        """Before each rollout: take a snapshot of the learner if one is due, and draw a member of the pool."""
        if self.competitive and self.settings.past:
            if update % self.settings.snapshot_every == 0:
                self.pool.add_snapshot()
            self.pool.draw(self.rng)

    def state_dict(self) -> dict[str, Any]:
        """For a checkpoint."""
        arrays = {"roles": self.roles, "moves": self.moves, "opening": self.opening}
        return {name: torch.from_numpy(array) for name, array in arrays.items()} | self.pool.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Undoes `state_dict`. The first release had no openings."""
        self.roles = state["roles"].cpu().numpy()
        if "moves" in state:
            self.moves = state["moves"].cpu().numpy()
            self.opening = state["opening"].cpu().numpy()
        self.pool.load_state_dict(state)
