"""Random picks and legality for `MultiDiscrete` and `MultiBinary` actions, in one pass over the mask.

Such an action takes one pick from each segment of the layout, and no pick affects another. Throughout, `legal` is
bool [B, T], and `starts`, int [K + 1], holds the first index of each segment and then T.
"""

import numpy as np

from pipeline.actions.picks import NO_PICK, POINT, TYPE


def empty_segments(legal: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """bool [B, K]: the segments in which nothing is legal."""
    return ~np.logical_or.reduceat(legal, starts[:-1], axis=1)


def draw_types(weights: np.ndarray, starts: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    """int [B, K]: the type at which each segment's distribution function passes its number of `uniform`, [B, K].

    `weights`, [B, T], is zero at illegal types. The result for an empty segment means nothing.
    """
    sizes = np.diff(starts)
    types = np.empty(uniform.shape, np.int64)
    for row, own in enumerate(weights):  # a row at a time, so that the sums stay in the processor's cache
        running = own.cumsum()
        through = running[starts[1:] - 1]
        before = np.append(0, through[:-1])
        wanted = uniform[row] * (through - before)
        passed_over = running - before.repeat(sizes) <= wanted.repeat(sizes)
        types[row] = starts[:-1] + np.add.reduceat(passed_over, starts[:-1])
    return types


def broken_picks(legal: np.ndarray, starts: np.ndarray, picks: np.ndarray) -> np.ndarray:
    """bool [B, at least K]: the picks, [B, any, 2], that break the rules, supposing that the earlier ones do not.

    A decision may stop only at an empty segment, and takes no pick after that or after the last segment.
    """
    count = len(starts) - 1
    missing = max(count - picks.shape[1], 0)
    picks = np.pad(picks, ((0, 0), (0, missing), (0, 0)), constant_values=NO_PICK)
    made = picks[..., POINT] != NO_PICK
    going = np.ones((len(picks), count), bool)
    going[:, 1:] = np.logical_and.accumulate(made[:, : count - 1], axis=1)

    types = picks[:, :count, TYPE]
    inside = (picks[:, :count, POINT] == 0) & (types >= starts[:-1]) & (types < starts[1:])
    allowed = going & inside & np.take_along_axis(legal, types * inside, axis=1)
    stops_early = going & ~empty_segments(legal, starts)
    broken = np.where(made[:, :count], ~allowed, stops_early)
    return np.hstack([broken, made[:, count:]])
