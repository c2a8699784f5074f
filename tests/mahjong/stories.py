"""Whole hands, from the deal, in which given moves happen.

A story lists what each seat must be dealt and the moves that matter, as "seat ACTION" or, to arrange the tile
drawn just before, "seat ACTION after TILE". In between, everyone passes and discards tiles that the story does
not use. Seat 0 deals and south is turned: west is wild, and south and east are the skins.
"""

from collections import Counter

import numpy as np

from pipeline.games.mahjong.batch import as_picks
from pipeline.games.mahjong.state import AFTER_DRAW, OVER
from tests.mahjong.driving import TILE, dealt

SPECIAL = {"south", "east", "west", "red"}
REPLACEMENTS = 10


def tiles(text):
    """Tile names, from shorthand such as `123m west`."""
    return [
        name
        for word in text.split()
        for name in ([rank + word[-1] for rank in word[:-1]] if word[0].isdigit() else [word])
    ]


def _wall(hands, used):
    idle = [name for _ in range(4) for name in TILE if name not in used]
    deal = [name for hand in hands for name in hand + [idle.pop() for _ in range(13 - len(hand))]]
    deal += [idle.pop(), "south"]
    rest = Counter(dict.fromkeys(TILE, 4))
    rest.subtract(deal + idle)
    assert min(rest.values()) >= 0, "the story needs a fifth copy of a tile"
    return [*deal, *idle[REPLACEMENTS:], *rest.elements(), *idle[:REPLACEMENTS]]


def tell(hands, story, **settings):
    """The batch of one after the story's last move. The action "-" arranges a draw and plays nothing."""
    hands = [tiles(hand) for hand in hands]
    beats = [beat.split() for beat in story.split(", ")]
    used = SPECIAL.union(*hands, [beat[3] for beat in beats if len(beat) == 4])
    wall = _wall(hands, used)
    batch = dealt(1, **settings)
    played = []
    game = batch.games[0]
    layout = batch.codec.layout

    def replay():
        batch.start(0, [TILE[name] for name in wall], 0)
        for index in played:
            batch.step(as_picks([index]))

    def play(name):
        played.append(layout.index[name])
        batch.step(as_picks(played[-1:]))

    def idle():
        assert game["stage"] != OVER, "the hand ended before the story did"
        legal = legal_names(batch)
        play(next(name for name in legal if name == "PASS" or (name.startswith("DISCARD") and name[8:] not in used)))

    replay()
    for seat, action, *arranged in beats:
        if arranged:
            while not (game["actor"] == int(seat) and game["stage"] == AFTER_DRAW):
                idle()
            drawn = game["back"] if game["replacement"] else game["front"] - 1
            wanted = wall.index(arranged[1], game["front"], game["back"])
            wall[drawn], wall[wanted] = wall[wanted], wall[drawn]
            replay()
        if action != "-":
            while not (game["actor"] == int(seat) and action in legal_names(batch)):
                idle()
            play(action)
    return batch


def legal_names(batch, row=0):
    return [batch.codec.layout.names[index] for index in np.flatnonzero(batch.masks()[row])]
