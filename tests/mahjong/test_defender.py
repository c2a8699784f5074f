"""The second scripted player."""

import numpy as np
import pytest

from pipeline.actions.constraints import PickRules
from pipeline.evaluation.matches import play_match
from pipeline.evaluation.players import ExpertPlayer
from pipeline.evaluation.seeds import validation_seeds
from pipeline.games.mahjong import Mahjong, MahjongSettings, WuhanMahjongSeatEnv
from pipeline.games.mahjong.batch import as_picks
from tests.mahjong.driving import dealt, in_play, play_out
from tests.mahjong.stories import tell

OPEN = "0 DISCARD:1m, 1 PONG"


def choices(batch, name="defender"):
    return batch.expert(name, np.arange(batch.size), PickRules.of(batch.spec.actions))[:, 0, 1]


@pytest.mark.parametrize(
    ("hand", "expected"),
    [
        ("11m 234s 567s 55p 7p north", "DISCARD:north"),  # a cheap hand keeps its multiplier low
        ("11m 234s 567s 55p 78p", "KONG_RED"),  # ready: the replacement may be a kong bloom
        ("11m 234s 567s 5p north west west", "KONG_RED"),  # two wilds make it worth a race
    ],
)
def test_it_lays_down_a_red_dragon_only_when_that_pays(hand, expected):
    batch = tell(["1m", hand, "", ""], f"{OPEN}, 1 - after red")
    names = batch.codec.layout.names
    assert (names[choices(batch)[0]], names[choices(batch, "scripted")[0]]) == (expected, "KONG_RED")


@pytest.mark.parametrize("layout", [145, 211])
def test_its_moves_are_legal_and_ignore_what_it_cannot_see(layout):
    batch = dealt(100, layout=layout)
    other = dealt(100, layout=layout)
    rows = np.arange(100)
    for _ in play_out(batch, np.random.default_rng(0), 0.7):
        other.games[:] = batch.games
        other.resample_hidden(rows, rows)
        chosen = choices(batch)
        assert batch.masks()[rows, chosen][in_play(batch)].all()
        np.testing.assert_array_equal(choices(other), chosen)


def test_it_pays_less_than_the_expert_when_it_loses_the_same_deals():
    losses = {}
    for name in ("scripted", "defender"):
        batch = dealt(2_000)
        while in_play(batch).any():
            rows = np.flatnonzero(batch.games["actor"] == 0)
            actions = choices(batch, "scripted")
            actions[rows] = batch.expert(name, rows, PickRules.of(batch.spec.actions))[:, 0, 1]
            batch.step(as_picks(actions))
        losses[name] = -batch.games["payments"][:, 0]
    both_lost = (losses["scripted"] > 0) & (losses["defender"] > 0)
    assert losses["defender"][both_lost].mean() < 0.95 * losses["scripted"][both_lost].mean()


def test_it_beats_three_experts():
    batch = dealt(1_024)
    rules = PickRules.of(batch.spec.actions)
    defender, expert = (ExpertPlayer(batch, name, rules) for name in ("defender", "scripted"))
    scores = play_match(batch, defender, validation_seeds(2_000), expert, audit=False).scores
    assert scores.mean() > 2 * scores.std() / np.sqrt(len(scores))


def test_it_is_an_opponent_that_is_never_cloned_unasked():
    environment = Mahjong(MahjongSettings())
    assert (environment.experts, environment.opponents) == (("scripted",), ("defender",))
    named = WuhanMahjongSeatEnv(opponents="defender")
    called = WuhanMahjongSeatEnv(opponents=lambda _: int(choices(called.batch)[0]))
    for env in (named, called):
        env.reset(seed=0)
        while not env.step(env.expert_action())[2]:
            pass
    assert named.batch.games == called.batch.games
