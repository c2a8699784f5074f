"""A round robin: every player meets every other on the same seeds, from every seat."""

from collections.abc import Callable, Mapping
from itertools import combinations, permutations
from typing import Any

import numpy as np

from pipeline.envs.contract import BatchEnv
from pipeline.evaluation.arena import OPPONENTS_SEED
from pipeline.evaluation.intervals import interval
from pipeline.evaluation.matches import Match, play_match
from pipeline.evaluation.players import PlayerFactory
from pipeline.evaluation.repeats import opening_for
from pipeline.tournament.ratings import Pairing, rate

FORMAT = {"format": "maskwright-tournament", "format_version": 1}


def round_robin(
    env: BatchEnv,
    players: Mapping[str, PlayerFactory],
    seeds: np.ndarray,
    *,
    openings: bool = True,
    advance: Callable[[float, str], None] = lambda share, note: None,
) -> dict[str, Any]:
    """Play it, and return the content of `tournament.json`.

    With more than two seats a player meets copies of one other at a time, so each pair plays two matches.
    If `openings` are allowed and any player is deterministic, every game begins with random moves.
    """
    names = list(players)
    factories = list(players.values())
    opening = opening_for(*(make(env, 0) for make in factories)) if openings else 0
    pairs = list((combinations if len(env.spec.seats) == 2 else permutations)(range(len(names)), 2))
    matches: dict[tuple[int, int], Match] = {}

    def report(share: float) -> None:
        advance((len(matches) + share) / len(pairs), f"{names[first]} against {names[second]}")

    for first, second in pairs:
        report(0)
        matches[first, second] = play_match(
            env,
            factories[first](env, 0),
            seeds,
            factories[second](env, OPPONENTS_SEED),
            opening=opening,
            advance=report,
        )
    ratings = rate([Pairing(*pair, match.outcomes) for pair, match in matches.items()])
    ranked = sorted(zip(names, ratings, strict=True), key=lambda entry: -entry[1].rating)
    return FORMAT | {
        "game": env.spec.name,
        "seeds": len(seeds),
        "opening_moves": opening,
        "ratings": {name: rating._asdict() for name, rating in ranked},
        "matches": [_summary(names[first], names[second], match) for (first, second), match in matches.items()],
    }


def _summary(player: str, opponent: str, match: Match) -> dict[str, Any]:
    """From the player's side. Repeats of one game are a single observation, which has no interval."""
    no_interval = {"ci_low": None, "ci_high": None} if match.only_repeats else {}
    return {
        "player": player,
        "opponent": opponent,
        "outcome": interval(match.outcomes) | no_interval,
        "score": interval(match.scores) | no_interval,
        "first_place": float(match.metrics["first_place"].mean()),
        "episodes": match.episodes,
        "distinct_episodes": match.distinct_episodes,
    }
