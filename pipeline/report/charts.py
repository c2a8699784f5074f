"""Charts as inline SVG."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator
from scipy.sparse import csr_array

from pipeline.actions.layout import ActionLayout
from pipeline.evaluation.matches import MIX_STEPS
from pipeline.report.origins import PLAYERS

STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "maskwright",
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9aa3ad",
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
}
BLUE = "#2563a8"
ORANGE = "#d9822b"
WIDTH = 10.0
MAX_GROUPS = 12
LONGEST_LABEL = 60
ENV_PREFIX = "env_"
PPO_PANELS = {
    "episode_score": "Training score (sampled play)",
    "approx_kl": "Approximate KL",
    "entropy": "Entropy of a step",
    "value_loss": "Value loss",
    "explained_variance": "Explained variance",
    "picks_per_step": "Picks per step",
}
Rows = list[dict[str, float]]


class Chart:
    """One matplotlib figure in the report's style. Draw within `panels`, then read `svg`."""

    svg = ""

    @contextmanager
    def panels(self, rows: int, columns: int, height: float, *, shared: bool = False) -> Iterator[list[Axes]]:
        """Yield a grid of axes, row by row. `height` is in inches, and `shared` gives them one y axis."""
        with matplotlib.rc_context(STYLE):
            figure = Figure((WIDTH, height), layout="constrained")
            yield list(figure.subplots(rows, columns, squeeze=False, sharey=shared).flat)
            text = io.StringIO()
            figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        # Inline, the chart's `*{...}` style rule would apply to the whole page, replays included.
        self.svg = "<svg" + text.getvalue().partition("<svg")[2].replace("*{", ".chart *{", 1)


_ON_FEWER_SEEDS = ("solver", "search", "search_bound")


def comparison_chart(metrics: dict[str, Any], players: dict[str, str] = PLAYERS) -> str:
    """Scores and, beside them, the paired differences, whose intervals are far narrower."""
    scores = {
        label: metrics[name] for name, label in players.items() if name in metrics and name not in _ON_FEWER_SEEDS
    }
    gaps = {
        f"{players[name]} minus {players[other].lower()}": metrics[name][f"vs_{other}"]
        for name in ("bc", "ppo", "search")
        for other in ("expert", "bc", "ppo")
        if f"vs_{other}" in metrics.get(name, {})
    }
    chart = Chart()
    with chart.panels(1, 1 + bool(gaps), 2.2) as axes:
        _intervals(axes[0], "Mean score, with 95% intervals", scores)
        if gaps:
            _intervals(axes[1], "Paired differences on the same seeds", gaps)
            axes[1].axvline(0, color="#555", linewidth=0.8)
    return chart.svg


def progress_chart(validation: Rows, cloning: Rows) -> str:
    """PPO's validation score and, after behaviour cloning, the cloning loss."""
    chart = Chart()
    with chart.panels(1, 1 + bool(cloning), 2.6) as axes:
        _curve(axes[0], validation, "validation_score", marker="o", markersize=3)
        axes[0].set(title="PPO: score on validation seeds", xlabel="environment steps")
        if cloning:
            _curve(axes[1], cloning, "train_loss", label="training")
            if "held_out_loss" in cloning[0]:
                _curve(axes[1], cloning, "held_out_loss", label="held out", color=ORANGE)
            axes[1].set(title="Cloning: loss", xlabel="expert steps seen")
            axes[1].legend()
    return chart.svg


def rating_chart(validation: Rows) -> str:
    """A game's rating over training, or nothing for any other run."""
    rows = [row for row in validation if "rating" in row]
    if not rows:
        return ""
    chart = Chart()
    with chart.panels(1, 1, 2.6) as (axes,):
        _curve(axes, rows, "rating", marker="o", markersize=3)
        steps, low, high = ([row[name] for row in rows] for name in ("step", "rating_low", "rating_high"))
        axes.fill_between(steps, low, high, color=BLUE, alpha=0.18, linewidth=0)
        axes.set(title="Elo rating over training, with 95% intervals. Random play has 0", xlabel="environment steps")
    return chart.svg


