"""Rates a run's checkpoints as it trains. A score against a weak opponent stops rising long before skill does."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import torch

from pipeline.envs.contract import BatchEnv
from pipeline.evaluation.arena import OPPONENTS_SEED
from pipeline.evaluation.matches import play_match
from pipeline.evaluation.players import PlayerFactory, policy_player
from pipeline.evaluation.repeats import opening_for
from pipeline.evaluation.seeds import validation_seeds
from pipeline.policy.decoder import Decoder
from pipeline.policy.layers import copy_of
from pipeline.search.tree_player import TreePlayer
from pipeline.tournament.ratings import Pairing, Rating, fit, rate

RECENT = 3
"""A new checkpoint meets this many of the latest ones, and the best."""
MOST_GAMES = 256
"""For one pairing."""
SEARCH_DISCOUNT = 8
"""A player that searches is slow, so it plays this many times fewer games."""


class Ladder:
    """Plays each new checkpoint against `anchors`, which never change, and against earlier checkpoints.

    Players are numbered: the anchors, of which the first is rated 0, and then the checkpoints.
    `chooses` says that the rating, and not the validation score, decides which checkpoint is kept.
    A pairing has so many `games`, but one with a player that searches has at most `search_seeds` seeds.
    """

    def __init__(
        self,
        env: BatchEnv,
        decoder: Decoder,
        anchors: Mapping[str, PlayerFactory],
        games: int,
        *,
        chooses: bool,
        search_seeds: int = MOST_GAMES,
    ) -> None:
        self.env = env
        self.decoder = decoder
        self.anchors = list(anchors.values())
        self.chooses = chooses
        self.seeds = max(2, min(games, MOST_GAMES) // len(env.spec.seats))
        self.search_seeds = max(1, min(self.seeds // SEARCH_DISCOUNT, search_seeds))
        self.steps: list[int] = []
        self.pairings: list[Pairing] = []
        self.best = 0
        self.latest_rating = 0.0
        self._kept: dict[int, Decoder] = {}

    @property
    def latest_is_best(self) -> bool:
        return self.best == len(self.steps) - 1

    def add(self, step: int) -> None:
        """Rate the network as it is now, after so many environment steps."""
        latest = len(self.steps)
        first = len(self.anchors)
        player = policy_player(self.decoder, True, self.env, 0)
        opening = opening_for(player)
        earlier = {first + index: partial(policy_player, kept, True) for index, kept in self._kept.items()}
        for number, make in (dict(enumerate(self.anchors)) | earlier).items():
            opponent = make(self.env, OPPONENTS_SEED + latest)
            count = self.search_seeds if isinstance(opponent, TreePlayer) else self.seeds
            match = play_match(self.env, player, validation_seeds(count), opponent, opening=opening, audit=False)
            self.pairings.append(Pairing(first + latest, number, match.outcomes))
        self.steps.append(step)
        ratings = fit(self.pairings, anchor=0)[first:]
        if ratings[latest] >= ratings[self.best]:
            self.best = latest
        self._kept[latest] = self._frozen()
        self._kept = {
            index: kept for index, kept in self._kept.items() if index == self.best or latest - index < RECENT
        }
        self.latest_rating = float(ratings[latest])

    def ratings(self) -> dict[int, Rating]:
        """Each checkpoint's rating by its step, fitted to all the games so far."""
        ratings = rate(self.pairings, anchor=0)[len(self.anchors) :] if self.steps else []
        return dict(zip(self.steps, ratings, strict=True))

    def state_dict(self) -> dict[str, Any]:
        """For a checkpoint."""
        return {
            "anchors": len(self.anchors),
            "steps": list(self.steps),
            "pairings": [(first, second, torch.from_numpy(outcomes)) for first, second, outcomes in self.pairings],
            "best": self.best,
            "kept": {index: kept.network.state_dict() for index, kept in self._kept.items()},
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Undoes `state_dict`. With other anchors than the checkpoint had, rating starts afresh."""
        if state["anchors"] != len(self.anchors):
            return
        self.steps = list(state["steps"])
        self.pairings = [Pairing(first, second, np.asarray(own.cpu())) for first, second, own in state["pairings"]]
        self.best = state["best"]
        for index, weights in state["kept"].items():
            self._kept[index] = self._frozen()
            self._kept[index].network.load_state_dict(weights)

    def _frozen(self) -> Decoder:
        return Decoder(copy_of(self.decoder.network), self.decoder.decoding)
