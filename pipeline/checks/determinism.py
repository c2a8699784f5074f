"""Play episodes again, from their seeds and from snapshots, and say where they part."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from pipeline.checks.cases import Case, Decision, Trace
from pipeline.checks.digests import StepResultDigest, TimeStepDigest, differences, digest_step_result
from pipeline.checks.episodes import Episode
from pipeline.checks.guarded_play import CallFailed, Game
from pipeline.envs.contract import SEED_LIMIT, Environment

Digests = Sequence[tuple[TimeStepDigest, StepResultDigest]]

ATTEMPTS = 20
"""Tries at showing a divergence again, since it may be random."""
WINDOW = 8
"""Steps that are compared after each snapshot."""
AFTER_OTHERS = "after other episodes: state leaks across resets"
IN_A_NEW_INSTANCE = (
    "in a new instance: from unseeded randomness, or from a global or class attribute that no reset clears"
)


def find_divergence(environment: Environment, episodes: list[Episode]) -> Case | None:
    """Play recorded episodes again, and return the first that goes another way.

    One new instance plays them all, last first, so that each follows other episodes than it did before.
    """
    history: list[Trace] = []
    with Game(environment) as game:
        for number, episode in reversed(list(enumerate(episodes))):
            trace = episode.trace.until(len(episode.digests))
            if parts := repeat(game, trace, episode.digests):
                before = [other.trace for other in episodes[:number] if other.row == episode.row]
                break
            history.append(trace)
        else:
            return None
    pasts = [[trace], history[-1:], before[-1:], before, history]
    unexplained = Case("diverges", game.trace, f"The same seed and actions once gave another {parts}")
    return _explain(environment, trace.until(len(game.trace.actions) + 1), pasts) or unexplained


def needs_global_seeding(environment: Environment, episodes: list[Episode], budget: int) -> bool:
    """Whether episodes stop repeating once resets leave the global generators unseeded."""
    with Game(environment, environment.make_unseeded) as game:
        for episode in episodes:
            if repeat(game, episode.trace.until(len(episode.digests)), episode.digests):
                return True
            if game.steps >= budget:
                break
    return False


def show_divergence(environment: Environment, case: Case, attempts: int = ATTEMPTS) -> Case | None:
    """Compare a new instance with another, which first plays `case.earlier`. Chance may need several tries."""
    for _ in range(attempts):
        try:
            with Game(environment) as first:
                first.start(case.trace.seed)
                digests = _record(first, case.trace.actions)
            with Game(environment) as second:
                for trace in case.earlier:
                    second.start(trace.seed)
                    _record(second, trace.actions)
                parts = repeat(second, case.trace.until(len(digests)), digests)
        except CallFailed:
            continue
        if parts:
            where = AFTER_OTHERS if case.earlier else IN_A_NEW_INSTANCE
            return replace(case, cause=f"The same seed and actions give another {parts} {where}")
    return None


def find_bad_snapshot(
    environment: Environment, episodes: list[Episode], budget: int, *, alone: bool
) -> tuple[Case | None, int]:
    """Test snapshots along recorded episodes. Returns the first fault, and the number tested.

    `alone` forbids a second instance.
    """
    count = 0
    with _instances(environment, alone) as games:
        for trace, cut in _windows(episodes):
            if sum(game.steps for game in games) >= budget:
                break
            if cut == 0:
                _start_apart(games, trace.seed)
            count += 1
            if cause := _test_snapshot(games, trace.actions[cut:]):
                return Case("restored", trace, cause, cut=cut, alone=alone), count
    return None, count


def show_bad_snapshot(environment: Environment, case: Case) -> Case | None:
    """The case with its cause, if its snapshot still fails."""
    with _instances(environment, case.alone) as games:
        _start_apart(games, case.trace.seed)
        if len(_record(games[0], case.trace.actions[: case.cut])) < case.cut:
            return None
        cause = _test_snapshot(games, case.trace.actions[case.cut :])
    return replace(case, cause=cause) if cause else None


@contextmanager
def _instances(environment: Environment, alone: bool) -> Iterator[list[Game]]:
    """The instance that takes the snapshots and, unless it must be alone, another."""
    with ExitStack() as opened:
        yield [opened.enter_context(Game(environment)) for _ in range(1 if alone else 2)]


def _start_apart(games: list[Game], seed: int) -> None:
    for offset, game in enumerate(games):
        game.start((seed + offset) % SEED_LIMIT)


def _explain(environment: Environment, trace: Trace, pasts: list[list[Trace]]) -> Case | None:
    """Blame chance if two new instances can differ, else the first past that makes a difference."""
    if case := show_divergence(environment, Case("diverges", trace)):
        return case
    for past in filter(None, pasts):
        if case := show_divergence(environment, Case("diverges", trace, earlier=tuple(past)), attempts=1):
            return case
    return None


def _windows(episodes: list[Episode]) -> Iterator[tuple[Trace, int]]:
    for episode in episodes:
        trace = episode.trace.until(len(episode.digests))
        for cut in range(0, len(trace.actions), WINDOW):
            yield trace.until(cut + WINDOW), cut


def _test_snapshot(games: list[Game], actions: Sequence[Decision]) -> str | None:
    """The second restoring also exposes a snapshot that shares memory with the first instance."""
    game = games[0]
    start = game.trace
    try:
        snapshot: Any = game.snapshot()
        digests = _record(game, actions)
        for instance, which in zip(games, ("the same", "another"), strict=False):
            instance.restore(snapshot, start)
            if parts := _compare(instance, actions[: len(digests)], digests):
                return (
                    f"A snapshot taken after {len(start.actions)} steps and restored into {which} instance "
                    f"gives another {parts}"
                )
    except CallFailed as failure:
        return f"With a snapshot taken after {len(start.actions)} steps, {failure}"
    return None


def _record(game: Game, actions: Sequence[Decision]) -> Digests:
    """Play on for as long as the actions are legal."""
    digests = []
    for decision in actions:
        if not game.allows(decision):
            break
        digests.append((game.digest(), digest_step_result(game.play(decision), 0)))
    return digests


def repeat(game: Game, trace: Trace, digests: Digests) -> str:
    """Play a trace again from its seed. Returns what first differs from the digests, in words, or nothing."""
    try:
        game.start(trace.seed)
        return _compare(game, trace.actions, digests)
    except CallFailed as failure:
        return f"result ({failure})"


def _compare(game: Game, actions: Sequence[Decision], digests: Digests) -> str:
    """What first differs from the digests, in words. No action is played in a state that looks different."""
    for decision, (timestep, step_result) in zip(actions, digests, strict=True):
        parts = differences(timestep, game.digest()) or differences(
            step_result, digest_step_result(game.play(decision), 0)
        )
        if parts:
            return parts
    return ""
