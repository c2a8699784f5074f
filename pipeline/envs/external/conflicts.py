"""The `conflicts` of a user's mask dict, in any of their three forms, as the lists that `ActionMask.conflicts` holds.

On the way, a conflict is one number, its cell: `point * count + closed`, for `count` points.
"""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np

from pipeline.actions.picks import NO_PICK
from pipeline.envs.external.array_checks import Malformed, binary, finite, numbers

WHAT = "the mask's 'conflicts'"
FORMS = "Give a [P, P] array, a scipy.sparse matrix of that shape, or a dict from each point to the points it closes"
WORD = 8
"""A dense matrix is searched this many cells at a time, which is three times as fast as `np.flatnonzero`."""
SMALL_TABLE = 2**14
MAX_PADDING = 4
"""The lists are padded to the longest while that takes at most so many cells, or so many times the mean length."""


def read_conflicts(value: Any, count: int) -> tuple[np.ndarray, np.ndarray | None]:
    """The points that each of `count` points closes, as one row's `conflicts` and `more_conflicts`."""
    points, closed = np.divmod(_cells(value, count), count)
    degrees = np.bincount(points, minlength=count)
    places = np.arange(len(points)) - (degrees.cumsum() - degrees)[points]
    widest = max(SMALL_TABLE // count, MAX_PADDING * (len(points) // count + 1))
    lists = np.full((count, np.clip(degrees.max(), 1, widest)), NO_PICK, np.int32)
    listed = places < widest
    lists[points[listed], places[listed]] = closed[listed]
    more = np.column_stack([points[~listed], closed[~listed]]).astype(np.int32)
    return lists, more if len(more) else None


def _cells(value: Any, count: int) -> np.ndarray:
    """Every conflict as a cell, ascending, with none twice."""
    if hasattr(value, "tocoo"):  # first, since one of scipy's formats is a dict too
        return _distinct(_of_sparse(value, count))
    if isinstance(value, Mapping):
        return _distinct(_of_dict(value, count))
    return _of_dense(value, count)


def _of_dense(value: Any, count: int) -> np.ndarray:
    try:
        matrix = numbers(value, WHAT)
    except Malformed as error:
        raise Malformed(f"{error}. {FORMS}") from None
    _require_square(matrix.shape, count)
    if matrix.flags.f_contiguous and not matrix.flags.c_contiguous:  # as after `.T`; flattening would copy it slowly
        closed, points = np.divmod(_of_dense(matrix.T, count), count)
        return _distinct(points * count + closed)
    values = matrix.ravel()
    cells = _nonzero(values if values.itemsize == 1 else values != 0)
    binary(values[cells], WHAT)
    return cells


def _nonzero(flags: np.ndarray) -> np.ndarray:
    """`np.flatnonzero` for contiguous bytes, most of them zero."""
    whole = len(flags) // WORD * WORD
    words = flags[:whole].view(np.uint64)
    filled = np.flatnonzero(words != 0)
    which, within = np.divmod(np.flatnonzero(words[filled].view(np.uint8) != 0), WORD)
    return np.concatenate([filled[which] * WORD + within, whole + np.flatnonzero(flags[whole:])])


def _of_sparse(matrix: Any, count: int) -> np.ndarray:
    """Any entry but zero is a conflict, since scipy adds up entries that were given twice."""
    _require_square(matrix.shape, count)
    entries = matrix.tocoo()
    return (entries.row.astype(np.int64) * count + entries.col)[finite(entries.data, WHAT) != 0]


def _of_dict(neighbours: Mapping[Any, Any], count: int) -> np.ndarray:
    try:
        degrees = np.fromiter(map(len, neighbours.values()), np.int64, len(neighbours))
    except TypeError:
        raise Malformed(f"{WHAT} must map each point to a list of points, got {neighbours!r:.80}") from None
    points = _points(list(neighbours), count)
    closed = _points(list(chain.from_iterable(neighbours.values())), count)
    return points.repeat(degrees) * count + closed


def _points(listed: list[Any], count: int) -> np.ndarray:
    points = numbers(listed, f"the points in {WHAT}")
    if listed and (points.ndim != 1 or points.dtype.kind not in "iu"):
        raise Malformed(f"{WHAT} must name points by their integer indices, got {listed[:5]!r:.80}")
    outside = (points < 0) | (points >= count)
    if outside.any():
        raise Malformed(f"{WHAT} names the point {points[outside][0]}, but the mask has points 0 to {count - 1}")
    return points.astype(np.int64)


def _require_square(shape: tuple[int, ...], count: int) -> None:
    if shape != (count, count):
        raise Malformed(f"{WHAT} has the wrong shape: expected {(count, count)}, got {shape}. {FORMS}")


def _distinct(cells: np.ndarray) -> np.ndarray:
    """`np.unique`, but in linear time for cells that are nearly in order, as they mostly are."""
    cells = np.sort(cells, kind="stable")
    return cells[np.diff(cells, prepend=-1) > 0]
