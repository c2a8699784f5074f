"""The tables' verdict on a hand against trying every tile for every wild."""

import random
from collections import Counter

import numpy as np

from pipeline.games.mahjong import Rules
from pipeline.games.mahjong.batch import as_picks
from pipeline.games.mahjong.layouts import TYPE_NAMES
from pipeline.games.mahjong.state import AFTER_DRAW, BIG_HANDS, ON_DISCARD, ON_KONG
from pipeline.games.mahjong.tiles import TILE_NAMES
from tests.mahjong.driving import TILE, dealt, reindex, sample_size
from tests.mahjong.reference import EYES, HONOUR_CYCLE, PLAYABLE, SUITED, Meld, Table, run_from

STAGES = {"drew": AFTER_DRAW, "discard": ON_DISCARD, "kong": ON_KONG}
POOLS = [PLAYABLE] * 4 + [SUITED[:9], SUITED[9:18], SUITED[18:], sorted(EYES), HONOUR_CYCLE]
WINNER = 1


def random_set(rng, pool):
    tile = rng.choice(pool)
    run = run_from(tile)
    return run if run and run[1] in pool and rng.random() < 0.6 else (tile,) * 3


def random_position(rng):
    """Seat 1 with a winning shape that has had tiles swapped for wilds and others, or None if it is impossible."""
    rules = Rules(minimum_payment=0, big_win_wilds=rng.choices(range(4), [5, 5, 89, 1])[0])
    table = Table([rng.choice(TILE_NAMES)] * 136, rng.randrange(4), rules)
    pool = [tile for tile in rng.choice(POOLS) if tile not in table.skins]
    sets = [random_set(rng, pool) for _ in range(4)]
    melded = rng.choice([1, 1, 1, 2, 2, 3, 4])
    pair = rng.choice(sorted(EYES.intersection(pool)) or pool) if rng.random() < 0.6 else rng.choice(pool)
    hand = [tile for tiles in sets[melded:] for tile in tiles] + [pair] * 2
    for tile in [table.wild] * rng.choices(range(5), [8, 8, 4, 1, 0.5])[0] + rng.choices(
        pool, k=rng.choice([0, 0, 1, 2])
    ):
        hand[rng.randrange(len(hand))] = tile
    for player in table.players:
        player.hand = []
    player = table.players[WINNER]
    player.melds = [Meld("PONG" if tiles[0] == tiles[1] else "CHOW", tiles, 0) for tiles in sets[:melded]]
    table.stage = rng.choice(["drew", "drew", "discard", "discard", "kong"])
    table.turn = 2
    table.actor = WINNER
    table.tile = rng.choice(hand)
    table.replacement = rng.random() < 0.2
    table.wall = table.wall[: rng.choice([3, 4, 40, 40, 40, 40])]
    in_melds = [tile for tiles in sets[:melded] for tile in tiles]
    if max(Counter(hand + in_melds).values()) > 4 or any(map(table.is_special, in_melds)):
        return None
    if table.stage != "drew":
        hand.remove(table.tile)
    player.hand = hand
    return None if table.stage != "drew" and table.is_special(table.tile) else table


def copy_position(table, game):
    melds = table.players[WINNER].melds
    game["big_win_wilds"] = table.rules.big_win_wilds
    game["dealer"] = table.dealer
    game["wild"] = TILE[table.wild]
    game["skins"] = sum(1 << TILE[tile] for tile in table.skins)
    game["stage"] = STAGES[table.stage]
    game["turn"] = table.turn
    game["actor"] = table.actor
    game["tile"] = TILE[table.tile]
    game["replacement"] = table.replacement
    game["back"] = game["front"] + table.left
    game["hands"] = 0
    game["hands"][WINNER] = np.bincount([TILE[tile] for tile in table.players[WINNER].hand], minlength=len(TILE))
    game["melds"][WINNER] = game["claimed"][WINNER] = game["doublings"][WINNER] = len(melds)
    game["chows"][WINNER] = sum(meld.kind == "CHOW" for meld in melds)
    game["meld_tiles"][WINNER] = sum({1 << TILE[tile] for meld in melds for tile in meld.tiles})
    game["meld_kind"][WINNER, : len(melds)] = [TYPE_NAMES.index(meld.kind) for meld in melds]


def test_win_detection_agrees_with_brute_force():
    rng = random.Random(0)
    hands = sample_size(1_500, 100_000)
    seen = Counter()
    batch = dealt(1, rules=Rules(minimum_payment=0))
    fresh = batch.snapshot(0)
    win = batch.codec.layout.index["WIN"]
    while seen["hands"] < hands:
        if (table := random_position(rng)) is None:
            continue
        batch.restore(0, fresh)
        copy_position(table, batch.games[0])
        reindex(batch.games)
        best = table.best_win(WINNER)
        position = (table.players[WINNER], table.tile, table.wild, table.stage)
        assert batch.accepts(0, 0, win) == (best is not None), position
        seen["hands"] += 1
        if best is not None:
            readings = table.readings(WINNER, [] if table.stage == "drew" else [table.tile])
            batch.step(as_picks([win]))
            table.play("WIN")
            big = frozenset(name for bit, name in enumerate(BIG_HANDS) if batch.games["big_hands"][0] >> bit & 1)
            assert (big, batch.games["hard"][0]) in readings, position
            assert batch.games["payments"][0].tolist() == table.payments, position
            seen.update(["wins", *(big or ["small"])])
    print(dict(seen))
    assert hands / 3 <= seen["wins"] <= hands * 0.8
    assert all(seen[name] for name in ("small", *BIG_HANDS))
