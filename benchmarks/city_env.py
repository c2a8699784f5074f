"""The city's batch simulator beside its plain reference, on the same games and the same picks."""

from time import process_time

import numpy as np

from pipeline.actions.constraints import PickRules, random_picks
from pipeline.actions.picks import unpack
from pipeline.games.city import City
from pipeline.games.city.batch import CityBatch
from tests.city.reference import ReferenceCity

BATCH = 128
REFERENCE_GAMES = 8
ROUNDS = 5


def measure() -> dict[str, float]:
    """Steps a second, each with its observation and mask, and with a new map for every game."""
    city = City()
    batch = city.make(BATCH)
    picks = _draw_picks(batch)
    rounds = [(_simulator_rate(batch, picks), _reference_rate(city, picks)) for _ in range(ROUNDS)]
    simulator, reference = np.median(rounds, axis=0).tolist()
    return {
        "city_env_vs_reference": simulator / reference,
        "city_env_steps_per_s": simulator,
        "city_reference_steps_per_s": reference,
    }


def _draw_picks(batch: CityBatch) -> np.ndarray:
    """Random legal play, [steps, B, K, 2], in which each row's seed is its number. It also compiles the kernels."""
    rng, rules, rows, steps = np.random.default_rng(0), PickRules.of(batch.spec.actions), np.arange(BATCH), []
    batch.reset(rows, rows)
    while True:
        steps.append(random_picks(batch.observe().action_mask, rules, rng))
        if batch.step(steps[-1]).done.all():
            return np.array(steps)


def _simulator_rate(batch: CityBatch, picks: np.ndarray) -> float:
    rows, start = np.arange(BATCH), process_time()
    batch.reset(rows, rows)
    for step in picks:
        batch.observe()
        batch.step(step)
    return len(picks) * BATCH / (process_time() - start)


def _reference_rate(city: City, picks: np.ndarray) -> float:
    sizes = list(city.settings.types)
    games = [
        [[(slot, sizes[kind]) for slot, kind in unpack(decision)] for decision in picks[:, row]]
        for row in range(REFERENCE_GAMES)
    ]
    start = process_time()
    for seed, decisions in enumerate(games):
        game = ReferenceCity(city.settings, seed)
        for decision in decisions:
            game.observe()
            game.step(decision)
    return len(picks) * REFERENCE_GAMES / (process_time() - start)
