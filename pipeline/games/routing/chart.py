"""Routes as a map."""

import numpy as np

SIDE = 420
MARGIN = 10
GOLDEN_ANGLE = 137.5
"""Hues this far apart keep any number of trips distinct."""


def route_map(places: np.ndarray, route: np.ndarray) -> str:
    """SVG with a colour for each trip from the depot, stop 0. `places` are complex, and `route` lists stops."""
    span = max(np.ptp(places.real), np.ptp(places.imag)) or 1
    x = MARGIN + (places.real - places.real.min()) / span * SIDE
    y = MARGIN + (places.imag.max() - places.imag) / span * SIDE
    starts = np.flatnonzero(route == 0)
    parts = []
    for trip, (first, last) in enumerate(zip(starts, [*starts[1:], len(route)], strict=True)):
        points = " ".join(f"{x[stop]:.0f},{y[stop]:.0f}" for stop in route[first : last + 1])
        parts.append(f'<polyline points="{points}" stroke="hsl({(210 + trip * GOLDEN_ANGLE) % 360:.0f},60%,48%)"/>')
    dots = "".join(f"M{across:.0f} {down:.0f}h0" for across, down in zip(x, y, strict=True))
    parts.append(f'<path d="{dots}" stroke="#333" stroke-width="6" stroke-linecap="round"/>')
    parts.append(f'<rect x="{x[0] - 6:.0f}" y="{y[0] - 6:.0f}" width="12" height="12" fill="#333"/>')
    size = f'width="{SIDE + 2 * MARGIN}" height="{SIDE + 2 * MARGIN}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size} fill="none" stroke-width="2">{"".join(parts)}</svg>'
