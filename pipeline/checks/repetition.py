"""Play episodes again, from their seeds and from snapshots, and say where they part."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pipeline.checks.cases import Case, Decision, Trace
from pipeline.checks.digests import OutcomeDigest, TurnDigest, differences, digest_outcome
from pipeline.checks.exploration import Episode
from pipeline.checks.play import Broken, Game
from pipeline.envs.contract import SEED_LIMIT, Environment

Digests = Sequence[tuple[TurnDigest, OutcomeDigest]]

ATTEMPTS = 20
WINDOW = 8


def find_divergence(environment: Environment, episodes: list[Episode]) -> Case | None:
    """One new instance plays them all, last first, so that each follows other episodes than it did before."""
    history: list[Trace] = []
    with Game(environment) as game:
        for number, episode in reversed(list(enumerate(episodes))):
            trace = episode.trace.until(len(episode.digests))
            if parts := _repeat(game, trace, episode.digests):
                before = [other.trace for other in episodes[:number] if other.row == episode.row]
                pasts = [[trace], history[-1:], before[-1:], before, history]
                return _explain(environment, trace.until(len(game.trace.actions) + 1), pasts) or Case(
                    "diverges", game.trace, f"The same seed and actions once gave another {parts}"
                )
            history.append(trace)
    return None


def needs_global_seeding(environment: Environment, episodes: list[Episode], budget: int) -> bool:
    with Game(environment, environment.make_unseeded) as game:
        for episode in episodes:
            if _repeat(game, episode.trace.until(len(episode.digests)), episode.digests):
                return True
            if game.steps >= budget:
                break
    return False


def show_divergence(environment: Environment, case: Case, attempts: int = ATTEMPTS) -> Case | None:
    """Compare a new instance with another, which first plays `case.earlier`. Chance may need several tries."""
    for _ in range(attempts):
        with Game(environment) as first, Game(environment) as second:
            try:
                for trace in case.earlier:
                    second.start(trace.seed)
                    _record(second, trace.actions)
                first.start(case.trace.seed)
                digests = _record(first, case.trace.actions)
            except Broken:
                continue
            if parts := _repeat(second, case.trace.until(len(digests)), digests):
                where = "after other episodes: state leaks across resets" if case.earlier else "in a new instance"
                cause = f"The same seed and actions give another {parts} {where}"
                return replace(case, cause=cause)
    return None


def find_bad_snapshot(environment: Environment, episodes: list[Episode], budget: int) -> tuple[Case | None, int]:
    """The first fault, and the number of snapshots that were tested."""
    count = 0
    with Game(environment) as game, Game(environment) as other:
        for trace, cut in _windows(episodes):
            if game.steps + other.steps >= budget:
                break
            if cut == 0:
                game.start(trace.seed)
                other.start((trace.seed + 1) % SEED_LIMIT)
            count += 1
            if cause := _test_snapshot(game, other, trace.actions[cut:]):
                return Case("restored", trace, cause, cut=cut), count
    return None, count


def show_bad_snapshot(environment: Environment, case: Case) -> Case | None:
    with Game(environment) as game, Game(environment) as other:
        game.start(case.trace.seed)
        other.start((case.trace.seed + 1) % SEED_LIMIT)
        if len(_record(game, case.trace.actions[: case.cut])) < case.cut:
            return None
        cause = _test_snapshot(game, other, case.trace.actions[case.cut :])
    return replace(case, cause=cause) if cause else None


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


def _test_snapshot(game: Game, other: Game, actions: Sequence[Decision]) -> str | None:
    """The second restoring also exposes a snapshot that shares memory with the first instance."""
    start = game.trace
    try:
        snapshot: Any = game.snapshot()
        digests = _record(game, actions)
        for instance, which in ((game, "the same"), (other, "another")):
            instance.restore(snapshot, start)
            if parts := _compare(instance, actions[: len(digests)], digests):
                return (
                    f"A snapshot taken after {len(start.actions)} steps and restored into {which} instance "
                    f"gives another {parts}"
                )
    except Broken as broken:
        return f"With a snapshot taken after {len(start.actions)} steps, {broken}"
    return None


def _record(game: Game, actions: Sequence[Decision]) -> Digests:
    """Play on for as long as the actions are legal."""
    digests = []
    for decision in actions:
        if not game.allows(decision):
            break
        digests.append((game.digest(), digest_outcome(game.play(decision), 0)))
    return digests


def _repeat(game: Game, trace: Trace, digests: Digests) -> str:
    try:
        game.start(trace.seed)
        return _compare(game, trace.actions, digests)
    except Broken as broken:
        return f"result ({broken})"


def _compare(game: Game, actions: Sequence[Decision], digests: Digests) -> str:
    """What first differs from the digests, in words. No action is played in a state that looks different."""
    for decision, (turn, outcome) in zip(actions, digests, strict=True):
        parts = differences(turn, game.digest()) or differences(outcome, digest_outcome(game.play(decision), 0))
        if parts:
            return parts
    return ""
