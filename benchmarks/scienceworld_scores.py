"""Players' scores on ScienceWorld's 30 tasks, as Markdown: `python -m benchmarks.scienceworld_scores --help`.

    python -m benchmarks.scienceworld_scores outputs/scienceworld_all
    python -m benchmarks.scienceworld_scores rule outputs/scienceworld_all/clone outputs/no_gate/clone --split dev

A run's folder stands for four players: random play, its clone, its final policy and the gold path.
A saved policy plays under the settings that it was trained with, so policies of different settings can be compared.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.scienceworld_rule import RulePlayer
from pipeline.actions.observations import TimeStep
from pipeline.composition import compose_config
from pipeline.data.policies import SavedPolicy
from pipeline.envs.loading import load_environment
from pipeline.evaluation.arena import Arena
from pipeline.evaluation.intervals import interval
from pipeline.evaluation.players import Player
from pipeline.evaluation.seeds import evaluation_seeds, validation_seeds
from pipeline.evaluation.settings import EvaluationSettings
from pipeline.games.scienceworld.settings import TASKS
from pipeline.workflow.outputs import Outputs

ROWS = 8
SEEDS = {"dev": validation_seeds, "test": evaluation_seeds}


class Entrant(NamedTuple):
    """A column's `title`, its `player` (random, rule, gold or a saved policy), and the `env` section to play under."""

    title: str
    player: str | SavedPolicy
    env: dict[str, Any]


@dataclass(frozen=True)
class Column:
    """One player's `scores` by seed, its share of queries, and the median number of options at its decisions."""

    scores: np.ndarray
    query_share: float
    options: float


class Counting(Player):
    """Another player, and the number of options that it had at each decision."""

    reads_observations = True

    def __init__(self, player: Player) -> None:
        super().__init__(player.env)
        self.player = player
        self.options: list[int] = []

    def act(self, timestep: TimeStep, rows: np.ndarray) -> np.ndarray:
        self.options += timestep.action_mask.legal[rows].sum((1, 2)).tolist()
        return self.player.act(timestep, rows)

    def reset_state(self, rows: np.ndarray) -> None:
        self.player.reset_state(rows)


def entrants(name: str) -> list[Entrant]:
    """The players that one argument stands for."""
    if name in ("random", "rule", "gold"):
        return [Entrant(name, name, dict(compose_config(["experiment=scienceworld_all"]).env))]
    run = Outputs(Path(name))
    is_run = run.policy.is_dir()
    policy = SavedPolicy.load(run.policy if is_run else Path(name))
    players: dict[str, str | SavedPolicy] = {name: policy}
    if is_run:
        players = {"Random": "random", "Clone": SavedPolicy.load(run.clone), "PPO": policy, "Expert": "gold"}
    return [Entrant(title, player, dict(policy.header.env)) for title, player in players.items()]


def play(entrant: Entrant, seeds: np.ndarray, changes: dict[str, object]) -> Column:
    """Play all 30 tasks. `changes` replace keys of the `env` section."""
    chosen = entrant.player
    environment = load_environment({**entrant.env, "tasks": ["all"], **changes})
    with environment.make(ROWS) as env:
        arena = Arena(env, seeds, EvaluationSettings(), None)
        players = {"random": arena.random, "rule": lambda: RulePlayer(env), "gold": lambda: arena.expert("scripted")}
        player = Counting(players[chosen]() if isinstance(chosen, str) else arena.policy(chosen.decoder()))
        match = arena.play(player)
    return Column(match.scores, environment.aggregate_metrics(match.metrics)["query_share"], np.median(player.options))


def table(names: Sequence[str], columns: Sequence[Column]) -> str:
    """A row for each task, and the summaries. Consecutive seeds take the tasks in turn."""
    by_task = [column.scores.reshape(-1, len(TASKS)).mean(0) for column in columns]
    rows = [["Task", *names], ["---", *["---:"] * len(names)]]
    rows += [[task, *(f"{score:.0f}" for score in scores)] for task, *scores in zip(TASKS, *by_task, strict=True)]
    rows.append(["**Mean**", *(_with_interval(column.scores) for column in columns)])
    rows.append(["Minus the first, paired", "", *(_with_interval(c.scores - columns[0].scores) for c in columns[1:])])
    rows.append(["`query_share`", *(f"{column.query_share:.3f}" for column in columns)])
    rows.append(["Median options", *(f"{column.options:.0f}" for column in columns)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _with_interval(values: np.ndarray) -> str:
    return "{mean:.1f} ({ci_low:.1f} to {ci_high:.1f})".format(**interval(values))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("players", nargs="+", help="random, rule, gold, or the folder of a run or of a saved policy")
    parser.add_argument("--split", choices=SEEDS, default="test", help="the package's variations to play")
    parser.add_argument("--episodes", type=int, default=2, help="of each task")
    parser.add_argument("--simplifications", nargs="*", help="in place of the policy's own. Name none for none")
    given = parser.parse_args()
    seeds = SEEDS[given.split](given.episodes * len(TASKS))
    changes = {} if given.simplifications is None else {"simplifications": given.simplifications}
    players = [entrant for name in given.players for entrant in entrants(name)]
    print(table([each.title for each in players], [play(each, seeds, changes) for each in players]))


if __name__ == "__main__":
    main()
