"""A row as one SVG: the map on the left, the month and the agents' books on the right."""

from collections.abc import Iterator
from html import escape
from typing import TYPE_CHECKING

import numpy as np

from pipeline.games.city.state import METRES_PER_UNIT, NONE

if TYPE_CHECKING:
    from pipeline.games.city.batch import CityBatch

SIDE = 520
PANEL = 200
MARGIN = 22
LINE = 19
LEFT = SIDE + 18
AGENT_COLOURS = ("#d9622b", "#2667b5", "#1b9467", "#9450a8", "#b8930f", "#c23b6b")
LAND = "#f6f4ee"
RIVER = "#b5d9ec"
INK = "#1f2933"
FAINT = "#66707a"
OPEN = "#7d858c"
CLOSED = "#d6d3c9"
RIVER_WIDTH = 4.0
SMALLEST = 6.0
LARGEST = 13.0
MAX_RIVER_POINTS = 400


class Canvas:
    """From map units, north up, to pixels. It frames the hubs and the slots that they ever reach."""

    def __init__(self, batch: "CityBatch", row: int) -> None:
        reached = (batch.state.access[row] < batch.city.rules.months).any(0)
        sites = batch.maps.sites[row, reached | (batch.state.lots["owner"][row] != NONE)]
        points = np.vstack([_positions(sites), _positions(batch.maps.hubs[row])])
        self.middle = (points.min(0) + points.max(0)) / 2
        self.scale = (SIDE - 2 * MARGIN) / max(np.ptp(points, axis=0).max(), 1.0)

    def pixels(self, points: np.ndarray) -> np.ndarray:
        return np.rint(SIDE / 2 + (points - self.middle) * (self.scale, -self.scale)).astype(int)


def draw(batch: "CityBatch", row: int) -> str:
    canvas = Canvas(batch, row)
    (panel, bottom) = _panel(batch, row)
    layers = (_river, _ranges, _slots, _buildings, _hubs)
    land = "".join(part for layer in layers for part in layer(batch, row, canvas))
    width = SIDE + PANEL
    height = max(SIDE, bottom)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" role="img" aria-label="City map" '
        f'style="width:100%;max-width:{width}px;background:#fff;font:13px system-ui,sans-serif">'
        f'<svg width="{SIDE}" height="{SIDE}"><rect width="{SIDE}" height="{SIDE}" fill="{LAND}"/>'
        f"{land}{_scale_bar(canvas)}</svg>{panel}</svg>"
    )


def _positions(sites: np.ndarray) -> np.ndarray:
    return np.column_stack([sites["x"], sites["y"]])


def _colour(agent: int) -> str:
    return AGENT_COLOURS[agent % len(AGENT_COLOURS)]


def _hub_colour(batch: "CityBatch", hub: int) -> str:
    agents = np.flatnonzero(batch.city.economy.agents["hub"] == hub)
    return _colour(agents[0]) if len(agents) else FAINT


def _sizes(batch: "CityBatch") -> np.ndarray:
    return np.linspace(SMALLEST, LARGEST, batch.spec.actions.layout.size)


def _radii(batch: "CityBatch", row: int) -> np.ndarray:
    """Each hub's range in the month now open; negative before its first."""
    hubs = batch.city.economy.hubs
    age = min(batch.state.clock["month"][row], batch.city.rules.months - 1) - hubs["first_month"]
    return np.where(age >= 0, hubs["radius"] + hubs["growth"] * age, -1)


def _river(batch: "CityBatch", row: int, canvas: Canvas) -> Iterator[str]:
    points, is_outline = batch.city.atlas.river(batch.maps, row)
    kept = np.linspace(0, len(points) - 1, min(len(points), MAX_RIVER_POINTS)).round().astype(int)
    path = " ".join(f"{x},{y}" for x, y in canvas.pixels(points[kept]))
    fill, width = (RIVER, 1) if is_outline else ("none", RIVER_WIDTH * canvas.scale)
    stroke = f'stroke="{RIVER}" stroke-width="{width:.0f}" stroke-linejoin="round"'
    yield f'<polyline points="{path}" fill="{fill}" {stroke}/>'


def _ranges(batch: "CityBatch", row: int, canvas: Canvas) -> Iterator[str]:
    centres = canvas.pixels(_positions(batch.maps.hubs[row]))
    for hub, ((x, y), radius) in enumerate(zip(centres, _radii(batch, row) * canvas.scale, strict=True)):
        if 0 < radius < 2 * SIDE:
            colour = _hub_colour(batch, hub)
            yield (
                f'<circle cx="{x}" cy="{y}" r="{radius:.0f}" fill="{colour}" fill-opacity=".05" '
                f'stroke="{colour}" stroke-opacity=".6" stroke-dasharray="4 4"/>'
            )


