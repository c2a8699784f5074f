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


def rate(pairings: Sequence[Pairing], anchor: int | None = None) -> list[Rating]:
    """Each player's rating. The `anchor` has 0 or, without one, the mean is 0. The pairings must connect them all.

    The intervals are a Bayesian bootstrap over seeds, so a seed's games, and its openings, stay together.
    """
    rng = np.random.default_rng(0)
    weights = rng.exponential(size=(1 + RESAMPLES, max(len(pairing.outcomes) for pairing in pairings)))
    priors = rng.gamma(PRIOR, size=(1 + RESAMPLES, len(pairings), 2))
    weights[0] = 1  # the first fit is of the games as they were played
    priors[0] = PRIOR
    players = 1 + max(max(pairing.first, pairing.second) for pairing in pairings)
    wins = np.zeros((1 + RESAMPLES, players, players))
    for index, (first, second, outcomes) in enumerate(pairings):
        own = weights[:, : len(outcomes)]
        wins[:, first, second] += own @ outcomes + priors[:, index, 0]
        wins[:, second, first] += own @ (1 - outcomes) + priors[:, index, 1]
    fits = ELO * _strengths(wins)
    fits -= fits.mean(1, keepdims=True) if anchor is None else fits[:, [anchor]]
    low, high = np.percentile(fits[1:], [2.5, 97.5], axis=0)
    return [Rating(*row) for row in np.column_stack([fits[0], low, high]).tolist()]


def _strengths(wins: np.ndarray) -> np.ndarray:
    """Newton's method, from [fits, players, players], how often each beat each, to log odds [fits, players]."""
    games = wins + wins.transpose(0, 2, 1)
    strengths = np.zeros(wins.shape[:2])
    for _ in range(MOST_ITERATIONS):
        expected = expit(strengths[:, :, None] - strengths[:, None])
        grad = (wins - games * expected).sum(2)
        curvature = games * expected * (1 - expected)
        hessian = curvature.sum(2)[:, :, None] * np.eye(wins.shape[1]) - curvature
        step = np.linalg.solve(hessian + 1, grad[..., None])[..., 0]  # the 1 pins the mean, which no game decides
        longest = np.abs(step).max(1, keepdims=True)
        strengths += step / np.maximum(longest / LONGEST_STEP, 1)
        if longest.max() < TOLERANCE:
            break
    return strengths
