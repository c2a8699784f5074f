"""One batch environment and a fixed list of seeds, on which any number of players are compared."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from pipeline.actions.constraints import PickRules
from pipeline.envs.contract import BatchEnv, Environment
from pipeline.evaluation.matches import Match, play_match
from pipeline.evaluation.players import ExpertPlayer, Player, PolicyPlayer, RandomPlayer
from pipeline.evaluation.repeats import RepeatFinder
from pipeline.evaluation.seeds import Stream, stream, validation_seeds
from pipeline.evaluation.settings import EvaluationSettings

if TYPE_CHECKING:
    from pipeline.policy.decoder import Decoder

EXPERT_TRIALS = 256


def batch_size(environment: Environment, seeds: int, most: int) -> int:
    """How many episodes of a match on this many seeds to play at once."""
    episodes = seeds * (len(environment.spec.seats) if environment.spec.competitive else 1)
    return environment.most_rows(min(most, episodes))


class Arena:
    """Evaluates players on one batch environment and one list of seeds, so that their scores are paired.

    `expert` names the scripted opponent in a competitive game, unless the settings ask for a random one.
    """

    def __init__(self, env: BatchEnv, seeds: np.ndarray, settings: EvaluationSettings, expert: str | None) -> None:
        self.env = env
        self.seeds = seeds
        self.greedy = settings.greedy
        self.rules = PickRules.of(env.spec.actions)
        self.rival = None if settings.opponent == "random" else expert
        self._repeats = RepeatFinder(env, seeds)

    def random(self, side: int = 0) -> Player:
        """A player of uniformly random legal actions. Each `side` has a random stream of its own."""
        return RandomPlayer(self.env, self.rules, stream(side, Stream.MATCH))

    def expert(self, name: str) -> Player:
        """The environment's scripted expert of this name."""
        return ExpertPlayer(self.env, name, self.rules)

    def policy(self, decoder: "Decoder") -> PolicyPlayer:
        """A policy as a player: greedy, or sampling from a fixed seed, as the settings say."""
        import torch

        return PolicyPlayer(
            self.env, decoder, None if self.greedy else torch.Generator(decoder.network.device).manual_seed(0)
        )

    def opponent(self) -> Player | None:
        """Who fills the other seats of a competitive game. None for one agent or a team."""
        if not self.env.spec.competitive:
            return None
        return self.random(side=1) if self.rival is None else self.expert(self.rival)

    def fitness(self, player: Player) -> float:
        """The player's mean objective, where higher is better, or else its mean score."""
        match = self.play(player, audit=False)
        return float(self.env.spec.fitness(match.scores, match.metrics).mean())

    def play(self, player: Player, *, audit: bool = True, advance: Callable[[float], None] | None = None) -> Match:
        """The match on every seed. Seeds that are known to repeat the first are counted without being played."""
        opponent = self.opponent()
        if trial := self._repeats.trial(player, opponent):
            return trial.repeated(len(self.seeds))
        return play_match(self.env, player, self.seeds, opponent, audit=audit, advance=advance)


def best_expert(environment: Environment, rules: PickRules) -> str | None:
    """The expert with the best score under `rules` on validation seeds; in a game, against random play."""
    if len(environment.experts) < 2:
        return next(iter(environment.experts), None)
    with environment.make(environment.most_rows(EXPERT_TRIALS)) as env:
        arena = Arena(env, validation_seeds(EXPERT_TRIALS), EvaluationSettings(), expert=None)
        return max(environment.experts, key=lambda name: arena.fitness(ExpertPlayer(env, name, rules)))
