"""Random openings. Without them, two deterministic players would play the same game on every seed."""

import numpy as np

from pipeline.actions.constraints import PickRules, random_picks
from pipeline.actions.observations import TimeStep
from pipeline.envs.contract import BatchEnv
from pipeline.envs.protocols import refiner
from pipeline.evaluation.players import no_picks
from pipeline.evaluation.seeds import Stream, validation_seeds

WANTED_LINES = 500
"""An opening is long enough once a game could have begun in this many ways: after four moves, in connect four."""
LONGEST_SHARE = 1 / 3
"""Of a random game's moves. A longer opening would leave the players too little to decide."""
TRIAL_GAMES = 8


def random_games(env: BatchEnv) -> list[list[int]]:
    """For each of a few games of random play, how many legal actions each of its moves had."""
    row = np.array([0])
    games = []
    for seed in validation_seeds(TRIAL_GAMES).tolist():
        env.reset(row, np.array([seed]))
        choices: list[int] = []
        done = False
        while not done:
            timestep = env.observe()
            picks = no_picks(env.size, env)
            play_opening(env, timestep, 0, seed, len(choices), picks)
            choices.append(max(timestep.action_mask.legal[0].sum(), 1))
            done = env.step(picks).done[0]
        games.append(choices)
    return games


def opening_length(env: BatchEnv) -> int:
    """How many random moves the games of this environment begin with."""
    lengths = []
    for choices in random_games(env):
        enough = np.searchsorted(np.log(choices).cumsum(), np.log(WANTED_LINES)) + 1
        lengths.append(min(int(enough), LONGEST_SHARE * len(choices)))
    return int(np.median(lengths))


def play_opening(env: BatchEnv, timestep: TimeStep, row: int, seed: int, move: int, picks: np.ndarray) -> None:
    """Write a random move into the row's `picks`. It follows from the seed, so both sides of a seed get the same."""
    rows = np.array([row])
    rng = np.random.default_rng([seed, Stream.OPENINGS, move])
    chosen = random_picks(timestep.action_mask.take(rows), PickRules.of(env.spec.actions), rng, refiner(env, rows))
    picks[rows, : chosen.shape[1]] = chosen
