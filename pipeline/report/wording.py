"""Names and numbers as the report and the terminal both show them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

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


def findings_in_words(metrics: dict[str, Any], origin: Origin = TRAINED, *, masked: bool = True) -> list[str]:
    """The closing lines of a run. `origin` is the evaluated policy's. A report of checks alone has no metrics."""
    if not metrics:
        return [] if masked else [NO_MASK]
    sentences = [*_comparisons(metrics), *_repeats(metrics, origin.labels), *origin.in_words(metrics.get("ppo", {}))]
    illegal = metrics["illegal_actions"]
    if masked:
        return [*sentences, f"Illegal actions: {illegal}."]
    return [*sentences, NO_MASK, *([f"Actions that the environment rejected: {illegal}."] if illegal else [])]


def _comparisons(metrics: dict[str, Any]) -> Iterator[str]:
    ppo = metrics.get("ppo", {})
    for key, other in (("vs_expert", "the expert"), ("vs_bc", "its clone")):
        if gap := ppo.get(key):
            low, high = _ends(gap)
            verdict = "beats" if low > 0 else "trails" if high < 0 else "is level with"
            evidence = f"paired 95% interval {span(low, high)}"
            if gap["ci_low"] is None:
                evidence = "in episodes that only repeat, so with no interval"
            yield f"PPO {verdict} {other}: {number(gap['mean'])} an episode ({evidence})."
    if "mean" in ppo and "random" in metrics and _ends(ppo)[1] < _ends(metrics["random"])[0]:
        yield "PPO trails random play. Greedy play may be stuck in a loop: train for longer."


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
