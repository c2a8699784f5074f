"""Play actions that the mask forbids, on an instance that is used for nothing else.

Libraries complain of each such action, so callers work inside `silence`.
"""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np

from pipeline.actions.constraints import first_mask
from pipeline.actions.layout import ActionSpec
from pipeline.checks.cases import Decision, Pick, describe_decision
from pipeline.checks.episodes import Visit
from pipeline.checks.guarded_play import CallFailed, Game
from pipeline.envs.contract import StepResult

STANDARD_STREAMS = (1, 2)


@contextmanager
def silence() -> Iterator[None]:
    """Discard what is printed, logged or warned. A worker process that starts in this block stays silent."""
    with ExitStack() as undo:
        sink = undo.enter_context(Path(os.devnull).open("w", encoding="utf-8"))
        sys.stdout.flush()
        sys.stderr.flush()
        for stream in STANDARD_STREAMS:
            saved = os.dup(stream)
            undo.callback(os.close, saved)
            undo.callback(os.dup2, saved, stream)
            os.dup2(sink.fileno(), stream)
        undo.enter_context(redirect_stdout(sink))
        undo.enter_context(redirect_stderr(sink))
        undo.enter_context(warnings.catch_warnings(action="ignore"))
        undo.callback(logging.disable, logging.root.manager.disable)
        logging.disable()
        yield


def revisit(game: Game, visit: Visit) -> bool:
    """Reset, and play to a state that was met before. False if the way or the state is not the same."""
    try:
        return game.follow(visit.trace) and game.digest() == visit.digest
    except CallFailed as failure:
        if failure.hangs:
            raise
        return False


def game_mask(game: Game) -> np.ndarray:
    """bool [P, T]: what the next decision may start with."""
    return first_mask(game.timestep.action_mask, game.spec.actions, game.refine)[0].copy()


def with_pick(actions: ActionSpec, played: Decision, pick: Pick) -> Decision:
    """A decision that holds `pick`, and takes any other required picks from the legal decision `played`."""
    position = int(np.searchsorted(actions.layout.starts, pick[1], "right")) - 1 if actions.per_segment else 0
    return (*played[:position], pick, *played[position + 1 : actions.min_picks])


def play_unmasked(game: Game, decision: Decision) -> StepResult | None:
    """Play a decision whatever the mask says. None if the environment raises or flags it. Reset the game afterwards.

    A Parallel environment sees no action before every agent has chosen, so the other agents go on to play legally.
    Raises `CallFailed` where the environment hangs, or takes the action and then breaks its contract.
    """
    try:
        step_result = game.play(decision)
        rng = np.random.default_rng(0)
        while not step_result.duration[0] and (legal := game.choose(rng)) is not None:
            step_result = game.play(legal)
    except CallFailed as failure:
        if failure.hangs or failure.symptom != "raises":
            raise
        return None
    return None if step_result.rejected[0] else step_result


def accepted_cause(game: Game, decision: Decision) -> str | None:
    """The cause of a warning, if the decision is masked out in the game's state and the environment takes it."""
    mask = game_mask(game)
    if any(point >= len(mask) for point, _ in decision):
        return None
    hidden = tuple(pick for pick in decision if not mask[pick])
    if not hidden or play_unmasked(game, decision) is None:
        return None
    return f"The mask hides {describe_decision(game.spec, hidden)}, which the environment accepts"
