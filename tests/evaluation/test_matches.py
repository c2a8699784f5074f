import numpy as np
import pytest

from pipeline.envs.external import wrap
from pipeline.evaluation.arena import Arena
from pipeline.evaluation.intervals import interval
from pipeline.evaluation.matches import play_match
from pipeline.evaluation.players import Player
from pipeline.evaluation.seeds import MAX_EPISODES, evaluation_seeds, training_seeds, validation_seeds
from pipeline.evaluation.settings import EvaluationSettings
from pipeline.games.city import City
from pipeline.games.city.settings import CitySettings
from tests.learn.toys import Treadmill


class Always(Player):
    def __init__(self, env, choose):
        super().__init__(env)
        self.choose = choose

    def act(self, timestep, rows):
        return np.array([[[0, self.choose(legal)]] for legal in timestep.action_mask.legal[rows, 0]])


def test_the_three_ranges_of_seeds_never_meet():
    training = training_seeds(np.random.default_rng(0), 100_000)
    assert evaluation_seeds(MAX_EPISODES).max() < validation_seeds(1)[0]
    assert validation_seeds(MAX_EPISODES).max() < training.min()


def test_scores_follow_the_seeds_whatever_the_batch_size():
    def scores(size):
        arena = Arena(City(CitySettings()).make(size), np.arange(7), EvaluationSettings(), None)
        return arena.play(arena.expert("payback")).scores.tolist()

    assert scores(1) == scores(3) == scores(16)
    assert len(set(scores(3))) == 7


def test_a_challenger_takes_every_seat_on_each_seed():
    """When both take the first free square, whoever starts wins."""
    env = wrap("tictactoe_v3").make(3)
    match = play_match(env, Always(env, np.argmax), np.arange(4), Always(env, np.argmax))
    assert match.episodes == 8
    assert match.scores.tolist() == [0, 0, 0, 0]
    assert match.metrics["first_place"][:, 0].tolist() == [1, 0] * 4


def test_the_audit_counts_illegal_actions_that_an_environment_lets_through():
    env = Treadmill(2)
    assert play_match(env, Always(env, lambda legal: 2), np.arange(2)).illegal_actions == 16
    assert play_match(env, Always(env, lambda legal: 1), np.arange(2)).illegal_actions == 0


def test_the_interval_matches_the_normal_one_on_normal_data():
    values = np.random.default_rng(0).normal(5, 2, 400)
    margin = 1.96 * values.std() / 20
    assert list(interval(values).values()) == pytest.approx(values.mean() + np.array([0, -margin, margin]), abs=0.02)
    assert interval(np.array([3.0])) == {"mean": 3, "ci_low": 3, "ci_high": 3}
