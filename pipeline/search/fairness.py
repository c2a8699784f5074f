"""Opens a simulator only for a game that can be searched without cheating, and whose copies play on alike."""

from typing import Any, get_args

import numpy as np

from pipeline.actions.observations import scores_points
from pipeline.envs.contract import Environment, Unsupported
from pipeline.envs.protocols import Copying
from pipeline.errors import EnvironmentFault, InputError
from pipeline.evaluation.digests import digest_decisions
from pipeline.evaluation.players import no_picks
from pipeline.evaluation.seeds import validation_seeds
from pipeline.search.simulator import Simulator
from pipeline.settings import require

TRIAL_GAMES = 16
TRIAL_MOVES = 60
MOVES_BEFORE_COPYING = 2


def search_obstacle(environment: Environment) -> str | None:
    """Why tree search cannot serve this environment, with the remedy. None if it can."""
    spec = environment.spec
    if not spec.competitive:
        return f"tree search is for games between rivals. For {spec.name}, set search.samples or search.beam"
    if scores_points(spec.observations, spec.actions) or spec.actions.per_segment:
        return f"tree search needs a Discrete action space, which {spec.name} does not have"
    if environment.single_instance:
        return f"tree search needs further instances, and {spec.name} allows only one"
    if environment.information == "unknown":
        return (
            f"a copy of {spec.name} may hold hidden cards or the dice to come, so tree search could cheat. "
            "If a turn-based game has neither, set env.information=perfect. Otherwise give it a resample_hidden(seed)"
        )
    return None


def has_lookahead(environment: Environment) -> bool:
    """Whether search with no network makes a useful opponent: it can run, and nothing is hidden."""
    return environment.information == "perfect" and search_obstacle(environment) is None


def open_simulator(environment: Environment, size: int) -> Simulator:
    """A simulator of up to `size` games, with the fastest way of copying that works. Raises `InputError` if none."""
    if obstacle := search_obstacle(environment):
        raise InputError(obstacle)
    for copying in get_args(Copying):
        if _passes_trials(environment, copying):
            return Simulator(environment, environment.most_rows(size), copying)
    raise InputError(
        f"tree search cannot copy {environment.spec.name}: no snapshot, copy of its attributes or replay from the "
        "seed gives a game that plays on alike. `maskwright check` looks for the cause"
    )


def _passes_trials(environment: Environment, copying: Copying) -> bool:
    try:
        simulator = Simulator(environment, TRIAL_GAMES, copying)
    except Unsupported:
        return False
    try:
        _require_true_declaration(simulator)
        move = min(MOVES_BEFORE_COPYING, len(_trail(simulator, TRIAL_MOVES, copied=False)) - 1)
        original = _trail(simulator, move, copied=False)
        try:
            return _trail(simulator, move, copied=True) == original
        except (Unsupported, EnvironmentFault):
            return False
    finally:
        simulator.close()


def _trail(simulator: Simulator, branching_move: int, *, copied: bool) -> list[set[Any]]:
    """What one game shows and pays, move by move. If `copied`, two copies play it on: they must share nothing."""
    rows = simulator.start(validation_seeds(1))
    trail = []
    for move in range(TRIAL_MOVES):
        if move == branching_move:
            rows = simulator.load(simulator.copy(simulator.batch, rows) * 2) if copied else rows
            simulator.resample(rows, np.zeros_like(rows))
        events, going_on = _play_by_sight(simulator, rows)
        trail.append(set(events))
        if not going_on.all():
            break
    return trail


def _require_true_declaration(simulator: Simulator) -> None:
    """Play several seeds. With perfect information, games that have looked alike so far must go on alike."""
    name = simulator.batch.spec.name
    rows = simulator.start(validation_seeds(TRIAL_GAMES))
    histories = np.array(_sights(simulator, rows), np.uint64).astype(np.int64)
    for move in range(TRIAL_MOVES):
        seen = _sights(simulator, rows)
        simulator.resample(rows, rows + move * TRIAL_GAMES)
        require(
            seen == _sights(simulator, rows),
            f"{name}: resample_hidden() changed the observation or the mask of the seat to act",
        )
        events, going_on = _play_by_sight(simulator, rows)
        steps = list(zip(histories[rows].tolist(), events, strict=True))
        require(
            simulator.hidden or len(set(steps)) == len(dict(steps)),
            f"{name} is declared to be of perfect information, but games that looked alike went on differently "
            "after the same moves. So it has hidden cards or dice: give it a resample_hidden(seed) method",
        )
        histories[rows] = [hash(step) for step in steps]
        rows = rows[going_on]
        if not len(rows):
            return


def _sights(simulator: Simulator, rows: np.ndarray) -> list[int]:
    """A digest of each row's seat to act, with its observation and its mask."""
    return digest_decisions(simulator.batch.observe().take(rows), no_picks(len(rows), simulator.batch)).tolist()


def _play_by_sight(simulator: Simulator, rows: np.ndarray) -> tuple[list[tuple[float, ...]], np.ndarray]:
    """Play a move that depends only on what the seat sees. Returns what it saw and was paid, and who plays on."""
    seen = _sights(simulator, rows)
    legal = map(np.flatnonzero, simulator.batch.observe().action_mask.legal[rows, 0])
    actions = [own[digest % len(own)] for own, digest in zip(legal, seen, strict=True)]
    result = simulator.step(rows, np.array(actions))
    return [(digest, *result.rewards[row]) for row, digest in zip(rows, seen, strict=True)], ~result.done[rows]
