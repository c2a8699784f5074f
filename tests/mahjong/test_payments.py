"""Payments worked out on paper, each reached by legal play from the deal."""

import pytest

from pipeline.games.mahjong import Rules
from tests.mahjong.stories import legal_names, tell

PONG_1M = "0 DISCARD:1m, 1 PONG"
PONG_9M = "2 DISCARD:9m, 1 PONG"
EAST = "KONG_SKIN:east"
SOUTH = "KONG_SKIN:south"

# name: (what seats 0 to 3 are dealt, the moves, own multipliers, payments)
ROWS = {
    "dealer, small, soft, self-draw": (
        ["11m 99m 234s 55p 7p west red", "1m red", "9m red", "east east"],
        "0 KONG_RED, 1 KONG_RED, 1 DISCARD:1m, 0 PONG, 2 KONG_RED, 2 DISCARD:9m, 0 PONG, "
        f"3 {EAST}, 3 {EAST}, 0 WIN after 8p",
        [8, 2, 2, 4],
        [256, -64, -64, -128],
    ),
    "small, soft, seat 3 deals in": (
        ["1m red", "11m 99m 234s 55p 7p west red red", "9m east east", "8p red"],
        f"0 KONG_RED, {PONG_1M}, 1 KONG_RED, 1 KONG_RED, 2 {EAST}, 2 {EAST}, {PONG_9M}, "
        "3 KONG_RED, 3 DISCARD:8p, 1 WIN",
        [2, 16, 4, 2],
        [-64, 192, -64, -64],
    ),
    "small, hard, self-draw": (
        ["1m red", "11m 99m 234s 55p 79p red", "9m east east east east", "red"],
        f"0 KONG_RED, {PONG_1M}, 1 KONG_RED, 2 {EAST}, 2 {EAST}, 2 {EAST}, 2 {EAST}, {PONG_9M}, "
        "3 KONG_RED, 1 WIN after 8p",
        [2, 8, 16, 2],
        [-128, 492, -300, -64],
    ),
    "small, hard, seat 2 deals in": (
        ["1m red", "11m 99m 234s 55p 79p red", "9m 8p red", "red"],
        f"0 KONG_RED, {PONG_1M}, 1 KONG_RED, 2 KONG_RED, {PONG_9M}, 3 KONG_RED, 2 DISCARD:8p, 1 WIN",
        [2, 8, 2, 2],
        [-64, 160, -64, -32],
    ),
    "all triplets, soft, seat 2 deals in": (
        ["1m red", "11m 99m 333s 44p 7p west", "9m 7p red", ""],
        f"0 KONG_RED, {PONG_1M}, 2 KONG_RED, {PONG_9M}, 2 DISCARD:7p, 1 WIN",
        [2, 4, 2, 1],
        [-80, 240, -120, -40],
    ),
    "one suit, hard, self-draw": (
        ["1m red", "11m 99m 234m 56m 33m", "9m red", ""],
        f"0 KONG_RED, {PONG_1M}, 2 KONG_RED, {PONG_9M}, 1 WIN after 7m",
        [2, 4, 2, 1],
        [-240, 600, -240, -120],
    ),
    "kong bloom, soft": (
        ["1m red", "11m 234s 567s 55p 7p west", "", "red"],
        f"0 KONG_RED, {PONG_1M}, 3 KONG_RED, 1 KONG_RED after red, 1 WIN after 8p",
        [2, 4, 1, 2],
        [-80, 200, -40, -80],
    ),
    "one suit and all triplets, soft, seat 2 deals in": (
        ["1m", "11m 99m 333m 44m 7m west", "9m 7m", "red"],
        f"{PONG_1M}, {PONG_9M}, 3 KONG_RED, 2 DISCARD:7m, 1 WIN",
        [1, 4, 1, 2],
        [-80, 360, -120, -160],
    ),
    "all triplets, soft, seat 3 deals in": (
        ["1m red", "11m 99m 333s 44p 7p west red red", "9m east east", "7p red"],
        f"0 KONG_RED, {PONG_1M}, 1 KONG_RED, 1 KONG_RED, 2 {EAST}, 2 {EAST}, {PONG_9M}, "
        "3 KONG_RED, 3 DISCARD:7p, 1 WIN",
        [2, 16, 4, 2],
        [-500, 1500, -500, -500],
    ),
    "one suit, soft, seat 3 deals in, third meld from seat 2": (
        ["1m 4m red", "11m 23m 99m 33m 6m west", "9m", "7m red"],
        f"0 KONG_RED, {PONG_1M}, 3 KONG_RED, 0 DISCARD:4m, 1 CHOW:high, {PONG_9M}, 3 DISCARD:7m, 1 WIN",
        [2, 8, 1, 2],
        [0, 480, -480, 0],
    ),
    "hard, robs seat 2's kong": (
        ["1m", "11m 234s 567s 55p 79p", "888p", "8p red"],
        f"{PONG_1M}, 3 KONG_RED, 3 DISCARD:8p, 2 PONG, 2 KONG_SUPPLEMENT:8p, 1 WIN",
        [1, 2, 2, 2],
        [0, 200, -200, 0],
    ),
    "fully claimed, soft, unready seat 3 deals in": (
        ["1m 4s", "11m 99m 23s 77p west", "9m 7p south", "5p"],
        f"{PONG_1M}, 2 {SOUTH}, {PONG_9M}, 2 DISCARD:7p, 1 PONG, 0 DISCARD:4s, 1 CHOW:high, 3 DISCARD:5p, 1 WIN",
        [1, 16, 2, 1],
        [0, 700, 0, -700],
    ),
}
TOO_CHEAP = ["1m", "11m 234s 567s 55p 7p west", "", ""], f"{PONG_1M}, 1 - after 8p"


