"""NetHack with no learning: a priority list of actions.

    python -m benchmarks.nethack_priorities [experiment=nethack effort=full] [--validation] [--runs OUT_DIR ...]

It plays the experiment's evaluation seeds, or as many validation seeds. The policies of `--runs` are compared with it
and with their own clones, paired by episode. `--episodes` gives more seeds to the tasks whose outcome varies.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pipeline.actions.observations import TimeStep
from pipeline.belief.batch import BeliefBatch
from pipeline.belief.gate import Gate, Option
from pipeline.belief.tables import NOBODY
from pipeline.composition import compose_config
from pipeline.data.policies import SavedPolicy
from pipeline.envs.contract import BatchEnv
from pipeline.envs.loading import load_environment
from pipeline.evaluation.arena import Arena
from pipeline.evaluation.intervals import RESAMPLES
from pipeline.evaluation.players import Player
from pipeline.evaluation.seeds import evaluation_seeds, validation_seeds
from pipeline.workflow.outputs import Outputs

PRIORITIES = {
    "minihack": "zap:target_wanted eat/wanted wear/wanted pickup/wanted move/step:toward_wanted fight/hostile "
    "inventory travel_stairs door_passage explore_room/frontier quaff explore_room",
    "nethack": "recover_hp fight/hostile inventory travel_stairs door_passage explore_room",
    "minihack_hard": "inventory known recover_hp/pray zap:deadly,!empty:target_deadly "
    "zap:!tried,!identified:target_deadly fight/hostile:!target_deadly pickup/other explore_room/visit:item downstairs "
    "move/step:onward,!in_reach,!in_line,exits move/step:onward,!in_reach,!in_line "
    "move/step:exits,!in_reach,!in_line,!backward move/step:exits,!in_reach,!in_line,!visited "
    "move/step:exits,!in_reach,!in_line move/step:onward,!in_reach move/step:exits,!in_reach move/step:away,!in_reach "
    "move/step:toward_stairs,!in_reach move/step:toward_frontier,!visited,!in_reach explore_room/door "
    "explore_room/frontier door_passage quaff:levitation wear:levitation quaff:!tried,!identified "
    "wear:ring,!tried,!identified wear:boots,!tried,!identified zap:freezing:crossing "
    "apply/aimed:freezing,!empty:crossing zap:!tried,!identified:crossing apply/aimed:!tried,!identified:crossing "
    "explore_room/visit:shore explore_room/hidden look engrave",
    "nethack_score": "inventory known overview recover_hp/pray recover_hp/quaff fight/hostile:strongest fight/hostile "
    "recover_hp/meal recover_hp/eat equip_fight/train wear:suitable recover_hp/rest drop:unpaid "
    "fight:!paralysing,toward_frontier fight:!paralysing,toward_door fight:!paralysing,toward_stairs explore_room/box "
    "explore_room/door explore_room/frontier travel_stairs/on_foot door_passage explore_room/hidden look search/long "
    "search",
}
"""The lists by experiment, chosen on training and validation seeds. The names are the hypergraph's.

