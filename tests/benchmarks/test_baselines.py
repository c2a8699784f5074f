"""That the cheap baselines are as strong as they claim to be."""

import gymnasium
import numpy as np
import pettingzoo
import pytest

from benchmarks import alpha_beta, connect_four, taxi_optimum, tic_tac_toe
from benchmarks.city_experts import Switching
from pipeline.evaluation.arena import Arena
from pipeline.evaluation.seeds import validation_seeds
from pipeline.evaluation.settings import EvaluationSettings
from pipeline.games.city import City
from pipeline.games.city.experts import LAST_PAYBACK_MONTH
from tests.games import toys


def board(*rows):
    """The lowest rows of a game as PettingZoo shows them to `x`."""
    cells = np.array([list(row) for row in ["......."] * (6 - len(rows)) + list(rows)])
    return {"observation": np.stack([cells == "x", cells == "o"], -1).astype(np.int8)}


@pytest.mark.parametrize(
    ("plies", "rows", "columns"),
    [
        (2, ["x.....o", "x.....o", "x.....o"], {0}),  # it wins, and does not block
        (2, ["x......", "xx..ooo"], {3}),  # it blocks
        (2, ["ooo....", "xxo...x"], {0, 1, 2, 4, 5, 6}),  # it does not build under a threat
        (2, ["..xo...", ".xoo...", "xoox..x"], {3}),  # a diagonal
        (4, ["..oo...", "..xx..."], {1, 4}),  # three that are open at both ends
    ],
)
def test_minimax_plays_the_columns_that_win_or_do_not_lose(plies, rows, columns):
    assert set(connect_four.best_columns(plies, board(*rows))) == columns
    assert connect_four.centre_first(plies, board(*rows), None) in columns
    assert alpha_beta.shallow(board(*rows), np.ones(7)) in columns


def test_a_board_is_turned_back_into_moves_that_build_it():
    game = pettingzoo.make("aec", "classic/connect_four-v3")
    boards = []
    moves = [3, 3, 2, 4, 3, 2, 2, 4, 4, 0, 0]
    for _ in range(2):
        game.reset()
        for column in moves:
            game.step(column)
        boards.append(game.last()[0]["observation"])
        moves = connect_four._moves_to(boards[0])
    assert (boards[0] == boards[1]).all()


def test_every_game_of_tic_tac_toe_finds_a_weak_player_out_and_never_beats_a_perfect_one():
    def results(function):
        return tic_tac_toe.every_game(lambda game: function(game.last()[0], game.last()[0]["action_mask"]))

    assert results(toys.first_legal)[-1] > 0
    assert set(results(toys.perfect_tic_tac_toe)) == {0, 1}


def test_taxis_optimum_takes_the_shortest_way():
    env = gymnasium.make(taxi_optimum.TAXI)
    env.reset(seed=0)
    state = env.unwrapped.s = env.unwrapped.encode(0, 0, 0, 2)  # the taxi and passenger at R, four cells above Y
    rewards, over = [], False
    while not over:
        state, reward, terminated, truncated, _ = env.step(taxi_optimum.optimal_action(state, None))
        rewards.append(reward)
        over = terminated or truncated
    assert rewards == [-1] * 5 + [20]


def test_the_search_for_the_month_plays_the_shipped_rule():
    arena = Arena(City().make(4), validation_seeds(4), EvaluationSettings(), None)
    searched, shipped = Switching(arena, LAST_PAYBACK_MONTH), arena.expert("two_phase")
    np.testing.assert_array_equal(arena.play(searched).scores, arena.play(shipped).scores)
