"""Find out whether instances share state: whether an episode goes another way when others are played beside it."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from pipeline.checks.cases import Case, SideBySide, Trace
from pipeline.checks.determinism import repeat
from pipeline.checks.episodes import Episode
from pipeline.checks.exploration import Explorer, PlayStopped
from pipeline.checks.guarded_play import CallFailed, Game
from pipeline.checks.reruns import find_stop
from pipeline.checks.settings import ValidationSettings
from pipeline.envs.contract import SEED_LIMIT, Environment

SHARED = "Instances share state, such as a module global, a class attribute or a mutable default argument"
FIRST_LOOK = 32
"""Steps of each instance that are compared before the whole budget is spent."""

SAMPLES = 24
SHORTEST_SAMPLE = 8
SIGNIFICANCE = 1e-6
"""The p-value of a Mann-Whitney test below which play alone and side by side count as different."""
MEASURES = ("length", "return", "number of legal actions", "mean observation")


def find_shared_state(environment: Environment, company: SideBySide) -> Case | None:
    """The evidence that instances share state, if there is any.

    Play side by side is compared with play alone: exactly where it repeats itself, and otherwise by statistics.
    """
    for steps in sorted({min(FIRST_LOOK * company.instances, company.steps), company.steps}):
        look = replace(company, steps=steps)
        episodes, stop = _side_by_side(environment, look)
        again, stop_again = _side_by_side(environment, look)
        if episodes != again or (stop is None) != (stop_again is None):
            return _compare_samples(environment, company)
        if case := _compare_alone(environment, episodes, stop):
            return replace(case, company=look)
        if stop is not None:
            break
    return None


def _side_by_side(environment: Environment, company: SideBySide) -> tuple[list[Episode], PlayStopped | None]:
    """Every episode of some legal play in one batch, and the fault that ended it."""
    settings = ValidationSettings(
        steps=company.steps, repeat_steps=company.steps, validator_calls=0, round_trips=0, invariant_states=0
    )
    explorer = Explorer(environment.spec, settings, np.random.default_rng(company.seed))
    with environment.make(company.instances, strict=True) as env:
        try:
            explorer.run(env)
        except PlayStopped as stop:
            return explorer.recorded, stop
    return explorer.recorded, None


def _compare_alone(environment: Environment, episodes: list[Episode], stop: PlayStopped | None) -> Case | None:
    """A new instance plays all the episodes of one row, so state that only leaks across its resets changes nothing."""
    fails_alone = False
    for row in sorted({episode.row for episode in episodes}):
        own = [episode for episode in episodes if episode.row == row]
        with Game(environment) as game:
            difference = _first_difference(game, own)
            if difference is None and stop is not None:
                fails_alone |= find_stop(game, own[-1].trace) is not None
        if difference is not None:
            with Game(environment) as game:
                return difference if _first_difference(game, own) == difference else None
    if stop is None or fails_alone:
        return None
    case = next((case for case in stop.candidates if case.trace.seed == stop.seed), stop.candidates[0])
    effect = "finds nothing legal" if case.symptom == "empty" else f"fails ({case.cause})"
    return Case("shared", case.trace, f"{SHARED}. Play side by side {effect}, though each episode is fine alone")


def _first_difference(game: Game, episodes: list[Episode]) -> Case | None:
    for episode in episodes:
        if parts := repeat(game, episode.trace.until(len(episode.digests)), episode.digests):
            effect = f"An episode that repeats exactly alone gives another {parts} beside other instances"
            return Case("shared", game.trace, f"{SHARED}. {effect}")
    return None


def _compare_samples(environment: Environment, company: SideBySide) -> Case | None:
    """One instance plays episodes alone and with a neighbour by turns, so that no drift favours either."""
    from scipy.stats import mannwhitneyu  # slow to import, and seldom needed

    length = max(SHORTEST_SAMPLE, company.steps // (3 * SAMPLES))
    seeds = np.random.default_rng(company.seed).integers(SEED_LIMIT, size=SAMPLES).tolist()
    alone = []
    beside = []
    with Game(environment) as game, Game(environment) as neighbour, suppress(CallFailed):
        for seed in seeds:
            alone.append(_measure(game, None, seed, length))
            beside.append(_measure(game, neighbour, seed, length))
    if len(beside) < SAMPLES:
        return None
    p_values = mannwhitneyu(alone, beside, method="asymptotic").pvalue
    if not (differing := [name for name, p in zip(MEASURES, p_values, strict=True) if p < SIGNIFICANCE]):
        return None
    effect = f"{SAMPLES} episodes beside another instance differ from {SAMPLES} played alone in {', '.join(differing)}"
    return Case("shared", Trace(seeds[0]), f"{SHARED}. {effect}", company=company)


def _measure(game: Game, neighbour: Game | None, seed: int, length: int) -> list[float]:
    """`MEASURES` of up to `length` steps of random play. The neighbour takes a step before each."""
    rng = np.random.default_rng(seed)
    neighbour_rng = rng.spawn(1)[0]
    total_reward = 0.0
    legal_actions = 0.0
    observed = 0.0
    steps = 0
    if neighbour:
        neighbour.start(int(neighbour_rng.integers(SEED_LIMIT)))
    game.start(seed)
    while steps < length and (decision := game.choose(rng)) is not None:
        legal_actions += int(game.timestep.action_mask.legal.sum())
        observed += float(game.timestep.observation.features.mean())
        if neighbour:
            _advance(neighbour, neighbour_rng)
        try:
            total_reward += float(game.play(decision).rewards.sum())
        except CallFailed as failure:
            if failure.hangs:
                raise
            break
        steps += 1
    return [steps, total_reward, legal_actions / max(steps, 1), observed / max(steps, 1)]


def _advance(game: Game, rng: np.random.Generator) -> None:
    """Take a random step, or start again where that is not possible."""
    try:
        if (decision := game.choose(rng)) is not None:
            game.play(decision)
            return
    except CallFailed as failure:
        if failure.hangs:
            raise
    game.start(int(rng.integers(SEED_LIMIT)))
