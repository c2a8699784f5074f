"""What each part of the design adds on `experiment=minihack_hard`: `python -m benchmarks.nethack_ablation --help`.

Each variant is trained from its own expert's clone and from scratch, and its last policy is scored. A clone plays
greedily. A policy from scratch samples, since its likeliest action may be one that changes nothing.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

import maskwright
from pipeline.data.policies import SavedPolicy
from pipeline.envs.loading import load_environment
from pipeline.evaluation.arena import Arena
from pipeline.evaluation.intervals import interval
from pipeline.evaluation.players import PolicyPlayer
from pipeline.evaluation.seeds import evaluation_seeds
from pipeline.evaluation.settings import EvaluationSettings
from pipeline.workflow.outputs import Outputs

ROWS = 16


class Variant(NamedTuple):
    """Settings, and the variant that they are compared with."""

    settings: dict[str, Any]
    reference: str = "whole"


VARIANTS = {
    "whole": Variant({}),
    "no gate": Variant({"env.belief.gate": False}),
    # With the gate, a policy that cannot ask would lose its macros too.
    "no gate, no queries": Variant({"env.belief.gate": False, "env.belief.queries": False}, "no gate"),
    "no macros": Variant({"env.belief.macros": False}),
    "fixed query weight": Variant({"env.query_weight.step": 0.0}),
    "no relabelling": Variant({"ppo.hindsight.enabled": False}),
}
LEAN = {
    **{"checks.steps": 100, "checks.branch_steps": 20, "checks.repeat_steps": 20, "trainer.threads": 1},
    **{"ppo.validations": 1, "ppo.validation_episodes": 2, "evaluation.episodes": 2, "collect.episodes": 400},
}
"""The runs' own checks and scores are not used here, so they are cut short."""


class Played(NamedTuple):
    """One policy's success on each evaluation seed, and its share of queries."""

    successes: np.ndarray
    query_share: float


def play(folder: Path, episodes: int, *, greedy: bool) -> Played:
    """Score a saved policy under the settings that it was trained with."""
    policy = SavedPolicy.load(folder)
    environment = load_environment(policy.header.env)
    with environment.make(ROWS) as env:
        player = PolicyPlayer(env, policy.decoder(), None if greedy else torch.Generator().manual_seed(0))
        match = Arena(env, evaluation_seeds(episodes), EvaluationSettings(), None).play(player, audit=False)
    return Played(match.scores, environment.aggregate_metrics(match.metrics)["query_share"])


def train_and_play(settings: dict[str, Any], seed: int, episodes: int, *, cloned: bool) -> Played:
    """Train with PPO, from a clone or from scratch, and score the last policy."""
    with tempfile.TemporaryDirectory() as folder:
        config = LEAN | settings | {"bc.enabled": cloned}
        maskwright.train("minihack_hard", seed=seed, config=config, out_dir=folder, verbose=False)
        return play(Outputs(Path(folder)).last_policy, episodes, greedy=cloned)


def cell(runs: list[Played], reference: list[Played]) -> str:
    """Success by seed, the query share, and the difference from the reference, paired by episode."""
    gaps = np.mean([run.successes - other.successes for run, other in zip(runs, reference, strict=True)], axis=0)
    gap = "" if runs is reference else "{mean:+.2f} ({ci_low:+.2f} to {ci_high:+.2f})".format(**interval(gaps))
    by_seed = ", ".join(f"{run.successes.mean():.2f}" for run in runs)
    return f"{by_seed} | {gap} | {np.mean([run.query_share for run in runs]):.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=3, help="training seeds for each variant")
    parser.add_argument("--episodes", type=int, default=200, help="evaluation seeds for each policy")
    given = parser.parse_args()
    torch.set_num_threads(1)
    results: dict[tuple[str, bool], list[Played]] = defaultdict(list)
    print("| | From a clone | Difference | Query share | From scratch | Difference | Query share |")
    print("| --- " * 7 + "|")
    for name, (settings, reference) in VARIANTS.items():
        cells = []
        for cloned in (True, False):
            for seed in range(given.seeds):
                results[name, cloned].append(train_and_play(settings, seed, given.episodes, cloned=cloned))
            cells.append(cell(results[name, cloned], results[reference, cloned]))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
