"""Reads TSPLIB's and CVRPLIB's instances, through `vrplib`."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from maskwright import InputError

MOST_STOPS = 2_000
MOST_BYTES = 2**22
ROUNDING: dict[str, Callable[[float], float]] = {
    "EUC_2D": lambda length: math.floor(length + 0.5),
    "CEIL_2D": math.ceil,
    "EXACT_2D": float,
}
"""The kinds of distance that are read. Published optima are for lengths that are rounded like this."""
COLUMNS = {"NODE_COORD_SECTION": 3, "DEMAND_SECTION": 2, "DEPOT_SECTION": 1}


class Problem(NamedTuple):
    """n stops, of which the first is the depot. `places` are complex, [n]. `kind` is a key of `ROUNDING`."""

    places: np.ndarray
    demands: np.ndarray
    capacity: float
    kind: str = "EXACT_2D"

    def distance(self, one: int, other: int) -> float:
        """The length of the way between two stops."""
        return float(ROUNDING[self.kind](abs(self.places[one] - self.places[other])))


def read_instance(path: str | Path) -> Problem:
    """A TSP or CVRP file with coordinates. Stop i is the file's node i + 1."""
    from vrplib.parse import parse_vrplib

    text, line_of = _checked_text(Path(path))
    try:
        data = parse_vrplib(text, compute_edge_weights=False)
    except (ValueError, RuntimeError) as error:
        raise InputError(f"{path} is no TSPLIB or CVRPLIB file: {error}") from None

    def require(condition: object, key: str, problem: str) -> None:
        if not condition:
            raise InputError(f"{path}, line {line_of.get(key, 1)}: {problem}")

    require(data.get("type", "TSP") in ("TSP", "CVRP"), "TYPE", "the type must be TSP or CVRP")
    kind = data.get("edge_weight_type", "EUC_2D")
    require(kind in ROUNDING, "EDGE_WEIGHT_TYPE", f"distances must be {' or '.join(ROUNDING)}, got {kind}")
    require("node_coord" in data, "NODE_COORD_SECTION", "there is no NODE_COORD_SECTION")
    count = len(data["node_coord"])
    require(2 <= count <= MOST_STOPS, "NODE_COORD_SECTION", f"there must be 2 to {MOST_STOPS:,} nodes, got {count:,}")
    require(data.get("dimension", count) == count, "DIMENSION", f"the dimension is not the {count} nodes that follow")
    require(list(data.get("depot", [0])) == [0], "DEPOT_SECTION", "the one depot must be node 1")
    require(("capacity" in data) == ("demand" in data), "CAPACITY", "CAPACITY and DEMAND_SECTION go together")
    demands = np.array(data.get("demand", np.zeros(count)))
    capacity = data.get("capacity", 1)
    require(isinstance(capacity, int | float) and capacity > 0, "CAPACITY", "the capacity must be above 0")
    fitting = demands.shape == (count,) and 0 <= demands.min() <= demands.max() <= capacity
    require(fitting, "DEMAND_SECTION", f"each of the {count} nodes needs a demand from 0 to the capacity")
    places = np.array(data["node_coord"], float) @ [1, 1j]
    return Problem(places, demands, capacity, kind)


def _checked_text(path: Path) -> tuple[str, dict[str, int]]:
    """The file from its first keyword on, and each keyword's line. `vrplib` would name no line for a broken row."""
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is larger than {MOST_BYTES // 2**20} MiB")
    kept = []
    line_of: dict[str, int] = {}
    section = ""
    for line, text in enumerate(path.read_text(encoding="utf-8-sig", errors="replace").upper().splitlines(), 1):
        words = re.findall(r"[^\s,;]+", text)
        if keyword := re.match(r"\s*(\w+_SECTION|EOF|\w+(?=\s*:))", text):
            section = keyword[1]
            line_of[section] = line
            kept.append(text)
        elif words and section in COLUMNS:
            numeric = all(re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(E[-+]?\d\d?)?", word) for word in words)
            if not numeric or len(words) != COLUMNS[section]:
                raise InputError(f"{path}, line {line}: expected {COLUMNS[section]} numbers, got {text.strip()!r:.60}")
            kept.append(" ".join(words))
    return "\n".join(text for text in kept if not text.lstrip().startswith(("NAME", "COMMENT"))), line_of
