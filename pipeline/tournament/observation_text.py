"""One observation as text, for a game that has no text rendering of its own."""

import numpy as np

from pipeline.actions.boards import Board
from pipeline.actions.observations import TimeStep
from pipeline.envs.contract import EnvSpec

STONES = "XO#@"


def observation_text(spec: EnvSpec, timestep: TimeStep) -> str:
    """The first row's fields by name. A board of zeros and ones is drawn as a board."""
    board = Board.find(spec.observations, spec.actions)
    parts = []
    for name, values in spec.observations.split(timestep.observation.features[:1]).items():
        if board and name == board.field.name and np.isin(values, (0, 1)).all():
            parts.append(_board_text(board, values[0] > 0, timestep.action_mask.legal[0, 0], spec.actions.layout.names))
        else:
            parts.append(f"{name}: {np.array2string(values[0], precision=3, suppress_small=True)}")
    return "\n".join(parts)


def _board_text(board: Board, planes: np.ndarray, legal: np.ndarray, names: tuple[str, ...]) -> str:
    """A letter for each plane. Legal moves stand in their cells, or below their columns."""
    shown = list(range(min(len(planes), len(STONES))))
    if len(planes) > 2 and (planes.sum(0) == 1).all():  # one of the planes marks the empty cells
        free = legal[: board.cells].reshape(planes.shape[1:]) if board.placement == "cells" else True
        shown = [plane for plane in shown if plane != (planes & free).sum((1, 2)).argmax()]
    cells = np.full(planes.shape[1:], ".", object)
    if board.placement == "cells":
        for action in np.flatnonzero(legal[: board.cells]):
            cells.flat[action] = names[action]
    for stone, plane in reversed(list(zip(STONES, shown, strict=False))):
        cells[planes[plane]] = stone
    rows = [*cells.tolist(), *([list(names)] if board.placement == "columns" else [])]
    width = max(len(cell) for row in rows for cell in row)
    legend = ", ".join(f"{stone} is plane {plane}" for stone, plane in zip(STONES, shown, strict=False))
    return "\n".join([*(" ".join(cell.rjust(width) for cell in row) for row in rows), f"({legend} of the observation)"])