`action:relations` narrows the last argument, and `action:relations:relations` the first and the last.
Commas separate relations that must all hold, and `!` negates one.
"""
ROWS = 32


class PriorityList(Player):
    """Plays the first action of the list that the mask allows, or else any. Arguments are chosen at random."""

    env: BeliefBatch

    def __init__(self, env: BatchEnv, priorities: Sequence[str], rng: np.random.Generator) -> None:
        super().__init__(env)
        self.priorities = priorities
        self.rng = rng

    def act(self, timestep: TimeStep, rows: np.ndarray) -> np.ndarray:
        chosen = [self._choose(self.env.episodes[row].gate) for row in rows.tolist()]
        return np.array([[(option.point, option.operator)] for option in chosen], np.int64)

    def _choose(self, gate: Gate) -> Option:
        options = next(filter(None, (_allowed(gate, entry) for entry in self.priorities)), gate.options)
        return options[self.rng.integers(len(options))]


def _allowed(gate: Gate, entry: str) -> list[Option]:
    """The open options that an entry of a list stands for."""
    name, *narrowings = entry.split(":")
    of_first, of_last = ["", "", *narrowings][-2:]
    return [
        option
        for option in gate.open(name)
        if _fits(gate, option.first, of_first) and _fits(gate, _last_argument(option), of_last)
    ]


def _fits(gate: Gate, argument: int, relations: str) -> bool:
    """Whether an argument has every one of some comma-separated relations, and none that is marked with `!`."""
    return all(
        bool(gate.belief.value(argument, relation.removeprefix("!"))) != relation.startswith("!")
        for relation in relations.split(",")
        if relation
    )


def _last_argument(option: Option) -> int:
    return option.first if option.second == NOBODY else option.second


def stratified_seeds(first: int, counts: Sequence[int]) -> np.ndarray:
    """From `first` on, the first `counts[t]` seeds of each task t. Consecutive seeds take the tasks in turn."""
    seeds = first + np.arange(len(counts) * max(counts))
    return np.sort(np.concatenate([seeds[seeds % len(counts) == task][:count] for task, count in enumerate(counts)]))


def mean_of_tasks(values: np.ndarray, tasks: np.ndarray) -> str:
    """The mean in which every task counts alike, with a 95% bootstrap interval that resamples within each task."""
    rng = np.random.default_rng(0)
    by_task = [values[tasks == task] for task in np.unique(tasks)]
    resampled = np.mean([rng.choice(own, (RESAMPLES, len(own))).mean(1) for own in by_task], axis=0)
    low, high = np.quantile(resampled, [0.025, 0.975])
    return f"{np.mean([own.mean() for own in by_task]):.4f} ({low:.4f} to {high:.4f})"


def compare(arena: Arena, listed: np.ndarray, runs: list[Path], tasks: np.ndarray, temperature: float) -> None:
    """Print the scores of the runs' policies and clones, and the paired differences. `listed` holds the list's."""
    clones = [SavedPolicy.load(Outputs(run).clone).decoder() for run in runs]
    softened = [SavedPolicy.load(Outputs(run).clone).decoder() for run in runs]
    for decoder in softened:  # PPO starts from these, and a temperature alone can change the likeliest pair
        decoder.network.soften(temperature)
    trained = [SavedPolicy.load(Outputs(run).policy).decoder() for run in runs]
    scores = {"the list": listed[None]}
    for name, decoders in (("the clones", clones), ("the softened clones", softened), ("PPO", trained)):
        scores[name] = np.array([arena.play(arena.policy(each), audit=False).scores for each in decoders])
    for name, rows in scores.items():
        for row in rows:
            by_task = " ".join(f"{row[tasks == task].mean():.3f}" for task in np.unique(tasks))
            print(f"{name}: {mean_of_tasks(row, tasks)}. By task: {by_task}")
    for name in list(scores)[:-1]:
        print(f"PPO minus {name}: {mean_of_tasks((scores['PPO'] - scores[name]).mean(0), tasks)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--validation", action="store_true", help="play validation seeds, to tune a list")
    parser.add_argument("--runs", nargs="+", type=Path, default=[], help="the out_dir of each run to compare")
    parser.add_argument("--episodes", nargs="+", type=int, help="for each task in order; the last goes for the rest")
    given = parser.parse_args()
    config = compose_config(["experiment=minihack", *given.overrides])
    environment = load_environment(config.env)
    count = len(config.env["tasks"])
    seeds = (validation_seeds if given.validation else evaluation_seeds)(config.evaluation.episodes)
    if given.episodes:
        seeds = stratified_seeds(seeds[0], (given.episodes + given.episodes[-1:] * count)[:count])
    priorities = PRIORITIES.get(config.experiment) or PRIORITIES[environment.spec.name]
    with environment.make(ROWS) as env:
        arena = Arena(env, seeds, config.evaluation, None)
        listed = arena.play(PriorityList(env, priorities.split(), np.random.default_rng(0)))
        print(f"The list, over all {len(seeds)} episodes")
        for name, value in environment.aggregate_metrics(listed.metrics).items():
            print(f"{name:<48}{value:>10.3f}")
        if given.runs:
            compare(arena, listed.scores, given.runs, seeds % count, config.ppo.clone_temperature)


if __name__ == "__main__":
    main()
