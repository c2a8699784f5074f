"""One episode as an SVG: the map on the left, the month and the agents' accounts on the right."""

from collections.abc import Iterator
from html import escape

import numpy as np

from pipeline.games.city.scenario import CityRow
from pipeline.games.city.state import METRES_PER_UNIT, NONE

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
    """The projection from map units, north up, to pixels. It frames the hubs and the slots that they ever reach."""

    def __init__(self, city: CityRow) -> None:
        reached = (city.state.access < city.rules.months).any(0)
        sites = city.map.sites[reached | (city.state.lots["owner"] != NONE)]
        points = np.vstack([_positions(sites), _positions(city.map.hubs)])
        self.middle = (points.min(0) + points.max(0)) / 2
        self.scale = (SIDE - 2 * MARGIN) / max(np.ptp(points, axis=0).max(), 1.0)

    def pixels(self, points: np.ndarray) -> np.ndarray:
        """int [n, 2]: where points in map units lie in the picture."""
        return np.rint(SIDE / 2 + (points - self.middle) * (self.scale, -self.scale)).astype(int)


def draw(city: CityRow) -> str:
    """One frame of the report's replay."""
    canvas = Canvas(city)
    panel, bottom = _panel(city)
    layers = (_river, _ranges, _slots, _buildings, _hubs)
    land = "".join(part for layer in layers for part in layer(city, canvas))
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


def _hub_colour(city: CityRow, hub: int) -> str:
    agents = np.flatnonzero(city.scenario.economy.agents["hub"] == hub)
    return _colour(agents[0]) if len(agents) else FAINT


def _sizes(city: CityRow) -> np.ndarray:
    return np.linspace(SMALLEST, LARGEST, city.scenario.spec.actions.layout.size)


def _radii(city: CityRow) -> np.ndarray:
    """Each hub's range in the month now open; negative before its first."""
    hubs = city.scenario.economy.hubs
    age = min(city.state.clock["month"], city.rules.months - 1) - hubs["first_month"]
    return np.where(age >= 0, hubs["radius"] + hubs["growth"] * age, -1)


def _river(city: CityRow, canvas: Canvas) -> Iterator[str]:
    points, is_outline = city.scenario.map_source.river(city.map)
    kept = np.linspace(0, len(points) - 1, min(len(points), MAX_RIVER_POINTS)).round().astype(int)
    path = " ".join(f"{x},{y}" for x, y in canvas.pixels(points[kept]))
    fill, width = (RIVER, 1) if is_outline else ("none", RIVER_WIDTH * canvas.scale)
    stroke = f'stroke="{RIVER}" stroke-width="{width:.0f}" stroke-linejoin="round"'
    yield f'<polyline points="{path}" fill="{fill}" {stroke}/>'


def _ranges(city: CityRow, canvas: Canvas) -> Iterator[str]:
    centres = canvas.pixels(_positions(city.map.hubs))
    for hub, ((x, y), radius) in enumerate(zip(centres, _radii(city) * canvas.scale, strict=True)):
        if 0 < radius < 2 * SIDE:
            colour = _hub_colour(city, hub)
            yield (
                f'<circle cx="{x}" cy="{y}" r="{radius:.0f}" fill="{colour}" fill-opacity=".05" '
                f'stroke="{colour}" stroke-opacity=".6" stroke-dasharray="4 4"/>'
            )


def _slots(city: CityRow, canvas: Canvas) -> Iterator[str]:
    lots = city.state.lots
    points = _positions(city.map.sites)
    distances = np.linalg.norm(points[:, None] - _positions(city.map.hubs), axis=2)
    usable = (city.state.access < city.rules.months).any(0) & ~lots["crowded"]
    is_open = usable & (distances <= _radii(city)).any(1)
    pixels = canvas.pixels(points)
    shown = (lots["owner"] == NONE) & ((pixels >= 0) & (pixels <= SIDE)).all(1)
    yield _dots(pixels[shown & ~is_open], CLOSED)
    yield _dots(pixels[shown & is_open], OPEN)


def _dots(pixels: np.ndarray, colour: str) -> str:
    """One path of round-capped strokes of no length takes a fifth of the bytes that circles do."""
    path = "".join(f"M{x} {y}h0" for x, y in pixels)
    return f'<path d="{path}" stroke="{colour}" stroke-width="5" stroke-linecap="round"/>'


def _buildings(city: CityRow, canvas: Canvas) -> Iterator[str]:
    lots = city.state.lots
    sizes = _sizes(city)
    pixels = canvas.pixels(_positions(city.map.sites))
    clock = city.state.clock
    is_new = (lots["built"] != NONE) & (lots["built"] >= clock["month"] - 1)
    for agent in range(len(city.scenario.spec.seats)):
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


def _hubs(city: CityRow, canvas: Canvas) -> Iterator[str]:
    for hub, (x, y) in enumerate(canvas.pixels(_positions(city.map.hubs))):
        yield _diamond(x, y, _hub_colour(city, hub))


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


def _panel(city: CityRow) -> tuple[str, int]:
    """The panel, and the height that it needs."""
    clock = city.state.clock
    names = city.scenario.spec.actions.layout.names
    months = city.rules.months
    title = f"Month {clock['month']} of {months}" if clock["playing"] else f"After {months} months"
    parts = [_text(LEFT, 26, title, style="font-size:17px;font-weight:600")]
    y = 26 + 2 * LINE
    for agent, name in enumerate(city.scenario.spec.seats):
        account = city.state.accounts[agent]
        acting = clock["playing"] and clock["seat"] == agent
        parts.append(_text(LEFT, y, name + " · to act" * bool(acting), _colour(agent), "font-weight:600"))
        for words in (
            f"Budget {account['budget']:,.0f}",
            f"Income {account['income'] + account['transfer']:,.0f} a month",
            ", ".join(f"{count} {kind}" for kind, count in zip(names, city.state.owned[agent], strict=True)),
        ):
            parts.append(_text(LEFT, y := y + LINE, words))
        y += LINE + 12
    legend, bottom = _legend(city, y + 4)
    return "".join(parts) + legend, bottom


def _legend(city: CityRow, y: int) -> tuple[str, int]:
    x = LEFT + 11
    parts = []
    names = city.scenario.spec.actions.layout.names
    sizes = _sizes(city)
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
