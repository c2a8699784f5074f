"""What Gymnasium's spaces mean for features and actions."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from operator import getitem
from typing import Any, cast

import numpy as np
from gymnasium import Space, spaces

from pipeline.actions.observations import Field
from pipeline.envs.external.array_checks import Malformed, within
from pipeline.envs.external.features import FeatureMap, Key, Leaf
from pipeline.envs.external.flat_actions import FlatActions, Part
from pipeline.envs.external.settings import GymSettings
from pipeline.errors import InputError
from pipeline.settings import require

MASK_KEY = "action_mask"
BOUNDS_WAIVER = "env.check_bounds=false"
MAX_ACTIONS = 1_000_000
MAX_FEATURES = 16_000_000
MAX_CATEGORIES = 10_000_000
BYTE = 255
LOOSEST_BOUND = 1000
"""Wider bounds seldom say anything about typical values."""
WIDEST_RATIO = 8
"""One scale serves elements whose bounds differ by at most this factor."""


def walk(space: Space[Any], path: tuple[Key, ...] = ()) -> Iterator[tuple[tuple[Key, ...], Space[Any]]]:
    """Every space that is no tuple or dict, with the keys that lead to it."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        for key, part in parts:
            yield from walk(part, (*path, key))
    else:
        yield path, space


def feature_map(space: Space[Any], settings: GymSettings, mask_path: tuple[Key, ...] = ()) -> FeatureMap:
    """How an observation space becomes features. A mask in it, under the usual key or at `mask_path`, is left out."""
    masks = [(MASK_KEY,), mask_path] if mask_path else [(MASK_KEY,)]
    parts = [(path, part) for path, part in walk(space) if all(path[: len(mask)] != mask for mask in masks)]
    leaves = [_leaf(path, part, settings.normalise) for path, part in parts]
    if not settings.check_bounds:  # a value outside its bounds might not fit in a byte
        leaves = [leaf if leaf.field.kind == "category" else replace(leaf, small=False) for leaf in leaves]
    features = FeatureMap(tuple(leaf for leaf in leaves if leaf.field.size))
    require(features.leaves, f"the observation space {space} holds no features")
    names = [leaf.field.name for leaf in leaves]
    require(len(set(names)) == len(names), f"observation fields must have distinct dotted names, got {names}")
    return features


def _leaf(path: tuple[Key, ...], space: Space[Any], normalise: bool) -> Leaf:
    name = ".".join(map(str, path)) or "observation"
    require(
        isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary),
        f"observation field {name!r} is a {type(space).__name__} space, which is not supported. "
        "Use Box, Discrete, MultiDiscrete or MultiBinary, alone or in a Tuple or Dict",
    )
    shape = tuple(map(int, space.shape or ()))
    dtype = str(space.dtype)
    size = math.prod(shape)
    require(size <= MAX_FEATURES, f"observation field {name!r} has {size:,} values; the limit is {MAX_FEATURES:,}")
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts, starts = _ranges(space)
        require(
            sum(counts) <= MAX_CATEGORIES,
            f"observation field {name!r} has {sum(counts):,} categories; the limit is {MAX_CATEGORIES:,}",
        )
        field = Field(name, (size,), "category", counts)
        return Leaf(path, shape, dtype, field, starts, small=max(counts, default=0) <= BYTE + 1)
    low, high = (space.low, space.high) if isinstance(space, spaces.Box) else (np.zeros(1), np.ones(1))
    scale = bounded_scale(low, high)
    grid, channels_last = _grid(shape)
    field = Field(
        name,
        grid or (size,),
        "grid" if grid else "vector",
        scale=scale or 1.0,
        normalise=normalise and scale is None,
    )
    small = np.dtype(dtype).kind != "f" and bool((low >= 0).all() and (high <= BYTE).all())
    return Leaf(path, shape, dtype, field, channels_last=channels_last, small=small)


def bounded_scale(low: np.ndarray, high: np.ndarray) -> float | None:
    """The factor that brings all values into [-1, 1], where that leaves each element a fair share of it."""
    low = low.astype(np.float64)
    high = high.astype(np.float64)
    reach = float(np.maximum(np.abs(low), np.abs(high)).max(initial=0))
    if not 0 < reach <= LOOSEST_BOUND:
        return None
    spans = (high - low)[high > low]
    return 1 / reach if (spans * WIDEST_RATIO >= reach).all() else None


def _grid(shape: tuple[int, ...]) -> tuple[tuple[int, ...] | None, bool]:
    """(channels, height, width) where the shape is a grid's, and whether its channels come last."""
    if len(shape) not in (2, 3):
        return None, False
    first, middle, last = shape if len(shape) == 3 else (1, *shape)
    # Two equal sides are the board. Failing that, the channels are at the shorter end.
    channels_last = len(shape) == 3 and (first == middle or (middle != last and last <= first))
    grid = (last, first, middle) if channels_last else (first, middle, last)
    return (grid, channels_last) if min(grid[1:]) > 1 else (None, False)


