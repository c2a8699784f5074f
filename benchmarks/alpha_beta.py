"""Connect four by compiled alpha-beta with a textbook evaluation: the strongest cheap baseline. It has no book."""

from functools import partial
from typing import Any

import numpy as np
from numba import njit

ROWS = 6
COLUMNS = 7
STRIDE = ROWS + 1
"""A board is an integer with a bit for each cell, column by column from the bottom. A spare bit ends each column."""
LINES = (1, STRIDE - 1, STRIDE, STRIDE + 1)
CELL_BITS = 1 << (np.arange(COLUMNS) * STRIDE + np.arange(ROWS)[::-1, None])
COLUMN = (1 << ROWS) - 1
BOTTOM = sum(1 << STRIDE * column for column in range(COLUMNS))
BOARD = BOTTOM * COLUMN
ODD_ROWS = BOTTOM * 0b010101
CENTRE_FIRST = (3, 2, 4, 1, 5, 0, 6)
WIN = 10_000
THREAT = 8
ZUGZWANG_THREAT = 24


def bitboards(observation: dict) -> tuple[int, int]:
    """The stones of the player to move, and the other's."""
    own, other = (int((observation["observation"][..., plane] * CELL_BITS).sum()) for plane in (0, 1))
    return own, other


@njit
def _count(bits: int) -> int:
    total = 0
    while bits:
        bits &= bits - 1
        total += 1
    return total


@njit
def _threats(own: int, other: int) -> int:
    """The empty cells that would give `own` four."""
    cells = own << 1 & own << 2 & own << 3
    for step in LINES[1:]:
        cells |= own << step & own << 2 * step & (own << 3 * step | own >> step)
        cells |= own >> step & own >> 2 * step & (own >> 3 * step | own << step)
    return cells & BOARD & ~(own | other)


@njit
def _promise(own: int, other: int, good_rows: int) -> int:
    """Stones in lines that are still open, and threats: most of all those on the rows that zugzwang gives this side."""
    cells = _threats(own, other)
    score = THREAT * _count(cells) + ZUGZWANG_THREAT * _count(cells & good_rows)
    free = BOARD & ~other
    for step in LINES:
        lines = free & free >> step & free >> 2 * step & free >> 3 * step
        for place in range(4):
            score += _count(lines & own >> place * step)
    return score


@njit
def _value(own: int, other: int, depth: int, alpha: int, beta: int, nodes_left: np.ndarray) -> int:
    """Negamax for `own`, who is to move. A forced reply costs no depth."""
    nodes_left[0] -= 1
    stones = _count(own | other)
    moves = ((own | other) + BOTTOM) & BOARD
    if moves & _threats(own, other):
        return WIN - stones
    danger = _threats(other, own)
    forced = moves & danger
    if (stones >= ROWS * COLUMNS - 1 and not forced) or nodes_left[0] < 0:
        return 0
    moves = (forced if forced else moves) & ~(danger >> 1)
    if not moves or _count(forced) > 1:
        return stones + 1 - WIN
    if _count(moves) > 1:
        if depth == 0:
            rows = ~ODD_ROWS if stones % 2 else ODD_ROWS
            return _promise(own, other, rows) - _promise(other, own, ~rows)
        depth -= 1
    for column in CENTRE_FIRST:
        cell = moves & COLUMN << STRIDE * column
        if cell:
            alpha = max(alpha, -_value(other, own | cell, depth, -beta, -alpha, nodes_left))
            if alpha >= beta:
                break
    return alpha


def alpha_beta(nodes: int, observation: dict, mask: Any) -> int:
    """Deepens until it has visited so many positions, so that its move does not depend on the machine's load."""
    own, other = bitboards(observation)
    order = [column for column in CENTRE_FIRST if mask[column]]
    cells = {column: ((own | other) + BOTTOM) & COLUMN << STRIDE * column for column in order}
    for column, cell in cells.items():
        if cell & _threats(own, other):
            return column
    nodes_left = np.array([nodes])
    for depth in range(ROWS * COLUMNS):
        best = -WIN
        for column in list(order):
            score = -_value(other, own | cells[column], depth, -WIN, -best, nodes_left)
            if nodes_left[0] < 0:
                return order[0]
            if score > best:
                best = score
                order.insert(0, order.pop(order.index(column)))
    return order[0]


shallow = partial(alpha_beta, 2_000)
deep = partial(alpha_beta, 400_000)
