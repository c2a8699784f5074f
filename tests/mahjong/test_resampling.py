"""Redrawing what the seat to act cannot see."""

import numpy as np
import pytest

from pipeline.envs.contract import Unsupported
from pipeline.errors import InputError
from pipeline.games.mahjong import Mahjong, MahjongSettings
from pipeline.games.mahjong.batch import as_picks
from pipeline.games.mahjong.invariants import violations
from pipeline.games.mahjong.layouts import KONG_CONCEALED
from pipeline.games.mahjong.state import AFTER_CLAIM, AFTER_DRAW, GAME, ON_DISCARD, ON_KONG
from tests.mahjong.driving import TILE, dealt, in_play, play_out, reindex
from tests.mahjong.stories import legal_names, tell

PER_KIND = 150
STAGES = (AFTER_DRAW, AFTER_CLAIM, ON_DISCARD, ON_KONG)


def holding(games):
    batch = dealt(len(games))
    batch.games[:] = games
    return batch


def redrawn(games, first_seed=0):
    batch = holding(games)
    batch.resample_hidden(np.arange(batch.size), first_seed + np.arange(batch.size))
    return batch


def raw(batch):
    return np.stack([batch.snapshot(row)["game"] for row in range(batch.size)])


def others_concealed(games):
    return (games["meld_kind"] == KONG_CONCEALED) & (np.arange(4) != games["actor"][:, None])[..., None]


@pytest.fixture(scope="module")
def games():
    """States of every stage, and some in which another seat has a concealed kong."""
    batch = dealt(1_500)
    kinds = [[] for _ in range(len(STAGES) + 1)]
    for _ in play_out(batch, np.random.default_rng(0), 0.9):
        found = [batch.games["stage"] == stage for stage in STAGES]
        found.append(others_concealed(batch.games).any((1, 2)) & in_play(batch))
        for kept, rows in zip(kinds, found, strict=True):
            kept += list(batch.games[np.flatnonzero(rows)[:3]])
    assert all(kinds)
    return np.array([game for kept in kinds for game in kept[:PER_KIND]], GAME)


def test_the_seat_to_act_sees_no_change(games):
    before = holding(games).observe()
    batch = redrawn(games)
    after = batch.observe()
    np.testing.assert_array_equal(after.observation.features, before.observation.features)
    np.testing.assert_array_equal(after.action_mask.legal, before.action_mask.legal)
    np.testing.assert_array_equal(after.seat, before.seat)
    assert (batch.games["hands"] != games["hands"]).any((1, 2)).all()
    assert (batch.games["meld_tile"] != games["meld_tile"])[others_concealed(games)].mean() > 0.5


def test_nothing_hidden_reaches_the_result(games):
    """Hidden fields are overwritten with nonsense, which keeps only the size of each hand."""
    rng = np.random.default_rng(0)
    spoiled = games.copy()
    others = np.arange(4) != games["actor"][:, None]
    sizes = games["hands"].sum(2)[others]
    spoiled["hands"][others] = [np.bincount(rng.permutation(136)[:size] // 4, minlength=34) for size in sizes]
    spoiled["meld_tile"][others_concealed(games)] = 0
    spoiled["meld_tiles"][others] = 1
    spoiled["wall"][:, np.arange(136) != 53] = rng.integers(34, size=(len(games), 135))
    spoiled["claims"][others] = rng.integers(64, size=others.sum())
    for name in ("chance", "veil", "claim", "claimant"):
        spoiled[name] = 1
    reindex(spoiled)
    np.testing.assert_array_equal(raw(redrawn(spoiled)), raw(redrawn(games)))
    np.testing.assert_array_equal(raw(redrawn(redrawn(games, 7_000).games)), raw(redrawn(games)))


def test_the_result_is_a_state_that_plays_on(games):
    batch = redrawn(games)
    indexed = batch.games.copy()
    reindex(indexed)
    assert (indexed == batch.games).all()
    assert (np.sort(batch.games["wall"]) == np.arange(136) // 4).all()
    for _ in play_out(batch, np.random.default_rng(0), 0.8):  # a claim that a new hand lacks would be refused
        assert not violations(batch.games, batch.masks(), batch.codec.layout)
    assert not violations(batch.games, batch.masks(), batch.codec.layout)


def test_every_unseen_tile_is_as_likely_to_be_drawn_next():
    game = dealt(1).games
    unseen = 4 - game["hands"][0, game["actor"][0]] - game["shown"][0]
    walls = redrawn(np.repeat(game, 6_000)).games["wall"]
    shares = np.bincount(walls[:, game["front"][0]], minlength=34) / len(walls)
    assert shares == pytest.approx(unseen / unseen.sum(), abs=0.01)


def test_a_new_hand_may_claim_after_a_pong_is_passed_up():
    batch = redrawn(np.repeat(tell(["3m", "", "33m", ""], "0 DISCARD:3m").games, 200))
    one, two, four, five = (batch.games["hands"][:, 1, TILE[name]] > 0 for name in ("1m", "2m", "4m", "5m"))
    batch.step(as_picks([batch.codec.layout.index["PASS"]] * batch.size))
    asked = [any(name.startswith("CHOW") for name in legal_names(batch, row)) for row in range(batch.size)]
    assert asked == list(one & two | two & four | four & five)
    assert any(asked)


def test_a_stronger_claim_has_been_passed_up_by_the_time_a_chow_is_asked_for():
    batch = redrawn(np.repeat(tell(["3m", "12m", "", ""], "0 DISCARD:3m").games, 200))
    assert (batch.games["hands"][:, 2:, TILE["3m"]] >= 2).any()
    batch.step(as_picks([batch.codec.layout.index["CHOW:high"]] * batch.size))
    assert (batch.games["chows"][:, 1] == 1).all()


def test_other_rows_and_finished_hands_stay():
    batch = dealt(3)
    batch.games["stage"][1] = 0
    before = raw(batch)
    batch.resample_hidden(np.array([1, 2]), np.array([5, 5]))
    assert (raw(batch) != before).any(1).tolist() == [False, False, True]
    with pytest.raises(InputError, match="2 rows need as many seeds, got 1"):
        batch.resample_hidden(np.array([0, 1]), np.array([5]))


@pytest.mark.parametrize("phase", [1, 2])
def test_a_phase_that_shows_the_wall_promises_nothing(phase):
    assert Mahjong(MahjongSettings(curriculum=True)).information == "hidden"
    assert Mahjong(MahjongSettings(training_phase=phase)).information == "unknown"
    with pytest.raises(Unsupported, match="only phase 3"):
        dealt(1, training_phase=phase).resample_hidden(np.array([0]), np.array([0]))