def _ranges(space: spaces.Discrete | spaces.MultiDiscrete) -> tuple[tuple[int, ...], tuple[int, ...]]:
    counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return tuple(np.ravel(counts).tolist()), tuple(np.ravel(space.start).tolist())


def flat_actions(space: Space[Any]) -> FlatActions:
    """How a discrete action space, alone or in tuples and dicts, becomes picks. Others raise `InputError`."""
    if not isinstance(space, spaces.Tuple | spaces.Dict):
        return _simple_actions(space, "the action space")
    sizes: list[int] = []
    starts: list[int] = []
    parts = []
    for path, leaf in walk(space):
        what = f"part {'.'.join(map(str, path))!r} of the action space"
        require(all(isinstance(key, int | str) for key in path), f"the key of {what} must be a string or an int")
        simple = _simple_actions(leaf, what)
        sizes += simple.sizes
        starts += simple.starts
        keyed = tuple(isinstance(part_at(space, path[:depth]), spaces.Dict) for depth in range(len(path)))
        parts.append(Part(path, keyed, simple.shape, simple.dtype))
    require(sizes, f"the action space {space} is empty")
    _require_few(sizes)
    return FlatActions(tuple(sizes), tuple(starts), (len(sizes),), "int64", parts=tuple(parts))


def _simple_actions(space: Space[Any], what: str) -> FlatActions:
    shape = tuple(map(int, space.shape or ()))
    if isinstance(space, spaces.MultiBinary):
        sizes = (2,) * math.prod(shape)
        starts = (0,) * math.prod(shape)
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        sizes, starts = _ranges(space)
    else:
        raise InputError(
            f"{what} is a {type(space).__name__}, which is not supported. "
            "Use Discrete, MultiDiscrete or MultiBinary, alone or in a Tuple or Dict, or one PickSpace"
        )
    _require_few(sizes)
    return FlatActions(sizes, starts, shape, str(space.dtype))


def _require_few(sizes: Sequence[int]) -> None:
    require(sum(sizes) <= MAX_ACTIONS, f"the mask has {sum(sizes):,} entries; the limit is {MAX_ACTIONS:,}")


def part_at(nested: Any, path: tuple[Key, ...]) -> Any:
    """The part of a space, or of a value, that some keys lead to."""
    return reduce(getitem, path, nested)


class SpaceCheck:
    """Verifies an observation against its space. Unlike `Space.contains` it names the field, and allows any dtype."""

    def __init__(self, space: Space[Any], features: FeatureMap, mask_path: tuple[Key, ...], bounds: bool) -> None:
        parts = dict(walk(space))
        self._space = space
        self._mask_path = mask_path
        self._bounds = bounds
        self._leaves = [(replace(leaf, small=False), parts[leaf.path]) for leaf in features.leaves]

    def __call__(self, observation: Any) -> None:
        self._check_nesting(self._space, observation, ())
        for leaf, space in self._leaves:
            array = leaf.read(observation)
            if self._bounds and isinstance(space, spaces.Box):
                rounded = array.astype(space.dtype) if space.low.dtype.kind == "f" else array
                within(rounded, space.low, space.high, leaf.label, BOUNDS_WAIVER)
            elif self._bounds and isinstance(space, spaces.MultiBinary):
                within(array, 0, 1, leaf.label, BOUNDS_WAIVER)

    def _check_nesting(self, space: Space[Any], value: Any, path: tuple[Key, ...]) -> None:
        """A mask need not be declared in the space, and has checks of its own."""
        if not isinstance(space, spaces.Dict | spaces.Tuple):
            return
        masks: set[Key] = {MASK_KEY, *(self._mask_path[-1:] if self._mask_path[:-1] == path else ())}
        outside = f"the observation{''.join(f'[{key!r}]' for key in path)} is outside its space"
        keys: Iterable[Any]
        if isinstance(space, spaces.Dict):
            keys = space.spaces
            if not isinstance(value, Mapping) or {*value, *masks} != {*keys, *masks}:
                found = list(value) if isinstance(value, Mapping) else type(value).__name__
                raise Malformed(f"{outside}: expected the keys {list(keys)}, got {found}")
        else:
            keys = range(len(space))
            if not isinstance(value, tuple | list | np.ndarray) or len(value) != len(space):
                raise Malformed(f"{outside}: expected {len(space)} entries, got {value!r:.80}")
        for key in keys:
            if key not in masks:
                self._check_nesting(cast(Any, space)[key], value[key], (*path, key))
