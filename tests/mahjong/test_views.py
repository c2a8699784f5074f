"""Mahjong through Gymnasium and PettingZoo."""

import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo.test import api_test, seed_test

from pipeline.errors import IllegalActionError, InputError
from pipeline.games.mahjong import WuhanMahjongAECEnv, WuhanMahjongEnv, WuhanMahjongSeatEnv


def test_an_index_and_a_pair_are_the_same_action():
    one = WuhanMahjongEnv(render_mode=None, training_phase=3)
    other = WuhanMahjongEnv()
    assert one.observation_space["action_mask"] == spaces.MultiBinary(145)
    seed = next(seed for seed in range(42, 99) if one.reset(seed=seed)[0]["action_mask"][107])
    other.reset(seed=seed)
    assert (6, 0) in one.legal_actions()
    seen, reward, terminated, truncated, info = one.step((6, 0))
    assert seen in one.observation_space
    assert (reward, terminated, truncated, info["payments"].tolist()) == (0, False, False, [0] * 4)
    assert (seen["observation"] == other.step(107)[0]["observation"]).all()


def test_the_seat_that_acted_gets_its_payment():
    env = WuhanMahjongEnv(render_mode="html")
    terminated = False
    _, info = env.reset(seed=42)
    while not terminated:
        seat = info["current_player"]
        _, reward, terminated, _, info = env.step(env.expert_action())
    assert reward == info["payments"][seat] > 0
    assert info["payments"].sum() == 0
    assert f"Seat {seat} wins" in env.render()


@pytest.mark.parametrize("action", [144, 145, -1, 10**30, (6, 31), (10, -1), (0, 1, 2), "pong", 1.5, None])
def test_an_illegal_action_raises_and_changes_nothing(action):
    env = WuhanMahjongEnv()
    env.reset(seed=42)
    before = env.batch.games.copy()
    with pytest.raises(IllegalActionError):
        env.step(action)
    assert (env.batch.games == before).all()


def test_one_seat_against_mixed_opponents():
    asked = []

    def last_legal(seen):
        asked.append(int(env.game.timestep.seat[0]))
        return np.flatnonzero(seen["action_mask"])[-1]

    def episode(seed):
        (_, info) = env.reset(seed=seed)
        terminated = False
        trace = []
        while not terminated:
            assert info["current_player"] == 2
            seen, reward, terminated, _, info = env.step(env.expert_action())
            trace.append(seen["observation"].tobytes())
        assert reward == info["payments"][2]
        return trace, reward

    env = WuhanMahjongSeatEnv(seat=2, opponents=["scripted", last_legal, "random"])
    episodes = [episode(seed) for seed in range(6)]
    assert episode(0) == episodes[0]
    assert min(reward for _, reward in episodes) < 0 < max(reward for _, reward in episodes)
    assert set(asked) == {0}


@pytest.mark.parametrize("arguments", [{"seat": 4}, {"opponents": "best"}, {"opponents": ["random"]}, {"hint": False}])
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(InputError):
        WuhanMahjongSeatEnv(**arguments)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_pettingzoo_accepts_it():
    api_test(WuhanMahjongAECEnv(), num_cycles=200)
    seed_test(WuhanMahjongAECEnv, num_cycles=200)
