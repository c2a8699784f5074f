"""The two action layouts, and the (type id, parameter) form of an action."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from pipeline.actions.layout import ActionLayout, Segment
from pipeline.errors import IllegalActionError
from pipeline.games.mahjong.tiles import TILE_NAMES

TYPE_NAMES = (
    "DISCARD", "CHOW", "PONG", "KONG_EXPOSED", "KONG_SUPPLEMENT", "KONG_CONCEALED",
    "KONG_RED", "KONG_LAZY", "KONG_SKIN", "WIN", "PASS",
)  # fmt: skip
TYPES = len(TYPE_NAMES)
DISCARD, CHOW, PONG, KONG_EXPOSED, KONG_SUPPLEMENT, KONG_CONCEALED = range(6)
KONG_RED, KONG_LAZY, KONG_SKIN, WIN, PASS = range(6, TYPES)

CHOW_PLACES = ("low", "middle", "high")
"""Where the claimed tile stands in its run."""
NO_PARAMETER = -1

CODEC = np.dtype([("starts", np.int64, (TYPES + 1,)), ("exclusive", np.bool_)], align=True)
"""A layout as kernels see it."""


class Action(NamedTuple):
    """An action as a type id and its parameter: a tile, a chow's place, or a value that is ignored."""

    kind: int
    parameter: int


@dataclass(frozen=True)
class Codec:
    """Converts between the indices of a layout and actions."""

    layout: ActionLayout

    @cached_property
    def packed(self) -> np.ndarray:
        """The layout as `CODEC` [1], for kernels."""
        return np.array([(self.layout.starts, self.layout.exclusive)], CODEC)

    def decode(self, index: int) -> Action:
        """The action at an index. Raises `IllegalActionError` outside the layout."""
        if not 0 <= index < self.layout.size:
            raise IllegalActionError(f"action {index} is outside 0 to {self.layout.size - 1}")
        kind = bisect_right(self.layout.starts, index) - 1
        return Action(kind, NO_PARAMETER if kind in (WIN, PASS) else index - self.layout.starts[kind])

    def encode(self, kind: int, parameter: int) -> int:
        """The index of an action. Raises `IllegalActionError` if the layout has no such action."""
        if not 0 <= kind < TYPES:
            raise IllegalActionError(f"action type {kind} is outside 0 to {TYPES - 1}")
        start = self.layout.starts[kind]
        size = self.layout.segments[kind].size
        if kind in (PONG, KONG_EXPOSED, WIN, PASS):
            return start
        if not 0 <= parameter < size:
            allowed = f"0 to {size - 1}" if size > 1 else "0"
            raise IllegalActionError(f"the parameter of {TYPE_NAMES[kind]} is {allowed}, got {parameter}")
        return start + parameter


def _codec(by_tile: tuple[int, ...], version: int, *, exclusive: bool) -> Codec:
    labels = {CHOW: CHOW_PLACES} | dict.fromkeys(by_tile, TILE_NAMES)
    segments = tuple(Segment(name, labels.get(kind, ())) for kind, name in enumerate(TYPE_NAMES))
    return Codec(ActionLayout(segments, version, exclusive))


_BY_TILE = (DISCARD, KONG_SUPPLEMENT, KONG_CONCEALED, KONG_SKIN)
CODECS: dict[Literal[145, 211], Codec] = {
    211: _codec((*_BY_TILE, KONG_RED, KONG_LAZY), version=1, exclusive=False),
    145: _codec(_BY_TILE, version=2, exclusive=True),
}
