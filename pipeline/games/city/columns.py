"""Text files of numbers in columns, as people type them and spreadsheets save them."""

import csv
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipeline.errors import InputError
from pipeline.games.city.headings import DEGREES, HEIGHT, METRES
from pipeline.games.city.preamble import NUMBER, Layout, Row, read_layout
from pipeline.settings import require

MAX_BYTES = 20_000_000
MAX_ROWS = 20_000
MAX_MAGNITUDE = 1e12
_BRACKETED = re.compile(r"^\s*[{(\[]([^{}()\[\]]*)[})\]],?\s*$")
"""A row as Rhino or Python prints a point."""
_NO_DATA = re.compile(r'|#+|"?sep=.?"?')  # blank, or a spreadsheet's note of its separator
_COMMENT = re.compile(r"\s*#+\s+")  # "#REF!" is a bad value, so a comment needs a space
_TWO_NUMBERS = re.compile(r"\d[^\d.]+[.\d]")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


class Table(NamedTuple):
    """A file's numbers, with angles in degrees."""

    values: np.ndarray
    """float64 [n, columns]"""
    lines: np.ndarray
    """int [n]: each row's line in the file."""
    metres: float | None
    """Metres per coordinate, if the file gives a unit for x and y."""
    unnamed: int
    """The most values in a row, if nothing in the file names its columns. Otherwise 0."""

    @property
    def may_be_numbered(self) -> bool:
        """Whether what was read as x may be the rows' own numbers, with x and y in the next two columns."""
        first = self.values[:, 0]
        return self.unnamed > 2 and len(first) > 2 and first[0] in (0, 1) and bool((np.diff(first) == 1).all())


def read_text(path: Path) -> str:
    """The content of a UTF-8 file of bounded size. Raises `InputError` for any other file."""
    try:
        require(path.stat().st_size <= MAX_BYTES, f"{path} is over the limit of {MAX_BYTES // 10**6} MB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'") from None


def read_columns(path: Path, columns: Mapping[str, float | None]) -> Table:
    """Read x, y and any further `columns`, each given with its default, or with None if it is required.

    They come in their order, or in any order under a header that names them. A height is never read: it has a place
    among the `columns` only where a file with no header may hold one, and it keeps its default.
    """
    numbered = enumerate(read_text(path).replace("\N{MINUS SIGN}", "-").split("\n"), 1)
    lines = [(number, _BRACKETED.sub(r"\1", text)) for number, text in numbered if not _NO_DATA.fullmatch(text.strip())]
    uncommented = [text for _, text in lines if not _COMMENT.match(text)]
    require(len(uncommented) <= 2 * MAX_ROWS, f"{path} has {len(lines):,} lines; the limit is {MAX_ROWS:,} rows")
    delimiter = _delimiter(uncommented)
    rows = [row for line in lines if (row := _split(path, *line, delimiter)).cells]
    layout, rows = read_layout(path, rows, list(columns), spaced=delimiter == " ")
    require(rows, f"{path} holds no rows of {', '.join(columns)}")
    require(len(rows) <= MAX_ROWS, f"{path} has {len(rows):,} rows; the limit is {MAX_ROWS:,}")
    values = np.array([_values(path, row, layout, columns) for row in rows])
    _check_commas(path, rows, [place for name, place in layout.places.items() if name != HEIGHT], delimiter)
    if unit := layout.units.get("angle"):
        require(unit in DEGREES, f"{path}: the angle is in {unit}. Give it in deg or rad, or name a height z")
        values[:, list(columns).index("angle")] *= DEGREES[unit]
    return Table(
        values=values,
        lines=np.array([row.line for row in rows]),
        metres=_metres(path, layout),
        unnamed=max(len(row.cells) for row in rows) if layout.assumed else 0,
    )


def _delimiter(lines: list[str]) -> str:
    """The first of these that most lines of numbers hold. Commas come last, since they may be decimal marks."""
    lines = [line for line in lines if _TWO_NUMBERS.search(line)] or lines
    return next((mark for mark in ";\t," if 2 * sum(mark in line.strip() for line in lines) > len(lines)), " ")


def _split(path: Path, line: int, text: str, delimiter: str) -> Row:
    if comment := _COMMENT.match(text):
        return Row(line, _with_units(re.findall(r"[^\s,;]+", text[comment.end() :])), comment=True)
    if delimiter == " ":
        text = text.strip().replace("\t", " ")
    try:
        cells = [cell.strip() for cell in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}") from None
    while cells and not cells[-1]:
        cells.pop()
    return Row(line, _with_units(cells) if delimiter == " " else cells)


def _with_units(words: list[str]) -> list[str]:
    """Where spaces part the cells, "x (m)" is still one."""
    cells: list[str] = []
    for word in words:
        if cells and word.startswith(("(", "[")) and cells[-1][-1:].isalpha():
            cells[-1] += f" {word}"
        else:
            cells.append(word)
    return cells


def _values(path: Path, row: Row, layout: Layout, columns: Mapping[str, float | None]) -> list[float]:
    where = f"{path}, line {row.line}"
    form = (
        f"A row is {', '.join(columns)}, in that order or under a header with those names. "
        "A header may name a height z, and a line that starts with '# ' is skipped"
    )
    count = len(row.cells)
    require(count <= layout.width, f"{where}: {count} values, but the most is {layout.width}. {form}")
    cells = dict(enumerate(row.cells))
    values = []
    for name, default in columns.items():
        cell = cells.get(layout.places.get(name, -1))
        if cell and name != HEIGHT:
            number = cell.rstrip("°º") if name == "angle" else cell
            value = float(number.replace(",", ".")) if NUMBER.fullmatch(number) else math.nan
            require(abs(value) <= MAX_MAGNITUDE, f"{where}: {name} is {cell[:40]!r}, not a usable number. {form}")
            values.append(value)
        elif default is None:
            raise InputError(f"{where}: {name} is missing. {form}")
        else:
            values.append(default)
    return values


def _metres(path: Path, layout: Layout) -> float | None:
    units = [layout.units[axis] for axis in "xy" if axis in layout.units]
    require(
        all(unit in METRES for unit in units),
        f"{path}: x and y are angles. Project them to metres and set env.unit=1",
    )
    sizes = {METRES[unit] for unit in units}
    require(len(sizes) <= 1, f"{path}: x and y are in {' and '.join(units)}. Give both in one unit")
    return sizes.pop() if sizes else None


def _check_commas(path: Path, rows: list[Row], places: list[int], delimiter: str) -> None:
    """A comma in a number is a decimal mark, unless the file gives reason to doubt it."""
    cells = [(row.line, row.cells[place]) for row in rows for place in places if place < len(row.cells)]
    if not (with_comma := [(line, cell) for line, cell in cells if "," in cell]):
        return
    mixed = any("." in cell for _, cell in cells)
    grouped = delimiter != ";" and all(_THOUSANDS.fullmatch(cell) for _, cell in with_comma)
    line, cell = with_comma[0]
    require(
        not (mixed or grouped),
        f"{path}, line {line}: the comma in {cell!r} could be a decimal mark or a separator. "
        "Write decimal points, with no thousands separators",
    )
