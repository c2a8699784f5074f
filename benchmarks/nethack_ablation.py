"""What each part of the design adds on `experiment=minihack_hard`: `python -m benchmarks.nethack_ablation --help`.

Each variant is trained by PPO from scratch, since a clone would hide what helps learning. Its last policy samples its
actions when scored, because the likeliest one may change nothing. The expert shows what a clone could reach.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import yaml

import maskwright
from pipeline.data.policies import SavedPolicy
from pipeline.envs.loading import load_environment
from pipeline.evaluation.arena import Arena
from pipeline.evaluation.players import PolicyPlayer
from pipeline.evaluation.seeds import evaluation_seeds
from pipeline.evaluation.settings import EvaluationSettings
from pipeline.workflow.outputs import Outputs

ROWS = 16
DRAWS = 2_000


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
    **{"ppo.validations": 1, "ppo.validation_episodes": 2, "evaluation.episodes": 2},
}
"""The runs' own checks and scores are not used here, so they are cut short."""
FROM_SCRATCH = {
    "bc.enabled": False,
    "env.task_focus": 0.0,
    "policy.critic": "detached",
    "ppo.num_steps": 32,
    "ppo.minibatch_size": 128,
    "ppo.update_epochs": 4,
    "ppo.critic_lr": 1e-3,
    "ppo.ent_coef": 0.01,
    "ppo.gamma": 0.99,
    "ppo.gae_lambda": 0.9,
    "ppo.rehearsal_coef": 0.0,
    "ppo.hindsight.enabled": True,
}
"""The experiment's own settings are for a clone, and make few updates."""


class Played(NamedTuple):
    """One player's success on each evaluation seed and in each task, and its share of queries."""

    successes: np.ndarray
    by_task: dict[str, float]
    query_share: float


def play(policy: SavedPolicy, episodes: int, *, expert: bool = False) -> Played:
    """Score a saved policy, or the expert, under the settings that the policy was trained with."""
    environment = load_environment(policy.header.env)
    with environment.make(ROWS) as env:
        arena = Arena(env, evaluation_seeds(episodes), EvaluationSettings(), None)
        sampling = PolicyPlayer(env, policy.decoder(), torch.Generator().manual_seed(0))
        match = arena.play(arena.expert("scripted") if expert else sampling, audit=False)
    metrics = environment.aggregate_metrics(match.metrics)
    by_task = {task: metrics[f"success_{task}"] for task in policy.header.env["tasks"]}
    return Played(match.scores, by_task, metrics["query_share"])


def train(settings: dict[str, Any], seed: int) -> tuple[SavedPolicy, float]:
    """The last policy of a run from scratch, and its last query weight."""
    with tempfile.TemporaryDirectory() as folder:
        config = LEAN | FROM_SCRATCH | settings
        result = maskwright.train("minihack_hard", seed=seed, config=config, out_dir=folder, verbose=False)
        return SavedPolicy.load(Outputs(Path(folder)).last_policy), result.history[-1]["env_query_weight"]


def difference(runs: list[Played], reference: list[Played]) -> str:
    """The mean difference in success, with an interval that draws both training seeds and episodes anew."""
    gaps = np.array([run.successes - other.successes for run, other in zip(runs, reference, strict=True)])
    rng = np.random.default_rng(0)
    seeds, episodes = (rng.integers(size, size=(DRAWS, size)) for size in gaps.shape)
    low, high = np.quantile(gaps[seeds[:, :, None], episodes[:, None, :]].mean((1, 2)), [0.025, 0.975])
    return f"{gaps.mean():+.2f} ({low:+.2f} to {high:+.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("overrides", nargs="*", help="settings for every run, as key=value")
    parser.add_argument("--seeds", type=int, default=6, help="training seeds for each variant")
    parser.add_argument("--episodes", type=int, default=200, help="evaluation seeds for each policy")
    given = parser.parse_args()
    shared = {key: yaml.safe_load(value) for key, _, value in (text.partition("=") for text in given.overrides)}
    torch.set_num_threads(1)
    results: dict[str, list[Played]] = {}
    print("| Variant | Expert | PPO from scratch, by seed | Difference | Query share | Last query weight | By task |")
    print("| --- " * 7 + "|")
    for name, (settings, reference) in VARIANTS.items():
        policies, weights = zip(*(train(settings | shared, seed) for seed in range(given.seeds)), strict=True)
        runs = results[name] = [play(policy, given.episodes) for policy in policies]
        cells = (
            name,
            f"{play(policies[0], given.episodes, expert=True).successes.mean():.2f}",
            ", ".join(f"{run.successes.mean():.2f}" for run in runs),
            "" if name == reference else difference(runs, results[reference]),
            f"{np.mean([run.query_share for run in runs]):.2f}",
            f"{np.mean(weights):.2f}",
            ", ".join(f"{task} {np.mean([run.by_task[task] for run in runs]):.2f}" for task in runs[0].by_task),
        )
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
