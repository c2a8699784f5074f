"""One batch environment and a fixed list of seeds, on which any number of players are compared."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from pipeline.actions.constraints import PickRules
from pipeline.envs.contract import BatchEnv, Environment
from pipeline.evaluation.matches import Match, play_match
from pipeline.evaluation.players import (
    ExpertPlayer,
    Player,
    PlayerFactory,
    PolicyPlayer,
    policy_player,
    random_player,
    scripted_player,
)
from pipeline.evaluation.repeats import RepeatFinder, opening_for
from pipeline.evaluation.seeds import validation_seeds
from pipeline.evaluation.settings import EvaluationSettings

if TYPE_CHECKING:
    from pipeline.policy.decoder import Decoder

EXPERT_TRIALS = 256
OPPONENTS_SEED = 1
"""Challengers draw their random numbers from seed 0."""


def batch_size(environment: Environment, seeds: int, most: int) -> int:
    """How many episodes of a match on this many seeds to play at once."""
    episodes = seeds * (len(environment.spec.seats) if environment.spec.competitive else 1)
    return environment.most_rows(min(most, episodes))


class Arena:
    """Evaluates players on one batch environment and one list of seeds, so that their scores are paired.

    In a competitive game a player meets each of the `opponents` on every seed.
    Without any it meets the scripted `expert` or, failing that, random play.
    """

    def __init__(
        self,
        env: BatchEnv,
        seeds: np.ndarray,
        settings: EvaluationSettings,
        expert: str | None,
        opponents: Mapping[str, PlayerFactory] | None = None,
    ) -> None:
        self.env = env
        self.seeds = seeds
        self.settings = settings
        self.rules = PickRules.of(env.spec.actions)
        default = {"random": random_player} if expert is None else {"expert": partial(scripted_player, expert)}
        self.opponents: Mapping[str, PlayerFactory] = (opponents or default) if env.spec.competitive else {}
        self._repeats = RepeatFinder(env, seeds)

    def random(self) -> Player:
        """A player of uniformly random legal actions."""
        return random_player(self.env, 0)

    def expert(self, name: str) -> Player:
        """The environment's scripted expert of this name."""
        return scripted_player(name, self.env, 0)

    def policy(self, decoder: "Decoder") -> PolicyPlayer:
        """A policy as a player: greedy, or sampling from a fixed seed, as the settings say."""
        return policy_player(decoder, self.settings.greedy, self.env, 0)

    def opponent(self) -> Player | None:
        """The first opponent of a competitive game. None for one agent or a team."""
        return next((make(self.env, OPPONENTS_SEED) for make in self.opponents.values()), None)

    @cached_property
    def openings(self) -> dict[str, int]:
        """By opponent: how many random moves its games begin with, because nothing else would make them differ."""
        wanted = self.opponents if self.settings.openings else {}
        return {name: opening_for(make(self.env, OPPONENTS_SEED)) for name, make in wanted.items()}

    def fitness(self, player: Player) -> float:
        """The player's mean objective, where higher is better, or else its mean score."""
        match = self.play(player, audit=False)
        return float(self.env.spec.fitness(match.scores, match.metrics).mean())

    def play(
        self,
        player: Player,
        *,
        seeds: int | None = None,
        audit: bool = True,
        advance: Callable[[float], None] = lambda share: None,
    ) -> Match:
        """The match on every seed, or on so many of the first `seeds`. Those against several opponents are pooled."""
        if not self.opponents:
            return self._play(player, None, 0, seeds, audit, advance)
        matches: dict[str, Match] = {}
        for name, make in self.opponents.items():
            matches[name] = self._play(
                player,
                make(self.env, OPPONENTS_SEED),
                self.openings.get(name, 0),
                seeds,
                audit,
                lambda share: advance((len(matches) + share) / len(self.opponents)),
            )
        return Match.pooled(matches)

    def _play(
        self,
        player: Player,
        opponent: Player | None,
        opening: int,
        count: int | None,
        audit: bool,
        advance: Callable[[float], None],
    ) -> Match:
        """Seeds that are known to repeat the first are counted without being played."""
        seeds = self.seeds[:count]
        if not opening and (trial := self._repeats.trial(player, opponent)):
            return trial.repeated(len(seeds))
        return play_match(self.env, player, seeds, opponent, opening=opening, audit=audit, advance=advance)


def best_expert(environment: Environment, rules: PickRules) -> str | None:
    """The expert with the best score under `rules` on validation seeds; in a game, against random play."""
    if len(environment.experts) < 2:
        return next(iter(environment.experts), None)
    with environment.make(environment.most_rows(EXPERT_TRIALS)) as env:
        arena = Arena(env, validation_seeds(EXPERT_TRIALS), EvaluationSettings(), expert=None)
        return max(environment.experts, key=lambda name: arena.fitness(ExpertPlayer(env, name, rules)))
