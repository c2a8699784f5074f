"""A planner's file of slots: a position on each row, with an angle and a level where they are given."""

import warnings
from pathlib import Path

import numpy as np

from pipeline.errors import InputError
from pipeline.games.city.columns import Table, read_columns
from pipeline.games.city.settings import CitySettings

DEFAULT_LEVEL = 3
TOP_LEVEL = 5
SLOT_COLUMNS = {"x": None, "y": None, "angle": 0.0, "level": DEFAULT_LEVEL}
X, Y, ANGLE, LEVEL = range(len(SLOT_COLUMNS))
FULL_TURN = 360


def read_slots(path: Path, settings: CitySettings) -> Table:
    """Read a slot file. The columns come in the order of `SLOT_COLUMNS`, and each position once."""
    table = read_columns(path, SLOT_COLUMNS)
    _check_rows(path, settings, table)
    _settle_unnamed_columns(path, table)
    firsts = np.sort(np.unique(table.values[:, :ANGLE], axis=0, return_index=True)[1])
    if len(repeats := np.delete(table.lines, firsts)):
        warnings.warn(
            f"{path}: left out {len(repeats)} rows that repeat an earlier position, from line {repeats[0]} on",
            stacklevel=2,
        )
    _report_levels(path, settings, table.values[firsts, LEVEL].max())
    return table._replace(values=table.values[firsts], lines=table.lines[firsts])


def _check_rows(path: Path, settings: CitySettings, table: Table) -> None:
    needed = [terms.min_level for agent in settings.agents.values() for terms in agent.buildings.values()]
    top = max(TOP_LEVEL, *needed)
    left, bottom, right, upper = settings.extent or (-np.inf, -np.inf, np.inf, np.inf)
    hint = ". If the columns are not x, y, angle, level, name them in a header, such as x,y,z,angle"
    for line, (x, y, _, level) in zip(table.lines, table.values, strict=True):
        if level % 1 or not 0 <= level <= top:
            fault = f"{path}, line {line}: level must be a whole number from 0 to {top}, got {level:g}"
            raise InputError(fault + hint if table.unnamed else fault)
        if not (left <= x <= right and bottom <= y <= upper):
            raise InputError(f"{path}, line {line}: ({x}, {y}) is outside env.extent, {settings.extent}")


def _settle_unnamed_columns(path: Path, table: Table) -> None:
    """Three columns with no header are x, y, angle to some and x, y, z to others. Say which was taken."""
    third = table.values[:, ANGLE]
    if table.may_be_numbered:
        note = "the first column counts up by one, and was read as x. If it numbers the rows, add the header id,x,y"
    elif table.unnamed != 3 or not third.any():
        return
    elif path.suffix.lower() == ".xyz" or abs(third).max() > FULL_TURN:
        third[:] = 0
        note = "the third column was taken for a height, and ignored. If it is an angle, add the header x,y,angle"
    else:
        note = (
            "the third column could be an angle or a height, and was read as the angle in degrees. "
            "Say which with a header: x,y,angle or x,y,angle_rad or x,y,z"
        )
    warnings.warn(f"{path}: {note}", stacklevel=2)


def _report_levels(path: Path, settings: CitySettings, highest: float) -> None:
    for name, agent in settings.agents.items():
        allowed = [kind for kind, terms in agent.buildings.items() if terms.min_level <= highest]
        if 0 < len(allowed) < len(agent.buildings):
            warnings.warn(
                f"{path} leaves {name} only {' and '.join(allowed)}: no slot has a level above {highest:g}. "
                f"The level is the fourth column, and is {DEFAULT_LEVEL} where it is missing",
                stacklevel=2,
            )
