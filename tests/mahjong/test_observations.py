"""What a seat is shown, and what it is not."""

import numpy as np
import pytest

from pipeline.actions.constraints import PickRules
from pipeline.games.mahjong import features
from pipeline.games.mahjong.layouts import KONG_CONCEALED
from pipeline.games.mahjong.legality import NO_CLAIM
from pipeline.games.mahjong.state import SEATS
from tests.mahjong.driving import TILE, dealt, in_play, play_out, reindex
from tests.mahjong.stories import tell


def fields(batch):
    return batch.spec.observations.split(batch.observe().observation.features)


def reshuffle(game, rng):
    """Deal the other hands, their concealed kongs and the wall anew, and make up who was asked and said what."""
    others = [seat for seat in range(SEATS) if seat != game["actor"]]
    kongs = [(seat, meld) for seat in others for meld in np.flatnonzero(game["meld_kind"][seat] == KONG_CONCEALED)]
    wall = game["wall"][game["front"] : game["back"]]
    pool = game["hands"][others].sum(axis=0) + np.bincount(wall, minlength=len(TILE))
    for place in kongs:
        pool[game["meld_tile"][place]] += 4
    for seat, meld in kongs:
        old = int(game["meld_tile"][seat, meld])
        new = int(rng.choice(np.flatnonzero(pool == 4)))
        game["meld_tile"][seat, meld] = new
        pool[new] = 0
        game["meld_tiles"][seat] = game["meld_tiles"][seat] & ~(1 << old) | 1 << new
    tiles = rng.permutation(np.repeat(np.arange(len(TILE)), pool))
    for seat in others:
        hand, tiles = np.split(tiles, [game["hands"][seat].sum()])
        game["hands"][seat] = np.bincount(hand, minlength=len(TILE))
        game["claims"][seat] = rng.integers(64)
    wall[:] = tiles
    game["claim"] = rng.integers(NO_CLAIM, 5)
    game["claimant"] = rng.choice(others)
    game["veil"] = rng.random()
    game["chance"] = rng.integers(2**62)
    return len(kongs)


@pytest.mark.parametrize("phase", [3, 1])
def test_only_phase_1_notices_a_reshuffle_of_hidden_tiles(phase):
    rng = np.random.default_rng(0)
    size = 96 if phase == 3 else 4
    batch = dealt(size, training_phase=phase)
    twin = dealt(size, training_phase=phase)
    rules = PickRules.of(batch.spec.actions)
    kongs = 0
    for _ in play_out(batch, rng, 0.7):
        rows = np.flatnonzero(in_play(batch))
        twin.games[:] = batch.games
        kongs += sum(reshuffle(twin.games[row], rng) for row in rows)
        reindex(twin.games)
        seen = batch.observe()
        other = twin.observe()
        changed = (seen.observation.features != other.observation.features).any(axis=1)
        assert (changed[rows] == (phase == 1)).all()
        assert (seen.action_mask.legal == other.action_mask.legal).all()
        assert (batch.expert("scripted", rows, rules) == twin.expert("scripted", rows, rules)).all()
    assert kongs or phase == 1


def test_phase_1_shows_all_hands_and_the_wall():
    batch = dealt(1, training_phase=1)
    game = batch.games[0]
    seen = fields(batch)
    assert (seen["other_hands"][0] == np.roll(game["hands"], -game["actor"], axis=0)[1:]).all()
    assert (seen["wall"][0] == game["wall"][54:] + 1).all()
    assert not any(fields(dealt(1))[name].any() for name in ("revealed", "other_hands", "wall"))


@pytest.mark.parametrize(
    ("settings", "progress", "hidden"),
    [
        ({"training_phase": 2}, 0.0, 0.047),
        ({"training_phase": 2}, 0.5, 0.5),
        ({"training_phase": 2}, 0.75, 0.818),
        ({"curriculum": True}, 0.3, 0),
        ({"curriculum": True}, 0.5, 0.5),
        ({"curriculum": True}, 0.7, 1),
        ({"curriculum": True}, None, 1),
    ],
)
def test_progress_decides_how_often_tiles_are_hidden(settings, progress, hidden):
    batch = dealt(4_000, hints=False, **settings)
    if progress is not None:
        batch.set_progress(progress)
    assert 1 - fields(batch)["revealed"].mean() == pytest.approx(hidden, abs=0.025 if 0 < hidden < 1 else 0)


def test_phase_2_decides_anew_at_each_step_and_not_at_each_look():
    batch = dealt(1, training_phase=2)
    revealed = []
    batch.set_progress(0.5)
    for _ in play_out(batch, np.random.default_rng(0), 0):
        revealed.append(fields(batch)["revealed"].item())
        assert fields(batch)["revealed"].item() == revealed[-1]
    assert 0.3 < np.mean(revealed) < 0.7