def multipliers(batch):
    return [2**doublings for doublings in batch.games["doublings"][0].tolist()]


def payments(batch):
    return batch.results([0]).scores[0].tolist()


@pytest.mark.parametrize("name", ROWS)
def test_payment(name):
    hands, story, own, expected = ROWS[name]
    batch = tell(hands, story)
    assert multipliers(batch) == own
    assert payments(batch) == expected
    assert batch.violations(0) == []


def test_no_win_where_the_smallest_payment_is_4():
    batch = tell(*TOO_CHEAP)
    assert multipliers(batch) == [1, 2, 1, 1]
    assert "WIN" not in legal_names(batch)
    assert "WIN" not in legal_names(tell(*TOO_CHEAP, rules=Rules(minimum_payment=5)))
    assert "WIN" in legal_names(tell(*TOO_CHEAP, rules=Rules(minimum_payment=4)))


def test_a_ready_seat_pays_only_its_share_of_a_fully_claimed_hand():
    hands = ["1m 4s", "11m 99m 23s 77p west", "9m 7p 1p", "5p 11p 567s 888s 22m 34m"]
    story = f"{PONG_1M}, {PONG_9M}, 2 DISCARD:7p, 1 PONG, 0 DISCARD:4s, 1 CHOW:high, 2 DISCARD:1p, 3 PONG, 3 DISCARD:5p"
    assert payments(tell(hands, f"{story}, 1 WIN")) == [-160, 620, -160, -300]


@pytest.mark.parametrize(
    ("name", "rules", "expected"),
    [
        ("all triplets, soft, seat 2 deals in", Rules(every_claim_doubles=False), [-40, 120, -60, -20]),
        ("all triplets, soft, seat 2 deals in", Rules(payment_cap=100), [-80, 220, -100, -40]),
        ("all triplets, soft, seat 3 deals in", Rules(all_capped_payment=300), [-300, 900, -300, -300]),
    ],
)
def test_options_change_the_payment(name, rules, expected):
    assert payments(tell(*ROWS[name][:2], rules=rules)) == expected
