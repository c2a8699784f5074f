"""A planner's river: a centre line, or a closed outline of both banks."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import Voronoi

from pipeline.errors import InputError
from pipeline.games.city.columns import MAX_MAGNITUDE, MAX_ROWS, read_columns, read_text
from pipeline.games.city.headings import HEIGHT
from pipeline.games.city.settings import Point
from pipeline.games.city.state import WATER
from pipeline.games.city.terrain import locate_sites
from pipeline.settings import require

CLOSING_GAP = 0.1
"""A line whose ends are within this share of its length of each other is an outline."""
OUTLINE_SAMPLES = (400, 20_000)


@dataclass(frozen=True)
class River:
    """A river in map units.

    `centre` parts the banks. Distances are measured to `outline` where there is one. Both are [n, 2].
    """

    centre: np.ndarray
    outline: np.ndarray | None = None

    def locate(self, sites: np.ndarray) -> None:
        """Set `bank` and `to_river` of SITE [n]."""
        locate_sites(sites, self.centre)
        if self.outline is not None:
            banks = sites["bank"].copy()
            locate_sites(sites, self.outline)
            wet = _inside(sites["x"], sites["y"], self.outline) & (sites["to_river"] > 0)
            sites["bank"] = np.where(wet, WATER, banks)
            sites["to_river"][wet] = 0


def load_river(source: str | tuple[Point, ...], scale: float, metres: float | None = None) -> River:
    """Read `env.river`, which is a file or the points themselves.

    `scale` turns the slots' coordinates into map units. If the slots' unit is known to be so many `metres`, a file that
    gives another unit is converted to it.
    """
    name = source if isinstance(source, str) else "env.river"
    points = _read(Path(source), metres) if isinstance(source, str) else np.reshape([xy[:2] for xy in source], (-1, 2))
    require(len(points) <= MAX_ROWS, f"{name} has {len(points):,} points; the limit is {MAX_ROWS:,}")
    points = _without_repeats(points * scale)
    require(len(points) >= 2, f"{name}: a river needs at least two different points")
    if np.linalg.norm(points[0] - points[-1]) > CLOSING_GAP * _along(points)[-1]:
        return River(points)
    outline = _without_repeats(np.vstack([points, points[:1]]))
    return River(_centre_line(outline, name), outline)


def _read(path: Path, metres: float | None) -> np.ndarray:
    return _read_json(path) if path.suffix.lower() in (".json", ".geojson") else _read_table(path, metres)


def _read_table(path: Path, metres: float | None) -> np.ndarray:
    table = read_columns(path, {"x": None, "y": None, HEIGHT: 0.0})
    require(
        not table.may_be_numbered,
        f"{path}: the first column counts up by one, so a row could be x, y, z or a number, x, y. "
        "Put a header above the rows: x,y,z or id,x,y",
    )
    points = table.values[:, :2]
    return points * (table.metres / metres) if table.metres and metres else points


def _read_json(path: Path) -> np.ndarray:
    text = read_text(path)
    try:
        parts = [np.array([(x, y) for x, y, *_ in part], float) for part in _parts(json.loads(text))]
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise InputError(f"{path} is not GeoJSON or a list of [x, y]: {error}") from None
    parts = [part for part in parts if len(part)]
    require(parts, f"{path} holds no LineString or Polygon")
    for number in range(1, len(parts)):
        require(
            np.array_equal(parts[number - 1][-1], parts[number][0]),
            f"{path}: part {number + 1} of {len(parts)} does not start where part {number} ends. "
            "Keep one line or polygon for the river",
        )
    points = np.vstack(parts)
    require((abs(points) <= MAX_MAGNITUDE).all(), f"{path} holds a coordinate that is not a usable number")
    return points


def _parts(node: Any) -> list[list]:
    """The lines and outer rings in a GeoJSON object. Points, such as labels, and islands are left out."""
    match node:
        case list():
            return [node]
        case {"features": members} | {"geometries": members}:
            return [part for member in members for part in _parts(member)]
        case {"geometry": geometry}:
            return _parts(geometry)
        case {"type": "LineString", "coordinates": line} | {"type": "Polygon", "coordinates": [line, *_]}:
            return [line]
        case {"type": "MultiLineString", "coordinates": lines}:
            return lines
        case {"type": "MultiPolygon", "coordinates": polygons}:
            return [rings[0] for rings in polygons]
    return []


def _centre_line(outline: np.ndarray, name: str) -> np.ndarray:
    """The longest path along the outline's medial axis, which stays in the water however the river bends."""
    origin = outline.mean(0)
    along = _along(outline)
    x, y = (outline - origin).T
    width = abs(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / along[-1]  # twice the area over the perimeter
    fault = f"{name}: its ends meet, so it is an outline, but it encloses no water. Give its centre line"
    require(width * OUTLINE_SAMPLES[1] > along[-1], fault)
    steps = np.linspace(0, along[-1], int(np.clip(3 * along[-1] / width, *OUTLINE_SAMPLES)), endpoint=False)
    diagram = Voronoi(np.column_stack([np.interp(steps, along, x), np.interp(steps, along, y)]))
    nodes = diagram.vertices + origin
    ridges = np.array(diagram.ridge_vertices)
    ridges = ridges[((ridges >= 0) & _inside(nodes[:, 0], nodes[:, 1], outline)[ridges]).all(1)]
    require(len(ridges), fault)
    line = _without_repeats(nodes[_longest_path(nodes, ridges)])
    # The axis ends in the outline's corners, and so would aim the river's continuation at a bank.
    distance = _along(line)
    trimmed = line[(distance > width) & (distance < distance[-1] - width)]
    return trimmed if len(trimmed) >= 2 else line


def _longest_path(nodes: np.ndarray, edges: np.ndarray) -> list[int]:
    """In a tree, it joins the node farthest from any start to the node farthest from that."""
    lengths = np.linalg.norm(nodes[edges[:, 0]] - nodes[edges[:, 1]], axis=1)
    graph = csr_array((lengths, tuple(edges.T)), shape=(len(nodes), len(nodes)))
    _, component = connected_components(graph, directed=False)
    end = int(np.argmax(component == np.bincount(component).argmax()))
    for _ in range(2):
        distance, previous = dijkstra(graph, directed=False, indices=end, return_predecessors=True)
        end = int(np.where(np.isfinite(distance), distance, -1).argmax())
    path = [end]
    while previous[path[-1]] >= 0:
        path.append(previous[path[-1]])
    return path


def _inside(x: np.ndarray, y: np.ndarray, outline: np.ndarray) -> np.ndarray:
    """By the number of edges that a ray to the right crosses."""
    inside = np.zeros(len(x), bool)
    for x0, y0, x1, y1 in np.hstack([outline[:-1], outline[1:]]).tolist():
        spanned = np.flatnonzero((y0 > y) != (y1 > y))
        inside[spanned] ^= x[spanned] < x0 + (y[spanned] - y0) * (x1 - x0) / (y1 - y0)
    return inside


def _along(points: np.ndarray) -> np.ndarray:
    """The length of a line up to each of its points."""
    return np.cumsum(np.linalg.norm(np.diff(points, axis=0, prepend=points[:1]), axis=1))


def _without_repeats(points: np.ndarray) -> np.ndarray:
    return points[np.diff(_along(points), prepend=-1) > 1e-9]
