"""A step of several picks must equal those picks made one at a time, and given as legacy ids."""

from typing import Any

import numpy as np

from pipeline.actions.constraints import PickRules, random_picks
from pipeline.actions.picks import CandidateIndex, Sequence, pack, unpack
from pipeline.envs.contract import SEED_LIMIT, BatchEnv, Unsupported

TOGETHER, ONE_BY_ONE, LEGACY = range(3)
FORMS = {ONE_BY_ONE: "applied one by one", LEGACY: "given as legacy ids"}
STEPS = 90


def compare_pick_orders(env: BatchEnv, seed: int) -> tuple[int, str | None]:
    """Plays the three forms in three rows. Returns the steps of several picks compared, and any fault."""
    rng, rules, rows = np.random.default_rng(seed), PickRules.of(env.spec.actions), np.arange(env.size)
    compared, done = 0, True
    for _ in range(STEPS):
        if done:
            episode, played = int(rng.integers(SEED_LIMIT)), []
            env.reset(rows, np.full(env.size, episode))
        turn = env.observe()
        decision = unpack(random_picks(turn.offer.take(rows[:1]), rules, rng, env.refiner(rows[:1]))[0])
        played.append([list(pick) for pick in decision])
        offered = CandidateIndex.from_mask(turn.offer.legal[LEGACY])
        ids = Sequence(env.spec.seats[turn.seat[LEGACY]], [offered.to_legacy(pick) for pick in decision])
        decisions = [decision] * env.size
        decisions[ONE_BY_ONE], decisions[LEGACY] = [], ids.resolve(offered)
        for pick in decision:
            env.place(ONE_BY_ONE, *pick)
        outcome = env.step(pack(decisions))
        compared += len(decision) > 1
        done = bool(outcome.done[TOGETHER])
        after = dict(env.observe().arrays()) | dict(outcome.arrays())
        for row, form in FORMS.items():
            differing = [name for name, values in after.items() if not _same(values[TOGETHER], values[row])]
            if differing := differing + _differing_state(env, row):
                return compared, f"picks {form} give another {differing[0]}: seed {episode}, picks {played}"
    if not compared:
        raise Unsupported(f"no step allowed two picks in {STEPS} steps")
    return compared, None


def _differing_state(env: BatchEnv, row: int) -> list[str]:
    try:
        first, second = env.snapshot(TOGETHER), env.snapshot(row)
    except Unsupported:
        return []
    if not isinstance(first, dict):
        return []
    arrays = (name for name, value in first.items() if isinstance(value, np.ndarray))
    return [f"state ({name})" for name in arrays if not _same(first[name], second[name])]


def _same(first: Any, second: Any) -> bool:
    """Sums taken in another order may differ in their last digits."""
    if first.dtype.kind == "f":
        return first.shape == second.shape and np.allclose(first, second, rtol=1e-6, atol=1e-9, equal_nan=True)
    return np.array_equal(first, second)