def test_one_structure_serves_every_phase_and_layout():
    specs = [dealt(1, layout=layout, training_phase=phase).spec for layout in (145, 211) for phase in (1, 2, 3)]
    assert len({spec.observations.fingerprint for spec in specs}) == 1
    assert all(len(spec.observations.type_rows) == spec.actions.layout.size for spec in specs)
    assert dealt(1, hints=False).spec.observations.fingerprint != specs[0].observations.fingerprint


def test_hints_for_a_hand_worked_out_on_paper():
    batch = tell(["1m", "11m 234s 567s 55p 78p", "", ""], "0 DISCARD:1m, 1 PONG, 1 - after north")
    seen = fields(batch)
    rows = batch.spec.observations.type_rows
    index = batch.codec.layout.index
    north, eight = (seen["table"][0, rows[index[f"DISCARD:{tile}"]]] for tile in ("north", "8p"))
    assert seen["distance"][0].tolist() == [1, 0, 0, 0, 0, 0]
    assert seen["useful"].item() == seen["unseen"][0, [TILE["6p"], TILE["9p"]]].sum()
    assert (north[features.IS_BEST], north[features.SETBACK]) == (features.ONE, 0)
    assert (eight[features.IS_BEST], eight[features.SETBACK]) == (0, features.ONE)
    assert seen["doublings"][0].tolist() == [1, 0, 0, 0]
    assert seen["dealer"][0].tolist() == [0, 0, 0, 1]
    assert seen["doublings_short"][0].tolist() == [1, 1, 0]  # hard, with one pong: 4 of the 16 needed


def test_a_claim_is_shown_as_a_step_nearer():
    batch = tell(["1m", "11m 234s 567s 55p 78p", "", ""], "0 DISCARD:1m")
    seen = fields(batch)
    pong = seen["table"][0, batch.spec.observations.type_rows[batch.codec.layout.index["PONG"]]]
    assert seen["offered_by"][0].tolist() == [0, 0, 0, 1]
    assert (pong[features.IS_NEARER], pong[features.HELD]) == (features.ONE, features.ONE)


def test_the_payment_on_offer_is_the_one_made():
    batch = dealt(64)
    shown = np.zeros(64)
    for _ in play_out(batch, np.random.default_rng(0), 1):
        shown = np.where(in_play(batch), fields(batch)["win_payment"][:, 0], shown)
    won = batch.results(np.arange(64)).scores.max(axis=1)
    assert (shown == won * features.PAYMENT_STEPS // 300).all()


def test_useful_tiles_are_told_apart_by_how_they_can_be_had():
    """Keeping 78p waits on 6p and 9p, which make a run. Keeping 77p waits on the other two 7p."""
    batch = tell(["1m", "11m 234s 567s 55p 778p", "", ""], "0 DISCARD:1m, 1 PONG")
    seen = fields(batch)
    row = seen["table"][0, TILE["8p"]]
    unseen = seen["unseen"][0].astype(int)

    def margin(*tiles):
        copies = sum(unseen[TILE[tile]] for tile in tiles)
        return 2 * features.ONE * copies // (copies + 4)

    assert seen["table"][0, TILE["7p"], features.IS_BEST]
    assert (row[features.PONGS_GAINED], row[features.PONGS_LOST]) == (margin("7p"), 0)
    assert (row[features.CHOWS_GAINED], row[features.CHOWS_LOST]) == (0, margin("6p", "9p"))
    assert (row[features.OUTER_GAINED], row[features.OUTER_LOST]) == (0, margin("9p"))


def test_observing_some_seats_gives_them_what_observing_all_does():
    batch = dealt(32)
    twin = dealt(32)
    watched = np.tile([True, False, False, True], (32, 1))
    for _ in play_out(batch, np.random.default_rng(0), 1):
        twin.games[:] = batch.games
        whole = batch.observe()
        part = twin.observe_for(watched)
        rows = np.flatnonzero(watched[0, whole.seat])
        np.testing.assert_equal(dict(part.take(rows).arrays()), dict(whole.take(rows).arrays()))
        np.testing.assert_equal(part.action_mask.legal, whole.action_mask.legal)


def test_observing_some_seats_leaves_the_other_rows_as_they_were():
    batch = dealt(32)
    watched = np.tile([True, False, False, True], (32, 1))
    for _ in play_out(batch, np.random.default_rng(0), 1):
        others = np.flatnonzero(~watched[0, batch.games["actor"]])
        before = batch.observe_for(np.zeros_like(watched)).observation.take(others)
        after = batch.observe_for(watched).observation.take(others)
        np.testing.assert_equal(dict(after.arrays()), dict(before.arrays()))
