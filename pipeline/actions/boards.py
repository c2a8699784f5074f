"""Finds the board in a game's observation, and where its actions lie on it."""

from dataclasses import dataclass
from typing import Literal, Self

from pipeline.actions.layout import ActionSpec
from pipeline.actions.observations import Field, ObservationSpec, scores_points

SHORTEST_SIDE = 3
LONGEST_SIDE = 19
"""A larger grid is taken for an image, which strided convolutions read far more cheaply."""
MOST_EXTRAS = 2
"""Actions that may follow the cells, such as passing and resigning."""


@dataclass(frozen=True)
class Board:
    """The grid `field` of an observation, in a game with one choice among so many `actions`."""

    observations: ObservationSpec
    field: Field
    actions: int

    @classmethod
    def find(cls, observations: ObservationSpec, actions: ActionSpec) -> Self | None:
        """The first grid of a board's size, where the action space is `Discrete`."""
        if scores_points(observations, actions) or actions.per_segment:
            return None
        boards = (field for field in observations.fields if _looks_like_board(field))
        return next((cls(observations, field, actions.layout.size) for field in boards), None)

    @property
    def other_fields(self) -> tuple[Field, ...]:
        return tuple(field for field in self.observations.fields if field != self.field)

    @property
    def cells(self) -> int:
        _, height, width = self.field.shape
        return height * width

    @property
    def placement(self) -> Literal["cells", "columns", "none"]:
        """What action i stands for, as far as the number of actions tells: cell i, row by row, or column i."""
        if 0 <= self.actions - self.cells <= MOST_EXTRAS:
            return "cells"
        return "columns" if self.actions == self.field.shape[2] else "none"

    @property
    def placed(self) -> int:
        """How many actions, from the first on, have a place on the board."""
        return {"cells": self.cells, "columns": self.actions, "none": 0}[self.placement]

    def __str__(self) -> str:
        _, height, width = self.field.shape
        actions = "" if self.placement == "none" else f", with an action for each of its {self.placement}"
        return f"{self.field.name!r} as a board of {height} by {width}{actions}"


def _looks_like_board(field: Field) -> bool:
    return field.kind == "grid" and all(SHORTEST_SIDE <= side <= LONGEST_SIDE for side in field.shape[1:])
