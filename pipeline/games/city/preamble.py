"""The lines above a table's numbers: any titles, a header and a row of units. They say where each column is."""

import re
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pipeline.games.city.headings import HEIGHT, METRES, places_of, read_heading
from pipeline.settings import require

NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.ASCII | re.IGNORECASE)
_AXIS = re.compile(r"(x|y|e|n|east|north|lat|lon|lng|long|latitude|longitude)\d*(?![a-z])", re.IGNORECASE)
_NAME = re.compile(r"\S*( *[(\[].*)?")


class Row(NamedTuple):
    """A line, split into cells. Those of a `comment` are what follows its "#"."""

    line: int
    cells: list[str]
    comment: bool = False

    @property
    def numbers(self) -> list[bool]:
        """For each cell, whether it is a number."""
        return [bool(NUMBER.fullmatch(cell)) for cell in self.cells]


@dataclass(frozen=True)
class Layout:
    """A table's columns: where each quantity is among at most `width` cells. `assumed` if the file does not say."""

    places: dict[str, int]
    width: int
    units: dict[str, str] = field(default_factory=dict)
    assumed: bool = False


def read_layout(path: Path, rows: list[Row], order: list[str], spaced: bool) -> tuple[Layout, list[Row]]:
    """The layout, and the rows of data. `order` is that of a file with no header, and starts with x and y.

    Cells are `spaced` if only spaces part them, so that each word of a title is one.
    """
    uncommented = [row for row in rows if not row.comment]
    for index, row in enumerate(uncommented):
        if row.numbers[:2] == [True, True]:
            break
        below = uncommented[index + 1 :]
        if _names_x_and_y(row) and not _is_prose(row, below, spaced):
            return _under_header(path, row, below, order)
    first = next((row for row in uncommented if row.numbers[:2] == [True, True]), None)
    assumed = Layout({name: place for place, name in enumerate(order)}, len(order), assumed=True)
    if first is None:
        return assumed, uncommented
    above = [row for row in rows if row.line < first.line]
    data = [row for row in uncommented if row.line >= first.line]
    if above and _is_commented_header(above[-1], first):
        _skip_titles(path, above[:-1], first, spaced)
        return _under_header(path, above[-1], data, order)
    if above and _is_units(above[-1], [0, 1]) and len(above[-1].cells) >= len(first.cells):
        units = above[-1]
        header = above[-2] if above[1:] and _is_commented_header(above[-2], first) else _header_from(units, order)
        if kept := _skip_titles(path, above[:-1], first, spaced):
            return assumed, kept + data
        return _under_header(path, header, [units, *data], order)
    return assumed, _skip_titles(path, above, first, spaced) + data


def _names_x_and_y(row: Row) -> bool:
    return {"x", "y"} <= {read_heading(cell).quantity for cell in row.cells}


def _is_prose(row: Row, below: list[Row], spaced: bool) -> bool:
    """A title such as "Slots as x and y" names both, yet has more words than any row has values."""
    widths = [len(other.cells) for other in below if sum(other.numbers) >= 2]
    if not (spaced and widths):
        return False
    quantities = [read_heading(cell).quantity for cell in row.cells]
    return len(row.cells) > max(widths) and quantities[:2] != ["x", "y"]


def _is_commented_header(row: Row, first: Row) -> bool:
    """NumPy and gnuplot write a header as "# x y z". A comment that holds any other word is only a comment."""
    all_known = all(read_heading(cell).quantity for cell in row.cells)
    return row.comment and all_known and _names_x_and_y(row) and len(row.cells) >= len(first.cells)


def _is_units(row: Row, coordinates: list[int]) -> bool:
    """Whether some cell is a unit, and those of x and y are units or are blank."""
    headings = [read_heading(cell) for cell in row.cells]
    is_unit = [bool(heading.unit) and len(heading.text.split()) == 1 and not heading.quantity for heading in headings]
    blank_or_unit = [unit or not cell.strip("-()[]") for unit, cell in zip(is_unit, row.cells, strict=True)]
    return any(is_unit) and all(blank_or_unit[place] for place in coordinates if place < len(row.cells))


def _header_from(units: Row, order: list[str]) -> Row:
    """The names that go with a row of units. A third length is a height."""
    rest = [name for name in order[2:] if name != HEIGHT]
    has_height = len(units.cells) > 2 and read_heading(units.cells[2]).unit in METRES
    return Row(units.line, ["x", "y", HEIGHT, *rest] if has_height else order)


def _under_header(path: Path, header: Row, below: list[Row], order: list[str]) -> tuple[Layout, list[Row]]:
    headings = [read_heading(cell) for cell in header.cells]
    found = {name: places_of(name, headings) for name in order if name != HEIGHT}
    repeated = [name for name, places in found.items() if len(places) > 1]
    require(not repeated, f"{path}, line {header.line}: the header repeats {', '.join(repeated)}")
    places = {name: places[0] for name, places in found.items() if places}
    unused = [heading for place, heading in enumerate(headings) if place not in places.values()]
    if unknown := [heading.text for heading in unused if heading.quantity != HEIGHT]:
        warnings.warn(f"{path}: ignoring columns {unknown}; it reads {list(found)}", stacklevel=2)
    units = {name: unit for name, place in places.items() if (unit := headings[place].unit)}
    if below and _is_units(below[0], [places["x"], places["y"]]):
        cells = dict(enumerate(below[0].cells))
        for name, place in places.items():
            cell = cells.get(place, "")
            unit = read_heading(cell).unit
            require(
                unit or name != "angle" or not cell.strip("-()[]"),
                f"{path}, line {below[0].line}: the angle's unit is {cell[:40]!r}. Give it in deg or rad",
            )
            if unit:
                units[name] = unit
        below = below[1:]
    return Layout(places, len(headings), units), below


def _skip_titles(path: Path, above: list[Row], first: Row, spaced: bool) -> list[Row]:
    """What is left of the rows `above` the first good one. They are read as data, and so refused with their line."""
    above = [row for row in above if not row.comment]
    if kept := [row for row in above if not _is_title(row, len(first.cells), spaced)]:
        return kept
    for row in above:
        if len(row.cells) > 1:
            text = " ".join(row.cells)[:60]
            warnings.warn(f"{path}, line {row.line}: skipped {text!r} as a title", stacklevel=2)
    return []


def _is_title(row: Row, width: int, spaced: bool) -> bool:
    """False for what may be a damaged row of `width` values, or a header whose names could change their order."""
    mostly_words = 2 * sum(row.numbers) < len(row.cells)
    names_axes = sum(bool(_AXIS.match(cell)) for cell in row.cells) >= 2
    fits = len(row.cells) == width
    if row.numbers[0]:
        return spaced and mostly_words
    if spaced:
        return not fits or (mostly_words and not names_axes)
    single_words = all(_NAME.fullmatch(cell) for cell in row.cells)
    return not names_axes and not (fits and (single_words or any(row.numbers)))
