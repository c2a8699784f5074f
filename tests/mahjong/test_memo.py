"""What a batch remembers of earlier hands never shows in an observation."""

import numpy as np
import pytest

from pipeline.games.mahjong.batch import as_picks
from pipeline.games.mahjong.state import SEATS
from pipeline.games.mahjong.tiles import EAST
from tests.mahjong.driving import dealt, in_play, mixed_actions

SIZE = 32


def assert_shows_as_fresh(batch):
    fresh = dealt(batch.size)
    for row in range(batch.size):
        fresh.restore(row, batch.snapshot(row))
    shown = batch.observe().observation
    expected = fresh.observe().observation
    np.testing.assert_array_equal(shown.features, expected.features)
    np.testing.assert_array_equal(shown.critic, expected.critic)


def test_a_batch_that_has_been_playing_shows_what_a_fresh_one_does():
    rng = np.random.default_rng(0)
    batch = dealt(SIZE)
    snapshots = []
    for _ in range(150):
        batch.step(as_picks(mixed_actions(batch, rng, expert_share=0.7)))
        batch.observe_for(rng.random((SIZE, SEATS)) < 0.5)
        over = np.flatnonzero(~in_play(batch))
        batch.reset(over, rng.integers(2**31, size=len(over)))
        saved, restored, resampled = rng.choice(SIZE, 3, replace=False)
        snapshots.append(batch.snapshot(saved))
        batch.restore(restored, snapshots[rng.integers(len(snapshots))])
        batch.resample_hidden(np.array([resampled]), rng.integers(2**31, size=1))
        assert_shows_as_fresh(batch)


def add_wild(games):
    games["hands"][np.arange(len(games)), :, games["wild"]] += 1


def add_meld(games):
    games["melds"] += 1


def add_chow(games):
    games["chows"] += 1


def add_meld_tiles(games):
    games["meld_tiles"] |= 1 << EAST | 1


def forbid_wilds_in_big_wins(games):
    games["big_win_wilds"] = 0


@pytest.mark.parametrize("edit", [add_wild, add_meld, add_chow, add_meld_tiles, forbid_wilds_in_big_wins])
def test_a_change_beside_the_ordinary_tiles_is_noticed(edit):
    batch = dealt(SIZE)
    batch.observe()
    edit(batch.games)
    assert_shows_as_fresh(batch)
