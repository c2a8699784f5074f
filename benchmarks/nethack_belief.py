"""The health of NetHack's belief under the expert: `python -m benchmarks.nethack_belief`.

For each experiment it gives the share of states with a conflict, the episodes that ran out of steps, and how many of
the execute actions, queries and macros were played.
"""

from pipeline.belief.environment import BeliefEnvironment
from pipeline.composition import compose_config
from pipeline.envs.loading import load_environment
from pipeline.evaluation.seeds import evaluation_seeds

EPISODES = {"minihack": 450, "minihack_hard": 200, "nethack": 200, "nethack_score": 20}


def row(experiment: str, episodes: int) -> str:
    """One line of the table, from the expert's play of evaluation seeds."""
    environment = load_environment(compose_config([f"experiment={experiment}"]).env)
    assert isinstance(environment, BeliefEnvironment)
    episode = environment.make_episode()
    conflicted = []
    played = set()
    out_of_steps = 0
    for seed in evaluation_seeds(episodes).tolist():
        episode.begin(seed)
        while not (episode.game.over or episode.out_of_steps):
            option = episode.game.advise(episode.gate)
            episode.play(option)
            played.add(episode.graph.operators[option.operator])
            conflicted.append(episode.belief.value(0, "conflicted"))
        out_of_steps += not episode.game.over
    episode.game.close()
    used = ", ".join(str(len(played.intersection(section))) for section in episode.graph.sections[:3])
    return f"| `{experiment}` | {episodes} | {sum(conflicted):.0f} of {len(conflicted):,} | {out_of_steps} | {used} |"


def main() -> None:
    print("| Experiment | Episodes | States with a conflict | Out of steps | Execute actions, queries, macros used |")
    print("| --- " * 5 + "|")
    for experiment, episodes in EPISODES.items():
        print(row(experiment, episodes), flush=True)


if __name__ == "__main__":
    main()
