"""Names and numbers as the report and the terminal both show them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pipeline.envs.contract import Objective
from pipeline.report.origins import TRAINED, Origin

NO_MASK = (
    "This run had no action mask, so every action counted as legal. "
    "If the environment has a mask, name its source with env.mask."
)


def number(value: float) -> str:
    """A number for reading: four significant digits, or two for a tiny value, and never an exponent."""
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return np.format_float_positional(value, 4 if abs(value) >= 0.01 else 2, fractional=False, trim="-")


def span(low: float | None, high: float | None) -> str:
    """An interval as "low to high", or "none"."""
    return "none" if low is None or high is None else f"{number(low)} to {number(high)}"


def findings_in_words(
    metrics: dict[str, Any], origin: Origin = TRAINED, *, masked: bool = True, objective: Objective | None = None
) -> list[str]:
    """The closing lines of a run. `origin` is the evaluated policy's. A report of checks alone has no metrics."""
    if not metrics:
        return [] if masked else [NO_MASK]
    sentences = [
        *_comparisons(metrics, objective),
        *_opponents(metrics, origin.labels),
        *_searches(metrics),
        *_gaps(metrics),
        *_repeats(metrics, origin.labels),
        *origin.in_words(metrics.get("ppo", {})),
    ]
    illegal = metrics["illegal_actions"]
    if masked:
        return [*sentences, f"Illegal actions: {illegal}."]
    return [*sentences, NO_MASK, *([f"Actions that the environment rejected: {illegal}."] if illegal else [])]


def _comparisons(metrics: dict[str, Any], objective: Objective | None) -> Iterator[str]:
    pairs = (
        ("PPO", "ppo", "vs_expert", "the expert"),
        ("PPO", "ppo", "vs_bc", "its clone"),
        ("Search", "search", "vs_ppo", "greedy play"),
    )
    for label, name, key, other in pairs:
        if gap := metrics.get(name, {}).get(key):
            gap = gap[objective.name] if objective else gap
            low, high = _ends(gap)
            above, below = ("trails", "beats") if objective and objective.minimise else ("beats", "trails")
            verdict = above if low > 0 else below if high < 0 else "is level with"
            evidence = f"paired 95% interval {span(low, high)}"
            if gap["ci_low"] is None:
                evidence = "in episodes that only repeat, so with no interval"
            unit = f"in {objective.name}" if objective else "an episode"
            yield f"{label} {verdict} {other}: {number(gap['mean'])} {unit} ({evidence})."
    ppo = metrics.get("ppo", {})
    if not objective and "mean" in ppo and "random" in metrics and _ends(ppo)[1] < _ends(metrics["random"])[0]:
        yield "PPO trails random play. Greedy play may be stuck in a loop: train for longer."


def _opponents(metrics: dict[str, Any], labels: dict[str, str]) -> Iterator[str]:
    for name in ("ppo" if "ppo" in metrics else "bc", "search"):
        for opponent, row in metrics.get(name, {}).get("opponents", {}).items():
            yield (
                f"{labels[name]} against {opponent}: {number(row['mean'])} "
                f"(95% interval {span(row['ci_low'], row['ci_high'])}), first in {row['first_place']:.1%} of games."
            )


def _searches(metrics: dict[str, Any]) -> Iterator[str]:
    for name in ("search", "search_bound"):
        if row := metrics.get(name):
            played = (
                f"{row['episodes']:,} games" if "first_place" in row else f"the first {row['episodes']:,} of the seeds"
            )
            yield f"Search played {played}, in {number(row['seconds'])} s each."
    if "search_bound" in metrics:
        yield (
            "This environment may draw random numbers as it goes, and search foresees a seed's. "
            "So its score is an upper bound, and not that of a policy."
        )


def _gaps(metrics: dict[str, Any]) -> Iterator[str]:
    row = metrics.get("random", {})
    if "gap" in row and row["gap_instances"] < row["episodes"]:
        counts = f"{row['gap_instances']:,} of {row['episodes']:,}"
        yield f"The gap covers the {counts} instances that have a reference other than 0."


def _ends(estimate: dict[str, Any]) -> tuple[float, float]:
    """Of its interval or, without one, its mean twice."""
    if estimate["ci_low"] is None:
        return estimate["mean"], estimate["mean"]
    return estimate["ci_low"], estimate["ci_high"]


def _repeats(metrics: dict[str, Any], labels: dict[str, str]) -> Iterator[str]:
    repeating = [label for name, label in labels.items() if name in metrics and metrics[name]["ci_low"] is None]
    if repeating:
        yield (
            f"No interval for {'; '.join(repeating)}: every seed gave the same play, and repeats are no evidence. "
            "For more, let the seed vary the start, or set evaluation.greedy=false."
        )
