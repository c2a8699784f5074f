"""The one map that a planner's slot file, river and hubs make."""

import warnings
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from pipeline.games.city.map_source import MapSource
from pipeline.games.city.river import load_river
from pipeline.games.city.settings import CitySettings
from pipeline.games.city.slot_file import ANGLE, DEFAULT_LEVEL, LEVEL, read_slots
from pipeline.games.city.state import LEFT_BANK, MAP_SIDE, METRES_PER_UNIT, RIGHT_BANK, SITE, WATER, Maps
from pipeline.settings import require

MAP_UNIT_SPANS = (20.0, 250.0)
"""With no `unit`, coordinates that span this much are taken as map units, and others are fitted to the map."""
LEAST_SPAN = 0.5
"""Plans have three decimals, which cannot tell apart the slots of a map that spans less."""
SAME_PLACE = 0.5
"""A standing building within this many map units of a slot stands on it."""


class FileMap(MapSource):
    """A user's map, read from files and the same for every seed. Map units are its coordinates times `scale`."""

    varies = False

    def __init__(self, settings: CitySettings, path: Path) -> None:
        self._path = path
        slots = read_slots(path, settings)
        self._table = slots.values
        self.scale = _scale(path, settings, self._table[:, :ANGLE])
        _report_unit(path, slots.metres, self.scale * METRES_PER_UNIT)
        self._river = None if settings.river is None else load_river(settings.river, self.scale, slots.metres)
        self.standing_slots = [
            building.slot or 0 if building.position is None else self._slot_at(building.position)
            for building in settings.standing
        ]
        self.slot_count = len(self._table)
        self._sites = self._located(self._table[:, :ANGLE])
        self._sites["angle"] = self._table[:, ANGLE]
        self._sites["level"] = self._table[:, LEVEL]
        self._check_river()
        self._hubs = self._located(self._hub_positions(settings))
        for name, hub in zip(settings.hubs, self._hubs, strict=True):
            require(hub["bank"] != WATER, f"env.hubs.{name}.position is in the river. Move it onto a bank")

    def empty(self, size: int) -> Maps:
        return Maps(np.tile(self._sites, (size, 1)), np.tile(self._hubs, (size, 1)), np.zeros((size, 0, 2)))

    def fill(self, maps: Maps, rows: np.ndarray, seeds: np.ndarray) -> None:
        """Every row has held the map from the start."""

    def most_neighbours(self, spacing: float) -> int:
        points = np.column_stack([self._sites["x"], self._sites["y"]])
        # The margin covers a pair that the kernels' rounding puts just inside the spacing.
        return int(KDTree(points).query_ball_point(points, spacing * 1.000001, return_length=True).max()) - 1

    def coordinates(self, one: Maps) -> np.ndarray:
        return self._table[:, :ANGLE]

    def river(self, one: Maps) -> tuple[np.ndarray, bool]:
        if self._river is None:
            return np.empty((0, 2)), False
        return (self._river.centre, False) if self._river.outline is None else (self._river.outline, True)

    def _slot_at(self, position: tuple[float, float]) -> int:
        """A building that stands on none of the file's slots gets one of its own, after them."""
        distances = np.linalg.norm(self._table[:, :ANGLE] - position, axis=1) * self.scale
        if distances.min() <= SAME_PLACE:
            return int(distances.argmin())
        require(
            distances.min() <= MAP_SIDE,
            f"env.standing: {list(position)} is far from every slot. Use the coordinates of {self._path}",
        )
        self._table = np.vstack([self._table, [*position, 0.0, DEFAULT_LEVEL]])
        return len(self._table) - 1

    def _located(self, positions: np.ndarray) -> np.ndarray:
        """Without a river all land is one bank, too far from water for a premium."""
        sites = np.zeros(len(positions), SITE)
        sites["x"], sites["y"] = positions.T * self.scale
        sites["bank"] = LEFT_BANK
        sites["to_river"] = np.inf
        if self._river is not None:
            self._river.locate(sites)
        return sites

    def _check_river(self) -> None:
        require(
            self._river is None or self._sites["to_river"].min() <= MAP_SIDE,
            f"env.river is far from every slot. Give it in the coordinates of {self._path}",
        )
        wet = int((self._sites["bank"] == WATER).sum())
        require(wet < self.slot_count, f"{self._path}: every slot lies inside the outline of env.river")
        if wet:
            warnings.warn(f"{self._path}: {wet} slots lie in the river, and stay empty", stacklevel=2)

    def _hub_positions(self, settings: CitySettings) -> np.ndarray:
        """A hub with no position goes on the middle slot of a district, one that has no hub if possible."""
        positions = {name: hub.position for name, hub in settings.hubs.items()}
        if missing := [name for name, position in positions.items() if position is None]:
            middles = [_middle(district) for district in self._districts(len(positions))]
            for name in missing:
                placed = np.reshape([position for position in positions.values() if position], (-1, 2))
                banks = self._located(placed)["bank"]
                positions[name] = max(
                    middles,
                    key=lambda middle: (
                        self._located(np.array([middle]))["bank"][0] not in banks,
                        np.linalg.norm(placed - middle, axis=1).min(initial=np.inf),
                    ),
                )
            chosen = " ".join(f"env.hubs.{name}.position={list(positions[name] or ())}" for name in missing)
            shared = "" if self._river else ". With no env.river, the agents share all slots"
            warnings.warn(f"{self._path}: hubs with no position were given one: {chosen}{shared}", stacklevel=2)
        return np.array(list(positions.values()), float)

    def _districts(self, count: int) -> list[np.ndarray]:
        """At least `count` groups of slots, where there are that many: the banks, cut across their length."""
        banks = [self._table[self._sites["bank"] == bank, :ANGLE] for bank in (LEFT_BANK, RIGHT_BANK)]
        banks = [points for points in banks if len(points)]
        districts = []
        for points in banks:
            centred = points - points.mean(0)
            axis = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -1]
            axis = axis * np.sign(axis[abs(axis).argmax()])  # LAPACK may return either sign
            districts += np.array_split(points[np.argsort(centred @ axis, kind="stable")], -(-count // len(banks)))
        return [district for district in districts if len(district)]


def _middle(points: np.ndarray) -> tuple[float, float]:
    x, y = points[np.linalg.norm(points - np.median(points, axis=0), axis=1).argmin()].tolist()
    return x, y


def _report_unit(path: Path, stated: float | None, used: float) -> None:
    """Both are metres per coordinate. Only `env.unit` scales the map, so a file that says otherwise is worth a word."""
    if stated is not None and not np.isclose(stated, used, rtol=1e-3):
        warnings.warn(
            f"{path} gives a coordinate as {stated:g} m, but the map takes it as {used:.3g} m. "
            f"Set env.unit={stated:g} to follow the file",
            stacklevel=2,
        )


def _scale(path: Path, settings: CitySettings, positions: np.ndarray) -> float:
    if settings.unit is not None:
        return settings.unit / METRES_PER_UNIT
    corners = positions if settings.extent is None else np.reshape(settings.extent, (2, 2))
    span = float(np.ptp(corners, axis=0).max())
    if span == 0 or MAP_UNIT_SPANS[0] <= span <= MAP_UNIT_SPANS[1]:
        return 1.0
    require(
        span >= LEAST_SPAN,
        f"{path}: the coordinates span only {span:.3g}. If they are degrees, project them to metres and set "
        "env.unit=1; if not, set env.unit to the metres per coordinate",
    )
    scale = MAP_SIDE / span
    warnings.warn(
        f"{path}: the coordinates span {span:,.6g}, so they were fitted to the map's {MAP_SIDE:g} units, as if "
        f"env.unit={scale * METRES_PER_UNIT:.3g}. Set env.unit to the true metres per coordinate",
        stacklevel=2,
    )
    return scale
