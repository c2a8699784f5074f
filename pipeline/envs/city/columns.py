"""Text files of numbers in columns, as people type them and spreadsheets save them."""

import csv
import math
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipeline.errors import InputError
from pipeline.settings import require

MAX_BYTES = 20_000_000
MAX_ROWS = 20_000
MAX_MAGNITUDE = 1e12
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.ASCII | re.IGNORECASE)
# Blank, a comment, or a spreadsheet's note of its separator. "#REF!" is a bad value, so a comment needs a space.
_NO_DATA = re.compile(r'|#+(\s.*)?|"?sep=.?"?')
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


class Row(NamedTuple):
    line: int
    cells: list[str]


def read_text(path: Path) -> str:
    try:
        require(path.stat().st_size <= MAX_BYTES, f"{path} is over the limit of {MAX_BYTES // 10**6} MB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'") from None


def read_columns(path: Path, columns: Mapping[str, float | None]) -> tuple[np.ndarray, np.ndarray]:
    """The numbers, float64 [n, columns], and each row's line. A column's default is None if it is required.

    The columns come in their order, or in any order under a header that names them.
    """
    numbered = enumerate(read_text(path).split("\n"), 1)
    lines = [(number, text) for number, text in numbered if not _NO_DATA.fullmatch(text.strip())]
    require(len(lines) <= 2 * MAX_ROWS, f"{path} has {len(lines):,} lines; the limit is {MAX_ROWS:,} rows")
    delimiter = _delimiter([text for _, text in lines])
    rows = [row for line in lines if (row := _split(path, *line, delimiter)).cells]
    places, width, rows = _layout(path, rows, columns)
    require(rows, f"{path} holds no rows of {', '.join(columns)}")
    require(len(rows) <= MAX_ROWS, f"{path} has {len(rows):,} rows; the limit is {MAX_ROWS:,}")
    values = [_values(path, row, places, width, columns) for row in rows]
    _check_commas(path, rows, list(places.values()), delimiter)
    return np.array(values), np.array([row.line for row in rows])


def _delimiter(lines: list[str]) -> str:
    """The first of these that most lines hold. Commas come last, since they may be decimal marks."""
    return next((mark for mark in ";\t," if 2 * sum(mark in line.strip() for line in lines) > len(lines)), " ")


def _split(path: Path, line: int, text: str, delimiter: str) -> Row:
    text = text.strip() if delimiter == " " else text
    try:
        cells = [cell.strip() for cell in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}") from None
    while cells and not cells[-1]:
        cells.pop()
    return Row(line, cells)


def _layout(path: Path, rows: list[Row], columns: Mapping[str, float | None]) -> tuple[dict[str, int], int, list[Row]]:
    """The place of each column, the most cells that a row may have, and the rows below any header."""
    required = {name for name, default in columns.items() if default is None}
    for index, row in enumerate(rows):
        if sum(bool(_NUMBER.fullmatch(cell)) for cell in row.cells) >= len(required):
            break
        names = [re.split(r"[ (\[]", cell.lower())[0] for cell in row.cells]  # "X (m)" is x
        if required <= set(names):
            repeated = [name for name in columns if names.count(name) > 1]
            require(not repeated, f"{path}, line {row.line}: the header repeats {', '.join(repeated)}")
            if unused := [cell for cell, name in zip(row.cells, names, strict=True) if name not in columns]:
                warnings.warn(f"{path}: ignoring columns {unused}; it reads {list(columns)}", stacklevel=2)
            places = {name: names.index(name) for name in columns if name in names}
            return places, len(names), rows[index + 1 :]
    return {name: place for place, name in enumerate(columns)}, len(columns), rows


def _values(
    path: Path, row: Row, places: dict[str, int], width: int, columns: Mapping[str, float | None]
) -> list[float]:
    where, values = f"{path}, line {row.line}", []
    form = f"A row is {', '.join(columns)}, in that order or under a header with those names"
    require(len(row.cells) <= width, f"{where}: {len(row.cells)} values, but the most is {width}. {form}")
    cells = dict(enumerate(row.cells))
    for name, default in columns.items():
        if cell := cells.get(places.get(name, -1)):
            value = float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else math.nan
            require(abs(value) <= MAX_MAGNITUDE, f"{where}: {name} is {cell[:40]!r}, not a usable number. {form}")
            values.append(value)
        elif default is None:
            raise InputError(f"{where}: {name} is missing. {form}")
        else:
            values.append(default)
    return values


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