def _slots(batch: "CityBatch", row: int, canvas: Canvas) -> Iterator[str]:
    lots = batch.state.lots[row]
    points = _positions(batch.maps.sites[row])
    distances = np.linalg.norm(points[:, None] - _positions(batch.maps.hubs[row]), axis=2)
    usable = (batch.state.access[row] < batch.city.rules.months).any(0) & ~lots["crowded"]
    is_open = usable & (distances <= _radii(batch, row)).any(1)
    pixels = canvas.pixels(points)
    shown = (lots["owner"] == NONE) & ((pixels >= 0) & (pixels <= SIDE)).all(1)
    yield _dots(pixels[shown & ~is_open], CLOSED)
    yield _dots(pixels[shown & is_open], OPEN)


def _dots(pixels: np.ndarray, colour: str) -> str:
    """One path of round-capped strokes of no length takes a fifth of the bytes that circles do."""
    path = "".join(f"M{x} {y}h0" for x, y in pixels)
    return f'<path d="{path}" stroke="{colour}" stroke-width="5" stroke-linecap="round"/>'


def _buildings(batch: "CityBatch", row: int, canvas: Canvas) -> Iterator[str]:
    lots = batch.state.lots[row]
    sizes = _sizes(batch)
    pixels = canvas.pixels(_positions(batch.maps.sites[row]))
    clock = batch.state.clock[row]
    is_new = (lots["built"] != NONE) & (lots["built"] >= clock["month"] - 1)
    for agent in range(len(batch.spec.seats)):
        slots = np.flatnonzero(lots["owner"] == agent)
        yield _squares(pixels[slots], sizes[lots["kind"][slots]], _colour(agent))
    yield from (_ring(x, y) for x, y in pixels[is_new])


def _squares(pixels: np.ndarray, sizes: np.ndarray, colour: str) -> str:
    path = "".join(
        f"M{x - size / 2:g} {y - size / 2:g}h{size:g}v{size:g}h-{size:g}z"
        for (x, y), size in zip(pixels, sizes.round(), strict=True)
    )
    return f'<path d="{path}" fill="{colour}"/>'


def _ring(x: int, y: int) -> str:
    return f'<circle cx="{x}" cy="{y}" r="11" fill="none" stroke="{INK}" stroke-width="1.5"/>'


def _hubs(batch: "CityBatch", row: int, canvas: Canvas) -> Iterator[str]:
    for hub, (x, y) in enumerate(canvas.pixels(_positions(batch.maps.hubs[row]))):
        yield _diamond(x, y, _hub_colour(batch, hub))


def _diamond(x: int, y: int, colour: str) -> str:
    return f'<path d="M{x} {y - 6}l6 6-6 6-6-6z" fill="#fff" stroke="{colour}" stroke-width="2"/>'


def _scale_bar(canvas: Canvas) -> str:
    metres = 10 ** np.floor(np.log10(SIDE / 3 / canvas.scale * METRES_PER_UNIT))
    length = round(metres / METRES_PER_UNIT * canvas.scale)
    bar = f'<path d="M10 {SIDE - 14}v4h{length}v-4" fill="none" stroke="{FAINT}"/>'
    return bar + _text(length + 16, SIDE - 8, f"{metres:,g} m", FAINT)


def _text(x: int, y: int, words: str, colour: str = INK, style: str = "") -> str:
    styled = f' style="{style}"' if style else ""
    return f'<text x="{x}" y="{y}" fill="{colour}"{styled}>{escape(words)}</text>'


def _panel(batch: "CityBatch", row: int) -> tuple[str, int]:
    """The panel, and the height that it needs."""
    clock = batch.state.clock[row]
    names = batch.spec.actions.layout.names
    months = batch.city.rules.months
    title = f"Month {clock['month']} of {months}" if clock["playing"] else f"After {months} months"
    parts = [_text(LEFT, 26, title, style="font-size:17px;font-weight:600")]
    y = 26 + 2 * LINE
    for agent, name in enumerate(batch.spec.seats):
        account = batch.state.accounts[row, agent]
        acting = clock["playing"] and clock["seat"] == agent
        parts.append(_text(LEFT, y, name + " · to act" * bool(acting), _colour(agent), "font-weight:600"))
        for words in (
            f"Budget {account['budget']:,.0f}",
            f"Income {account['income'] + account['transfer']:,.0f} a month",
            ", ".join(f"{count} {kind}" for kind, count in zip(names, batch.state.owned[row, agent], strict=True)),
        ):
            parts.append(_text(LEFT, y := y + LINE, words))
        y += LINE + 12
    legend, bottom = _legend(batch, y + 4)
    return "".join(parts) + legend, bottom


def _legend(batch: "CityBatch", y: int) -> tuple[str, int]:
    x = LEFT + 11
    parts = []
    names = batch.spec.actions.layout.names
    sizes = _sizes(batch)
    origin = np.zeros((1, 2), int)
    entries = [(_squares(origin, sizes[[kind]], FAINT), name) for kind, name in enumerate(names)]
    entries += [
        (_ring(0, 0), "Just built"),
        (_dots(origin, OPEN), "Open slot"),
        (_dots(origin, CLOSED), "Slot not open"),
        (_diamond(0, 0, FAINT), "Hub, with its range"),
    ]
    for symbol, words in entries:
        parts.append(f'<g transform="translate({x} {y})">{symbol}{_text(20, 4, words, FAINT)}</g>')
        y += LINE + 5
    return "".join(parts), y
