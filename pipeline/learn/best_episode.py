"""The best episode that training has played."""

import numpy as np

from pipeline.envs.contract import BatchEnv, EpisodeStats
from pipeline.envs.protocols import Histories, optional
from pipeline.search.episodes import Episode


def keep_best(best: Episode | None, env: BatchEnv, rows: np.ndarray, results: EpisodeStats) -> Episode | None:
    """The better of `best` and the episodes that `rows` have just finished. Rivals have no one best episode."""
    if env.spec.competitive:
        return None
    fitness = env.spec.fitness(results.scores.sum(1), results.metrics)
    if best is not None and fitness.max() <= best.fitness:
        return best
    histories = optional(env, Histories)
    episode = None if histories is None else histories.episode(int(rows[fitness.argmax()]))
    return best if episode is None else Episode(*episode, float(fitness.max()))
