"""The scripted expert, and the distances that it plays by."""

import numpy as np
import pytest

from pipeline.actions.constraints import PickRules
from pipeline.games.mahjong.batch import as_picks
from pipeline.games.mahjong.state import AFTER_DRAW, ON_DISCARD
from pipeline.games.mahjong.tiles import TILE_NAMES
from tests.mahjong.driving import dealt, in_play, mixed_actions, play_out
from tests.mahjong.reference import EYES, PLAYABLE, arrangements
from tests.mahjong.stories import tell

OPEN = "0 DISCARD:1m, 1 PONG"


@pytest.mark.parametrize(
    ("hand", "story", "expected"),
    [
        ("11m 234s 567s 55p 78p", f"{OPEN}, 1 - after north", "DISCARD:north"),
        ("11m 234s 567s 55p 78p", f"{OPEN}, 1 - after red", "KONG_RED"),
        ("11m 234s 567s 55p 46m", f"{OPEN}, 1 - after 7m", "DISCARD:4m"),  # two ways to win, not one
        ("111m 234s 567s 55p 78p", "0 DISCARD:1m", "KONG_EXPOSED"),
        ("123m 234s 567s 55p 78p", "0 DISCARD:1m", "CHOW:low"),  # ready, but it must open
        ("11m 234s 567s 55p 7p west", f"{OPEN}, 1 - after north", "KONG_LAZY"),  # ready, but too cheap to win
        ("11m 234s 567s 55p west west", f"{OPEN}, 1 - after north", "KONG_LAZY"),  # a small win holds one wild
        ("11m 333s 777s 4p 9p west west", f"{OPEN}, 1 - after north", "DISCARD"),  # a big one may use two
        ("11m 22m 33m 567s 55p 78p", "2 DISCARD:1m", "PASS"),  # a pong would break two runs
    ],
)
def test_choice(hand, story, expected):
    batch = tell(["1m", hand, "1m" if story.startswith("2") else "", ""], story)
    chosen = batch.expert("scripted", [0], PickRules.of(batch.spec.actions))[0, 0, 1]
    assert batch.games["actor"][0] == 1
    assert batch.codec.layout.names[chosen].startswith(expected)


def test_it_beats_random_players():
    batch = dealt(400)
    rng = np.random.default_rng(0)
    while in_play(batch).any():
        batch.step(as_picks(mixed_actions(batch, rng, batch.games["actor"] == 0)))
    results = batch.results(np.arange(400))
    assert results.metrics["win"][:, 0].mean() > 0.85
    assert results.scores[:, 0].mean() > 500


def completes(hand, missing):
    """Whether some `missing` more tiles, less any of its own, make a small win's shape."""
    if missing == 0:
        return any(pair in EYES for pair, _ in arrangements(tuple(sorted(hand))))
    if len(hand) % 3 == 1:
        return any(completes([*hand, tile], missing - 1) for tile in PLAYABLE)
    return any(completes(hand[:place] + hand[place + 1 :], missing) for place in range(len(hand)))


def test_small_distances_agree_with_a_search():
    batch = dealt(24)
    seen = set()
    for _ in play_out(batch, np.random.default_rng(0), 1):
        parts = batch.spec.observations.split(batch.observe().observation.features)
        plain = ~(parts["hand"] * parts["special"]).any(axis=1)
        for row in np.flatnonzero(plain & np.isin(batch.games["stage"], (AFTER_DRAW, ON_DISCARD)))[:2]:
            hand = np.repeat(TILE_NAMES, parts["hand"][row]).tolist()
            distance = int(parts["routes"][row, 0])
            if len(hand) <= 8 or distance < 2:
                assert min(distance, 3) == next((steps for steps in range(3) if completes(hand, steps)), 3)
                seen.add(distance)
    assert seen >= {0, 1, 2}
