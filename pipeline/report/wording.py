"""Names and numbers as the report and the terminal both show them."""

from typing import Any

import numpy as np

PLAYERS = {
    "random": "Random",
    "expert": "Expert",
    "bc": "Clone",
    "ppo": "PPO",
    "ppo_last": "PPO, last",
    "solver": "Solver",
}


def number(value: float) -> str:
    """Four significant digits, or two for a tiny value, and never an exponent."""
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return np.format_float_positional(value, 4 if abs(value) >= 0.01 else 2, fractional=False, trim="-")


def findings_in_words(metrics: dict[str, Any]) -> list[str]:
    sentences, ppo = [], metrics.get("ppo", {})
    for key, other in (("vs_expert", "the expert"), ("vs_bc", "its clone")):
        if gap := ppo.get(key):
            verdict = "beats" if gap["ci_low"] > 0 else "trails" if gap["ci_high"] < 0 else "is level with"
            span = f"{number(gap['ci_low'])} to {number(gap['ci_high'])}"
            sentences.append(f"PPO {verdict} {other}: {number(gap['mean'])} an episode (paired 95% interval {span}).")
    if "mean" in ppo and "random" in metrics and ppo["ci_high"] < metrics["random"]["ci_low"]:
        sentences.append("PPO trails random play. Greedy play may be stuck in a loop: train for longer.")
    if ppo.get("best_step") == 0:
        sentences.append("PPO gained nothing on the validation seeds, so the policy is the one that it started from.")
    elif "best_step" in ppo:
        sentences.append(
            f"The policy is the best on validation seeds, from step {ppo['best_step']:,} of {ppo['steps']:,}."
        )
    return [*sentences, f"Illegal actions: {metrics['illegal_actions']}."] if metrics else []
