"""`Lanes` against NumPy."""

import numpy as np
from numba import njit

from pipeline.games.mahjong import lanes
from pipeline.games.mahjong.lanes import LANES
from pipeline.games.mahjong.tiles import KINDS

FILL = -99


@njit
def each_lane(first, second, last, results):
    one = lanes.read(first, 0)
    other = lanes.read(second, 1)
    lanes.write(results[0], (one + 3 << 2) - (~other >> 1) & 255 | 1024)
    lanes.write(results[1], lanes.where(one < other, max(one, 0), min(2, other)))
    lanes.write(results[2], lanes.population(one & 15))
    lanes.write(results[3], lanes.shifted(one, FILL))
    lanes.write(results[4], lanes.mirrored(one, last, FILL))
    return lanes.largest(one), lanes.union(one), lanes.nonzero(one >= other), lanes.nonzero(one == other)


@njit
def each_narrow_lane(first, second, last, results):
    one = lanes.read_narrow(first, 0)
    other = lanes.read_narrow(second, 1)
    lanes.write(results[0], (one + 3 << 29) - (~other >> 1) & ~255 | 64)
    lanes.write(results[1], lanes.where(one < other, max(one, 0), min(2, other)))
    lanes.write(results[2], lanes.shifted(one, FILL))
    lanes.write(results[3], lanes.mirrored(one, last, FILL))
    return lanes.largest(one - 9), lanes.union(one)


@njit
def below(first, second, bound):
    return lanes.sums_below((first, second), KINDS, bound)


def as_bits(flags):
    return sum(1 << int(place) for place in np.flatnonzero(flags))


def test_each_lane_is_worked_on_as_an_integer_would_be():
    rng = np.random.default_rng(0)
    results = np.zeros((5, LANES), np.int64)
    for last in range(LANES):
        one = rng.integers(-4, 5, LANES)
        second = rng.integers(-4, 5, LANES + 1).astype(np.int16)
        other = second[1:]
        reduced = each_lane(one, second, last, results)
        assert reduced == (one.max(), np.bitwise_or.reduce(one), as_bits(one >= other), as_bits(one == other))
        assert results.tolist() == [
            ((one + 3 << 2) - (~other >> 1) & 255 | 1024).tolist(),
            np.where(one < other, np.maximum(one, 0), np.minimum(2, other)).tolist(),
            [(int(value) & 15).bit_count() for value in one],
            [FILL, *one[:-1]],
            [*one[last::-1], *[FILL] * (LANES - 1 - last)],
        ]


def test_a_narrow_lane_is_worked_on_as_an_int32_would_be():
    rng = np.random.default_rng(0)
    results = np.zeros((4, LANES), np.int32)
    for last in range(LANES):
        one = rng.integers(-4, 5, LANES, np.int32)
        second = rng.integers(-4, 5, LANES + 1, np.int16)
        other = second[1:]
        assert each_narrow_lane(one, second, last, results) == (one.max() - 9, np.bitwise_or.reduce(one))
        assert results.tolist() == [
            ((one + 3 << 29) - (~other >> 1) & ~255 | 64).tolist(),
            np.where(one < other, np.maximum(one, 0), np.minimum(2, other)).tolist(),
            [FILL, *one[:-1]],
            [*one[last::-1], *[FILL] * (LANES - 1 - last)],
        ]


def test_sums_below_has_a_bit_for_each_place():
    first, second = np.random.default_rng(0).integers(3, size=(2, KINDS), dtype=np.int8)
    for bound in range(6):
        assert below(first, second, bound) == as_bits(first + second < bound)
