"""Taxi's exact optimum on the evaluation seeds: `python -m benchmarks.taxi_optimum`."""

from functools import cache
from typing import Any

import gymnasium
import numpy as np

from pipeline.envs.external import GymEnvironment
from pipeline.envs.external.settings import GymSettings
from pipeline.evaluation.arena import Arena
from pipeline.evaluation.seeds import evaluation_seeds
from pipeline.evaluation.settings import EvaluationSettings

TAXI = "Taxi-v4" if "Taxi-v4" in gymnasium.registry else "Taxi-v3"
EPISODES = 500
HORIZON = 200


@cache
def _optimal_actions() -> np.ndarray:
    """int [states], by value iteration over Taxi's own table of moves."""
    taxi: Any = gymnasium.make(TAXI).unwrapped
    moves = np.array([[step_results[0][1:] for step_results in taxi.P[state].values()] for state in range(len(taxi.P))])
    next_states, rewards, terminated = moves.transpose(2, 0, 1)
    q_values = np.zeros(rewards.shape)
    for _ in range(HORIZON):
        q_values = rewards + (1 - terminated) * q_values.max(1)[next_states]
    return q_values.argmax(1)


def optimal_action(observation: int, mask: np.ndarray) -> int:
    """An expert for `env.expert`."""
    return int(_optimal_actions()[observation])


def main() -> None:
    environment = GymEnvironment(GymSettings(id=TAXI, expert="benchmarks.taxi_optimum:optimal_action", workers=0))
    with environment.make(32) as env:
        arena = Arena(env, evaluation_seeds(EPISODES), EvaluationSettings(), None)
        for name, player in {"random": arena.random(), "optimum": arena.expert(environment.experts[0])}.items():
            print(f"{name:<10}{arena.play(player).scores.mean():>8.2f}")


if __name__ == "__main__":
    main()