def ratings_chart(ratings: dict[str, dict[str, float]]) -> str:
    """A tournament's ratings, by player."""
    chart = Chart()
    with chart.panels(1, 1, 1 + 0.3 * len(ratings)) as (axes,):
        rows = {f"{rank}. {name[-LONGEST_LABEL:]}": row for rank, (name, row) in enumerate(ratings.items(), 1)}
        _intervals(axes, "With 95% intervals", {label: row | {"mean": row["rating"]} for label, row in rows.items()})
    return chart.svg


def diagnostics_chart(updates: Rows) -> str:
    """A panel for each of `PPO_PANELS`, over the updates."""
    chart = Chart()
    with chart.panels(2, 3, 4.2) as axes:
        for panel, (name, title) in zip(axes, PPO_PANELS.items(), strict=True):
            _curve(panel, updates, name, linewidth=1)
            panel.set_title(title)
        for panel in axes[3:]:
            panel.set_xlabel("environment steps")
    return chart.svg


def environment_chart(updates: Rows) -> str:
    """The environment's own curves, or nothing if it has none."""
    names = list(dict.fromkeys(name for row in updates for name in row if name.startswith(ENV_PREFIX)))
    if not names:
        return ""
    chart = Chart()
    rows = -(-len(names) // 3)
    with chart.panels(rows, 3, 2.1 * rows) as axes:
        for panel, name in zip(axes, names, strict=False):
            _curve(panel, updates, name, linewidth=1)
            panel.set_title(name.removeprefix(ENV_PREFIX).replace("_", " ").capitalize())
        for panel in axes[len(names) :]:
            panel.set_visible(False)
    return chart.svg


def mix_chart(layout: ActionLayout, mixes: dict[str, csr_array], players: dict[str, str] = PLAYERS) -> str:
    """Which actions each player picks at each step of an episode.

    `mixes` are picks an episode, [steps, types]. Large layouts are shown by segment, or by their commonest.

    The row that sums all late steps is left out, since it would dwarf the rest.
    """
    labels = layout.names
    mixes = {name: csr_array(mix)[: MIX_STEPS - 1] for name, mix in mixes.items()}
    if len(labels) > MAX_GROUPS and len(layout.segments) > 1:
        labels = tuple(segment.name for segment in layout.segments)
        in_segment = csr_array((np.ones(layout.size), np.arange(layout.size), layout.starts))  # [segments, types]
        mixes = {name: mix @ in_segment.T for name, mix in mixes.items()}
    totals = np.sum([mix.sum(0) for mix in mixes.values()], axis=0)
    shown = np.sort(np.argsort(-totals, kind="stable")[:MAX_GROUPS])
    colours = [*matplotlib.color_sequences["tab10"], "#000000", "#f2c14e"]
    chart = Chart()
    with chart.panels(1, len(mixes), 2.8, shared=True) as axes:
        for panel, (name, mix) in zip(axes, mixes.items(), strict=True):
            edges = np.arange(mix.shape[0] + 1) - 0.5
            floor = np.zeros(mix.shape[0])
            for group, picks, colour in zip(shown, mix[:, shown].toarray().T, colours, strict=False):
                panel.stairs(floor + picks, edges, baseline=floor, fill=True, color=colour, label=labels[group])
                floor = floor + picks
            panel.set(title=players[name], xlabel="step of the episode")
            panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes[0].set_ylabel("picks an episode")
        axes[-1].legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8)
    return chart.svg


def _intervals(axes: Axes, title: str, rows: dict[str, dict[str, float]]) -> None:
    for place, row in enumerate(rows.values()):
        if row["ci_low"] is not None:
            axes.hlines(place, row["ci_low"], row["ci_high"], color=BLUE, linewidth=2)
    axes.plot([row["mean"] for row in rows.values()], range(len(rows)), "o", color=BLUE, markersize=4)
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set(title=title, ylim=(len(rows) - 0.5, -0.5))
    axes.xaxis.set_major_locator(MaxNLocator(6))
    axes.grid(axis="x", alpha=0.3)


def _curve(axes: Axes, rows: Rows, name: str, color: str = BLUE, **style: Any) -> None:
    rows = [row for row in rows if name in row]
    axes.plot([row["step"] for row in rows], [row[name] for row in rows], color=color, **style)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.3)
