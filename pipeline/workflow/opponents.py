"""The players that a job's settings name, for training, validation and evaluation."""

import numpy as np

from pipeline.envs.contract import BatchEnv
from pipeline.evaluation.openings import random_games
from pipeline.evaluation.players import Player, PlayerFactory
from pipeline.policy.decoder import Decoder
from pipeline.search.fairness import has_lookahead
from pipeline.tournament.ladder import Ladder
from pipeline.tournament.names import EXPERT, LOOKAHEAD, LOOKAHEAD_SIMULATIONS, RANDOM, PlayerName
from pipeline.tournament.roster import Roster
from pipeline.workflow.job import Job


def evaluation_opponents(job: Job, roster: Roster) -> dict[str, PlayerFactory]:
    """Those of `evaluation.opponent`, by name. There are none where it is auto."""
    greedy = job.config.evaluation.greedy
    return {name.text: roster.factory(name, greedy=greedy) for name in job.players["evaluation.opponent"]}


def pool_players(job: Job, roster: Roster, env: BatchEnv, seed: int) -> list[Player]:
    """Those of `ppo.opponents.players`, seated in the training batch."""
    return [roster.factory(name)(env, seed) for name in job.players["ppo.opponents.players"]]


def make_ladder(job: Job, roster: Roster, env: BatchEnv, decoder: Decoder) -> Ladder:
    """Its anchors are random play, the expert, every named player, and `lookahead` where nothing is hidden.

    It chooses the checkpoint unless the user has given an opponent to score against, or the game has an expert.
    """
    environment = job.environment
    built_in = [RANDOM, *[EXPERT] * bool(environment.experts)]
    named = job.players["evaluation.opponent"]
    names = [PlayerName.parse(text, environment, "") for text in built_in]
    anchors = {name.text: roster.factory(name) for name in (*names, *named, *job.players["ppo.opponents.players"])}
    search_seeds = _affordable_seeds(job, env) if has_lookahead(environment) else 0
    if search_seeds:
        anchors.setdefault(LOOKAHEAD, roster.factory(PlayerName.parse(LOOKAHEAD, environment, "")))
    games = job.config.ppo.validation_episodes // 2
    return Ladder(env, decoder, anchors, games, chooses=not (named or environment.experts), search_seeds=search_seeds)


def _affordable_seeds(job: Job, env: BatchEnv) -> int:
    """How many `lookahead` can play with no more simulations than training has steps between two validations."""
    ppo = job.config.ppo
    moves = np.mean([len(game) for game in random_games(env)])  # its own, in a seed's games from all seats
    return int(ppo.total_steps / ppo.validations / (moves * LOOKAHEAD_SIMULATIONS))
