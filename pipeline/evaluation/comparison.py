"""From matches on the same seeds to the content of `metrics.json`."""

from typing import Any

import numpy as np

from pipeline.envs.contract import Environment
from pipeline.evaluation.intervals import interval
from pipeline.evaluation.matches import Match

PAIRS = (("bc", "expert"), ("ppo", "expert"), ("ppo", "bc"))


def compare(environment: Environment, matches: dict[str, Match], bounds: np.ndarray) -> dict[str, Any]:
    """Each player's mean score with its interval, and their differences, paired by seed.

    `bounds` are the solver's, for the first seeds.
    """
    metrics: dict[str, Any] = {name: _summarise(environment, match, bounds) for name, match in matches.items()}
    for first, second in PAIRS:
        if first in matches and second in matches:
            metrics[first][f"vs_{second}"] = _difference(matches[first], matches[second])
    return metrics | {"illegal_actions": sum(match.illegal_actions for match in matches.values())}


def _difference(first: Match, second: Match) -> dict[str, Any]:
    estimate = _estimate(first.scores - second.scores, first.only_repeats and second.only_repeats)
    return estimate | {"episodes": first.episodes}


def _estimate(values: np.ndarray, only_repeats: bool) -> dict[str, Any]:
    """Repeats of one episode are a single observation, which has no interval."""
    return {"mean": float(values.mean()), "ci_low": None, "ci_high": None} if only_repeats else interval(values)


def _summarise(environment: Environment, match: Match, bounds: np.ndarray) -> dict[str, Any]:
    summary = _estimate(match.scores, match.only_repeats)
    summary |= {"episodes": match.episodes, "distinct_episodes": match.distinct_episodes}
    if bounds.sum() > 0:
        summary["share_of_bound"] = float(match.scores[: len(bounds)].sum() / bounds.sum())
    if environment.spec.actions.has_stop:
        summary["picks_per_step"] = float(match.mix.sum() / max(match.decisions, 1))
    metrics = dict(match.metrics)
    if "first_place" in metrics:
        summary["first_place"] = float(metrics.pop("first_place").mean())
    return environment.aggregate_metrics(metrics) | summary
