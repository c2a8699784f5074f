"""The outlook that each seat's hand last had. A step changes only one or two hands, so the rest need no new one."""

from typing import Any, TypeAlias

import numpy as np

from pipeline.games.mahjong.compiled import inner
from pipeline.games.mahjong.distance import Outlook
from pipeline.games.mahjong.state import Game
from pipeline.games.mahjong.tiles import GROUPS

Memo: TypeAlias = Any
MEMO = np.dtype(
    [
        # The hand, as in `GAME`. Its keys also determine `more_than`.
        ("keys", np.int64, (GROUPS,)),
        ("meld_tiles", np.int64),
        ("melds", np.int8),
        ("chows", np.int8),
        ("wilds", np.int8),
        ("big_win_wilds", np.int8),
        # Its `Outlook`
        ("distance", np.int8),
        ("big", np.int8),
        ("useful", np.int64),
    ],
    align=True,
)
"""What the critic needs of a seat's last outlook, beside everything that the outlook depends on.

A memo is used only for a hand that is the same in all of that, so nothing ever has to clear it.
One of zeros matches no hand, since the key of the honours is never 0.
"""


@inner
def is_remembered(memo: Memo, game: Game, seat: int) -> bool:
    """Whether a memo holds the outlook of the hand that a seat has now."""
    same = memo.meld_tiles == game.meld_tiles[seat]
    same &= memo.melds == game.melds[seat]
    same &= memo.chows == game.chows[seat]
    same &= memo.wilds == game.hands[seat, game.wild]
    same &= memo.big_win_wilds == game.big_win_wilds
    for group in range(GROUPS):
        same &= memo.keys[group] == game.keys[seat, group]
    return same


@inner
def remember(memo: Memo, game: Game, seat: int, view: Outlook) -> None:
    """Replace a memo with a seat's hand and its outlook."""
    memo.meld_tiles = game.meld_tiles[seat]
    memo.melds = game.melds[seat]
    memo.chows = game.chows[seat]
    memo.wilds = game.hands[seat, game.wild]
    memo.big_win_wilds = game.big_win_wilds
    for group in range(GROUPS):
        memo.keys[group] = game.keys[seat, group]
    memo.distance = view.distance
    memo.big = view.big
    memo.useful = view.useful
