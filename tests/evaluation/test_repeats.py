from dataclasses import replace

import numpy as np
import pytest

from pipeline.actions.constraints import PickRules
from pipeline.envs.external import wrap
from pipeline.evaluation.arena import Arena, batch_size
from pipeline.evaluation.comparison import compare
from pipeline.evaluation.matches import play_match
from pipeline.evaluation.players import ExpertPlayer
from pipeline.evaluation.settings import EvaluationSettings
from pipeline.learn.demonstrations import record_episodes, recording_size
from tests.evaluation import shops
from tests.evaluation.shops import Shop, in_order
from tests.learn.toys import make_ppo

SEEDS = np.arange(150)


@pytest.fixture(autouse=True)
def nothing_finished():
    Shop.finished = 0


def expert_match(kind, expert=in_order, rows=4):
    environment = wrap(kind, expert=expert)
    arena = Arena(environment.make(rows), SEEDS, EvaluationSettings(), None)
    Shop.finished = 0
    return environment, arena, arena.play(arena.expert("user"))


def test_a_fixed_instance_is_played_a_few_times_and_counted_as_if_on_every_seed():
    environment, arena, match = expert_match(Shop)
    assert Shop.finished == 4
    whole = play_match(arena.env, arena.expert("user"), SEEDS)
    np.testing.assert_equal(
        vars(replace(match, mix=match.mix.toarray())), vars(replace(whole, mix=whole.mix.toarray()))
    )

    metrics = compare(environment, {"expert": match, "bc": arena.play(arena.random()), "ppo": whole}, np.zeros(0))
    expected = {"mean": 14, "ci_low": None, "ci_high": None, "episodes": 150, "distinct_episodes": 1}
    assert expected.items() <= metrics["expert"].items()
    assert metrics["ppo"]["vs_expert"] == {"mean": 0, "ci_low": None, "ci_high": None, "episodes": 150}
    assert metrics["bc"]["distinct_episodes"] == 24  # every order of four jobs
    assert metrics["ppo"]["vs_bc"]["ci_low"] < metrics["ppo"]["vs_bc"]["ci_high"]


@pytest.mark.parametrize(
    ("kind", "expert"),
    [
        (shops.LateDraw, in_order),
        (shops.GlobalDraw, in_order),
        (shops.OwnGenerator, in_order),
        (shops.OwnSpace, in_order),
        (shops.ModuleGenerator, in_order),
        (shops.SealedAtReset, in_order),
        (Shop, shops.rarely_careless),
    ],
)
def test_chance_that_shows_late_and_rarely_is_played_in_full(kind, expert):
    _, _, match = expert_match(kind, expert, rows=1)
    assert match.scores[:3].tolist() == [14] * 3
    assert 0 < (match.scores != 14).sum() < 15


def test_an_environment_that_cannot_be_read_is_played_in_full_and_still_gets_no_interval():
    _, _, match = expert_match(shops.Opaque)
    assert (Shop.finished, match.only_repeats) == (150, True)


def test_repeats_among_different_starts_keep_their_weight():
    environment, _, match = expert_match(shops.TwoStarts)
    row = compare(environment, {"expert": match}, np.zeros(0))["expert"]
    assert (row["episodes"], row["distinct_episodes"]) == (150, 2)
    assert row["ci_low"] < row["mean"] == pytest.approx(0.8 * 14 + 0.2 * 8)


def test_a_policy_that_is_stuck_alike_from_every_start_of_taxi_still_plays_distinct_episodes():
    env = wrap("Taxi", max_episode_steps=3).make(8)
    arena = Arena(env, np.arange(8), EvaluationSettings(), None)
    match = arena.play(arena.policy(make_ppo(env).decoder))
    assert (np.ptp(match.scores), match.distinct_episodes) == (0, 8)


def test_forty_episodes_of_two_greedy_players_at_connect_four_are_two_games(monkeypatch):
    env = wrap("connect_four_v3", expert=in_order).make(4)
    arena = Arena(env, np.arange(20), EvaluationSettings(openings=False), "user")
    finished, results = [], env.results
    monkeypatch.setattr(env, "results", lambda rows: (finished.extend(rows), results(rows))[1])
    match = arena.play(arena.policy(make_ppo(env).decoder))
    assert (match.episodes, match.distinct_episodes, match.only_repeats, len(finished)) == (40, 2, True, 6)


def test_collection_copies_an_episode_that_every_seed_would_repeat():
    def recorded(kind):
        env = wrap(kind, expert=in_order).make(4)
        Shop.finished = 0
        shards = record_episodes(env, ExpertPlayer(env, "user", PickRules.of(env.spec.actions)), SEEDS[:30])
        return [dict(shard.arrays()) for shard in shards], Shop.finished

    copied, played = recorded(Shop), recorded(shops.Opaque)
    np.testing.assert_equal(copied[0], played[0])
    assert (copied[1], played[1]) == (5, 30)


def test_a_single_instance_plays_and_records_one_episode_at_a_time():
    environment = wrap(Shop)
    environment.single_instance = True
    assert batch_size(environment, 100, 64) == recording_size(environment, 100) == 1
