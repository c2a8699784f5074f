"""A run's scores on all 30 tasks, as a Markdown table: `python -m benchmarks.scienceworld_scores --help`."""

import argparse
from pathlib import Path

from pipeline.composition import compose_config
from pipeline.data.policies import SavedPolicy
from pipeline.envs.loading import load_environment
from pipeline.evaluation.arena import Arena
from pipeline.evaluation.seeds import evaluation_seeds
from pipeline.evaluation.settings import EvaluationSettings
from pipeline.games.scienceworld.settings import TASKS
from pipeline.workflow.outputs import Outputs

ROWS = 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="the out_dir of a run of experiment=scienceworld")
    parser.add_argument("--episodes", type=int, default=2, help="test variations of each task")
    given = parser.parse_args()
    outputs, seeds = Outputs(given.run), evaluation_seeds(given.episodes * len(TASKS))
    clone, trained = (SavedPolicy.load(folder).decoder() for folder in (outputs.clone, outputs.policy))
    environment = load_environment(compose_config(["experiment=scienceworld", "env.tasks=[all]"]).env)
    with environment.make(ROWS) as env:
        arena = Arena(env, seeds, EvaluationSettings(), None)
        players = {"Random": arena.random(), "Clone": arena.policy(clone), "PPO": arena.policy(trained)}
        players["Expert"] = arena.expert("scripted")
        # Consecutive seeds take the tasks in turn.
        columns = [arena.play(player).scores.reshape(-1, len(TASKS)).mean(0) for player in players.values()]
    print(f"| Task | {' | '.join(players)} |\n| --- |{' ---: |' * len(players)}")
    for task, *scores in zip(TASKS, *columns, strict=True):
        print(f"| {task} | {' | '.join(f'{score:.0f}' for score in scores)} |")
    print(f"| **Mean** | {' | '.join(f'{column.mean():.1f}' for column in columns)} |")


if __name__ == "__main__":
    main()
