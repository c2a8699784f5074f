"""Who the learner meets in a competitive game: itself, its past selves, the expert or a random player."""

import copy
from collections import deque
from enum import IntEnum
from typing import Any

import numpy as np
import torch

from pipeline.actions.observations import TimeStep
from pipeline.envs.contract import BatchEnv
from pipeline.evaluation.players import ExpertPlayer, Player, PolicyPlayer, RandomPlayer, ask
from pipeline.learn.settings import Opponents
from pipeline.policy.decoder import Decoder
from pipeline.policy.layers import copy_of


class Role(IntEnum):
    """Who holds a seat."""

    LEARNER = 0
    PAST = 1
    EXPERT = 2
    RANDOM = 3


class League:
    """Self-play: assigns opponents to episodes, and makes their moves.

    `roles` [B, S] says who holds each seat. In a team game the learner holds them all.
    `pool` has the learner's latest snapshots, from which its past selves are drawn.
    """

    def __init__(
        self,
        env: BatchEnv,
        decoder: Decoder,
        settings: Opponents,
        expert: str | None,
        rng: np.random.Generator,
        generator: torch.Generator,
    ) -> None:
        self.network = decoder.network
        self.settings = settings
        self.rng = rng
        self.roles = np.full((env.size, len(env.spec.seats)), Role.LEARNER.value)
        self.pool: deque[dict[str, torch.Tensor]] = deque(maxlen=settings.pool_size)
        self.players: dict[Role, Player] = {}
        shares = np.array([settings.latest, settings.past, settings.expert, settings.random])
        self.shares = shares / shares.sum()
        if not env.spec.competitive:
            return
        rules = decoder.decoding.rules
        if settings.past:
            past = Decoder(copy_of(decoder.network), decoder.decoding)
            self.players[Role.PAST] = PolicyPlayer(env, past, generator)
        if settings.expert:
            assert expert is not None, "the config is checked for an expert"
            self.players[Role.EXPERT] = ExpertPlayer(env, expert, rules)
        if settings.random:
            self.players[Role.RANDOM] = RandomPlayer(env, rules, rng)

    def seat(self, rows: np.ndarray, groups: np.ndarray | None = None) -> None:
        """For new episodes, draw one kind of opponent and the learner's seat among them.

        Rows with the same value in `groups`, int [n], get the same draw.
        """
        if not self.players:
            return
        self.roles[rows] = self.rng.choice(len(Role), (len(rows), 1), p=self.shares)
        self.roles[rows, self.rng.integers(self.roles.shape[1], size=len(rows))] = Role.LEARNER
        if groups is not None:
            _, first, group = np.unique(groups, return_index=True, return_inverse=True)
            self.roles[rows] = self.roles[rows[first[group]]]
        for player in self.players.values():
            player.reset_state(rows)

    @property
    def watching(self) -> np.ndarray:
        """bool [B, S]: the seats whose players read observations."""
        return (self.roles == Role.LEARNER) | (self.roles == Role.PAST)

    def move(self, timestep: TimeStep, picks: np.ndarray) -> np.ndarray:
        """Fill in the opponents' picks. Returns the rows where the learner is to act."""
        acting = self.roles[np.arange(len(picks)), timestep.seat]
        for role, player in self.players.items():
            ask(player, timestep, np.flatnonzero(acting == role), picks)
        return np.flatnonzero(acting == Role.LEARNER)

    def rotate(self, update: int) -> None:
        """Before each rollout, send in one past self: one network is one forward pass a step."""
        past = self.players.get(Role.PAST)
        if isinstance(past, PolicyPlayer):
            if update % self.settings.snapshot_every == 0:
                self.pool.append(copy.deepcopy(self.network.state_dict()))
            past.actor.decoder.network.load_state_dict(self.pool[self.rng.integers(len(self.pool))])

    def state_dict(self) -> dict[str, Any]:
        """The roles, the pool and the past self's hidden state, for a checkpoint."""
        past = self.players.get(Role.PAST)
        rnn_state = past.actor.state if isinstance(past, PolicyPlayer) else None
        return {
            "roles": torch.from_numpy(self.roles),
            "pool": list(self.pool),
            "memory": None if rnn_state is None else rnn_state.cpu(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Undoes `state_dict`."""
        self.roles = state["roles"].cpu().numpy()
        self.pool.extend(state["pool"])
        past = self.players.get(Role.PAST)
        if isinstance(past, PolicyPlayer) and past.actor.state is not None:
            past.actor.state.copy_(state["memory"])
