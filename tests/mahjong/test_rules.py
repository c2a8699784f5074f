"""Whole hands: against the reference, against the invariants, and at the edges of the rules."""

from collections import Counter

import numpy as np
import pytest

from pipeline.games.mahjong import Rules
from pipeline.games.mahjong.batch import as_picks
from pipeline.games.mahjong.invariants import violations
from pipeline.games.mahjong.layouts import TYPE_NAMES
from pipeline.games.mahjong.table_view import TableView
from pipeline.games.mahjong.tiles import TILE_NAMES
from tests.mahjong.driving import TILE, dealt, in_play, mixed_actions, play_out, reindex, sample_size
from tests.mahjong.reference import Table
from tests.mahjong.stories import legal_names, tell

OTHER_RULES = Rules(
    wall_reserve=50,
    big_win_wilds=1,
    minimum_payment=4,
    every_claim_doubles=False,
    payment_cap=64,
    all_capped_payment=99,
)


@pytest.mark.parametrize(("layout", "rules"), [(145, Rules()), (211, Rules()), (145, OTHER_RULES)])
def test_masks_and_payments_agree_with_the_reference(layout, rules):
    size = sample_size(80, 2_000)
    played = Counter()
    batch = dealt(size, 1_000 * layout, layout=layout, rules=rules)
    names = batch.codec.layout.names
    tables = [
        Table([TILE_NAMES[tile] for tile in game["wall"]], int(game["dealer"]), rules, exclusive=layout == 145)
        for game in batch.games
    ]
    for actions in play_out(batch, np.random.default_rng(0), np.resize([1, 1, 0.85, 0], size)):
        masks = batch.masks()
        actors = batch.games["actor"]
        for row in np.flatnonzero(in_play(batch)):
            table = tables[row]
            action = names[actions[row]]
            assert {names[index] for index in np.flatnonzero(masks[row])} == table.legal()
            assert actors[row] == table.actor
            table.play(action)
            played[action.partition(":")[0]] += 1
    assert {table.stage for table in tables} == {"over"}
    assert batch.results(np.arange(size)).scores.tolist() == [table.payments for table in tables]
    assert set(played) == set(TYPE_NAMES)


def test_invariants_hold_in_every_state():
    """Masks are checked at every step. The slower census runs at the end of each hand and at every 50th step."""
    size = sample_size(256, 4_096)
    hands = sample_size(2_000, 1_000_000)
    rng = np.random.default_rng(1)
    batch = dealt(size)
    started = size
    steps = 0
    layout = batch.codec.layout
    expert_share = np.resize([1, 0.8, 0, 0], size)
    while (live := in_play(batch)).any():
        masks = batch.masks()
        games = batch.games
        discardable = np.packbits(masks[:, :64], axis=1, bitorder="little").view(np.int64)[:, 0]
        assert not (discardable & (games["skins"] | 1 << games["wild"] | 1 << TILE["red"])).any()
        assert (masks.any(axis=1) == live).all()
        if steps % sample_size(1, 50) == 0:
            assert violations(games, masks, layout) == []
        ended = np.flatnonzero(batch.step(as_picks(mixed_actions(batch, rng, expert_share))).terminated)
        assert violations(games[ended], batch.masks()[ended], layout) == []
        again = ended[: hands - started]
        batch.reset(again, started + np.arange(len(again)))
        started = started + len(again)
        steps = steps + 1
    assert started == hands


def test_the_index_follows_the_hands():
    batch = dealt(32)
    for _ in play_out(batch, np.random.default_rng(2), 0.5):
        rebuilt = batch.games.copy()
        reindex(rebuilt)
        assert (rebuilt == batch.games).all()


@pytest.mark.parametrize(
    ("field", "place", "fault"),
    [("hands", (0, 0, 0), "tiles are not conserved"), ("payments", (0, 0), "payments do not sum to zero")],
)
def test_a_broken_state_is_reported(field, place, fault):
    batch = dealt(1)
    batch.games[field][place] += 1
    assert fault in batch.violations(0)


@pytest.mark.parametrize(
    ("turned", "wild", "skins"),
    [
        ("5s", "6s", "4s 5s"),
        ("9m", "1m", "8m 9m"),
        ("1p", "2p", "1p 9p"),
        ("east", "south", "east white"),
        ("north", "green", "west north"),
        ("red", "green", "west north"),
        ("white", "east", "green white"),
    ],
)
def test_the_turned_tile_decides_the_wild_and_the_skins(turned, wild, skins):
    wall = np.arange(136) // 4
    batch = dealt(1)
    wall[[53, 4 * TILE[turned]]] = wall[[4 * TILE[turned], 53]]
    batch.start(0, wall, 0)
    scene = TableView.of(batch.games[0])
    assert (TILE_NAMES[scene.wild], [TILE_NAMES[tile] for tile in scene.skins]) == (wild, skins.split())
    assert scene.tiles_left == 82


def test_a_pong_beats_a_chow_and_a_pass_lets_the_chow_through():
    hands = ["3m", "12m", "33m", ""]
    batch = tell(hands, "0 DISCARD:3m")
    assert (batch.games["actor"][0], legal_names(batch)) == (2, ["PONG", "PASS"])
    batch = tell(hands, "0 DISCARD:3m, 2 PASS")
    assert (batch.games["actor"][0], legal_names(batch)) == (1, ["CHOW:high", "PASS"])


def test_a_hand_of_special_tiles_has_no_discard():
    hands = ["1m 4s", "11m 99m 23s 77p west red", "9m 7p", ""]
    story = "0 DISCARD:1m, 1 PONG, 2 DISCARD:9m, 1 PONG, 2 DISCARD:7p, 1 PONG, 0 DISCARD:4s, 1 CHOW:high"
    assert legal_names(tell(hands, story)) == ["KONG_RED", "KONG_LAZY"]


def test_a_closed_hand_cannot_win():
    batch = tell(["", "123m 456m 789m 111s 5p", "", ""], "1 - after 5p", rules=Rules(minimum_payment=0))
    assert "WIN" not in legal_names(batch)


@pytest.mark.parametrize("last_move", ["2 DISCARD:3m", "2 KONG_RED"])
def test_an_empty_wall_ends_the_hand_without_claims_or_payment(last_move):
    batch = tell(["", "", "3m red", "33m"], last_move, rules=Rules(wall_reserve=80))
    assert not in_play(batch)[0]
    assert batch.results([0]).metrics["draw"].all()
    assert not batch.results([0]).scores.any()
