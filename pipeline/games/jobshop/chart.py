"""A schedule as a Gantt chart."""

import numpy as np

WIDTH = 900
ROW = 18
MARGIN = 40
GOLDEN_ANGLE = 137.5
"""Hues this far apart keep any number of jobs distinct."""


def gantt_chart(machines: np.ndarray, durations: np.ndarray, starts: np.ndarray) -> str:
    """SVG with a row for each machine and a colour for each job. Arrays are [jobs, operations], and -1 is no start."""
    scheduled = starts >= 0
    end = (starts + durations)[scheduled].max(initial=1)
    scale = (WIDTH - MARGIN) / end
    count = machines.max() + 1
    parts = [f'<text y="{ROW * machine + 13}">M{machine}</text>' for machine in range(count)]
    for job, own in enumerate(scheduled):
        bars = zip(machines[job, own], starts[job, own] * scale, durations[job, own] * scale, strict=True)
        outline = "".join(
            f"M{MARGIN + x:.1f} {ROW * row}h{width:.1f}v{ROW - 2}h-{width:.1f}z" for row, x, width in bars
        )
        parts.append(f'<path d="{outline}" fill="hsl({job * GOLDEN_ANGLE % 360:.0f},55%,58%)" stroke="#fff"/>')
    parts.append(f'<text x="{MARGIN}" y="{ROW * count + 13}">0</text>')
    parts.append(f'<text x="{WIDTH}" y="{ROW * count + 13}" text-anchor="end">{end:,.0f}</text>')
    size = f'width="{WIDTH}" height="{ROW * (count + 1)}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">{"".join(parts)}</svg>'
    )
