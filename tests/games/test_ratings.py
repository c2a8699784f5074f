import numpy as np
import pytest

from pipeline.evaluation.intervals import interval
from pipeline.evaluation.matches import share_beaten
from pipeline.learn.pool import hardness
from pipeline.tournament.ratings import Pairing, rate


def test_odds_of_ten_to_one_are_400_points():
    outcomes = np.repeat([1.0, 0.5], [99, 1]).tolist() + [0.0] * 9  # with the prior, 100 to 10
    weak, strong = rate([Pairing(1, 0, np.array(outcomes))], anchor=0)
    assert weak == (0, 0, 0)
    assert strong.rating == pytest.approx(400)
    assert strong.ci_low < 330
    assert strong.ci_high > 470


def test_an_unbeaten_player_has_a_finite_rating_and_an_interval_of_some_width():
    _, winner = rate([Pairing(1, 0, np.ones(50))], anchor=0)
    assert winner.rating == pytest.approx(400 * np.log10(101))
    assert winner.ci_low < winner.rating - 100
    assert np.isfinite(winner.ci_high)


def test_intervals_cover_the_true_ratings():
    rng = np.random.default_rng(0)
    true = np.array([-150, 0, 150])
    covered = []
    for _ in range(30):
        chances = {(a, b): 1 / (1 + 10 ** ((true[b] - true[a]) / 400)) for a, b in ((0, 1), (0, 2), (1, 2))}
        ratings = rate([Pairing(*pair, 1.0 * (rng.random(80) < chance)) for pair, chance in chances.items()])
        covered += [low <= value <= high for value, (_, low, high) in zip(true, ratings, strict=True)]
    assert 0.88 <= np.mean(covered) < 1


def test_an_interval_that_ends_at_zero_does_not_end_just_above_it():
    assert interval(np.array([0.1 + 0.2 - 0.3] * 9 + [1.0]))["ci_low"] == 0


def test_a_seat_is_credited_with_the_rivals_that_it_outscored():
    scores = np.array([[3, -1, -1, -1], [-1, -1, -1, 3], [0, 0, 0, 0]])
    assert share_beaten(scores, np.tile([True, False, False, False], (3, 1))) == pytest.approx([1, 1 / 3, 0.5])


def test_a_hard_opponent_is_drawn_more_often_and_a_beaten_one_still_sometimes():
    assert hardness(np.array([0.0, 0.5, 1.0])) == pytest.approx(np.array([1.01, 0.26, 0.01]) / 1.28)
