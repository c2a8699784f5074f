"""Elo ratings by maximum likelihood, in the Bradley-Terry model. A lead of 400 means odds of ten to one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

ELO = 400 / np.log(10)
RESAMPLES = 400
PRIOR = 0.5
"""Each pairing counts this many seeds more as won, and as many as lost. So an unbeaten player's rating is finite."""
MOST_ITERATIONS = 200
LONGEST_STEP = 1.0
TOLERANCE = 1e-6


class Pairing(NamedTuple):
    """The games between two players, by their numbers. `outcomes`, [seeds], are the first's: 1 a win and 0 a loss."""

    first: int
    second: int
    outcomes: np.ndarray


class Rating(NamedTuple):
    """A rating with its 95% interval."""

    rating: float
    ci_low: float
    ci_high: float


def fit(pairings: Sequence[Pairing], anchor: int | None = None, rng: np.random.Generator | None = None) -> np.ndarray:
    """Each player's rating. The `anchor` has 0 or, without one, the mean is 0. The pairings must connect them all.

    With `rng` it is one draw of a Bayesian bootstrap over seeds, in which a seed's games stay together.
    """
    seeds = max(len(pairing.outcomes) for pairing in pairings)
    weights = rng.exponential(size=seeds) if rng else np.ones(seeds)
    priors = rng.gamma(PRIOR, size=(len(pairings), 2)) if rng else np.full((len(pairings), 2), PRIOR)
    players = 1 + max(max(pairing.first, pairing.second) for pairing in pairings)
    wins = np.zeros((players, players))
    for (first, second, outcomes), (won, lost) in zip(pairings, priors, strict=True):
        own = weights[: len(outcomes)]
        wins[first, second] += own @ outcomes + won
        wins[second, first] += own @ (1 - outcomes) + lost
    ratings = ELO * _log_strengths(wins)
    return ratings - (ratings.mean() if anchor is None else ratings[anchor])


def rate(pairings: Sequence[Pairing], anchor: int | None = None) -> list[Rating]:
    """The ratings of `fit`, with their intervals."""
    rng = np.random.default_rng(0)
    low, high = np.percentile([fit(pairings, anchor, rng) for _ in range(RESAMPLES)], [2.5, 97.5], axis=0)
    return [Rating(*row) for row in np.column_stack([fit(pairings, anchor), low, high]).tolist()]


def _log_strengths(wins: np.ndarray) -> np.ndarray:
    """Newton's method on the likelihood. `wins`, [players, players], says how often each beat each."""
    games = wins + wins.T
    strengths = np.zeros(len(wins))
    for _ in range(MOST_ITERATIONS):
        expected = expit(strengths[:, None] - strengths)
        grad = (wins - games * expected).sum(1)
        curvature = games * expected * (1 - expected)
        hessian = np.diag(curvature.sum(1)) - curvature
        step = np.linalg.solve(hessian + 1, grad)  # the 1 pins the mean, which no game decides
        longest = np.abs(step).max()
        strengths += step / max(longest / LONGEST_STEP, 1)
        if longest < TOLERANCE:
            break
    return strengths
