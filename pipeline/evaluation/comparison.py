"""From matches on the same seeds to the content of `metrics.json`."""

from typing import Any

import numpy as np

from pipeline.envs.contract import Environment, EnvSpec
from pipeline.evaluation.intervals import interval
from pipeline.evaluation.matches import Match

PAIRS = (("bc", "expert"), ("ppo", "expert"), ("ppo", "bc"), ("search", "ppo"), ("search", "expert"))


def compare(environment: Environment, matches: dict[str, Match], bounds: np.ndarray) -> dict[str, Any]:
    """Each player's mean score with its interval, and their differences, paired by seed.

    `bounds` are the solver's, for the first seeds.
    """
    metrics: dict[str, Any] = {name: _summarise(environment, match, bounds) for name, match in matches.items()}
    for first, second in PAIRS:
        if first in matches and second in matches:
            metrics[first][f"vs_{second}"] = _difference(environment.spec, matches[first], matches[second])
    return metrics | {"illegal_actions": sum(match.illegal_actions for match in matches.values())}


def _difference(spec: EnvSpec, first: Match, second: Match) -> dict[str, Any]:
    """On the seeds of `first`. With an objective, the same for that stands under its name."""
    seeds = len(first.scores)
    only_repeats = first.only_repeats and second.only_repeats
    difference = _estimate(first.scores - second.scores[:seeds], only_repeats) | {"episodes": first.episodes}
    if spec.objective is not None:
        name = spec.objective.name
        difference[name] = _estimate(first.metrics[name][:, 0] - second.metrics[name][:seeds, 0], only_repeats)
    return difference


def _estimate(values: np.ndarray, only_repeats: bool) -> dict[str, Any]:
    """Repeats of one episode are a single observation, which has no interval."""
    return {"mean": float(values.mean()), "ci_low": None, "ci_high": None} if only_repeats else interval(values)


def _summarise(environment: Environment, match: Match, bounds: np.ndarray) -> dict[str, Any]:
    summary = _estimate(match.scores, match.only_repeats)
    summary |= {"episodes": match.episodes, "distinct_episodes": match.distinct_episodes}
    if bounds.sum() > 0:
        summary["share_of_bound"] = float(match.scores[: len(bounds)].sum() / bounds[: len(match.scores)].sum())
    if environment.spec.actions.has_stop:
        summary["picks_per_step"] = float(match.mix.sum() / max(match.decisions, 1))
    if match.parts:
        summary["opponents"] = {name: _summarise(environment, part, bounds) for name, part in match.parts.items()}
    metrics = dict(match.metrics)
    if "first_place" in metrics:
        summary["first_place"] = float(metrics.pop("first_place").mean())
    return environment.aggregate_metrics(metrics) | summary
