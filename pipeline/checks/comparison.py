"""Compare an environment, by action name, with a recording of it or with its older version."""

from dataclasses import dataclass

import numpy as np

from pipeline.actions.layout import ActionSpec
from pipeline.actions.migration import NO_SUCCESSOR, Migration
from pipeline.actions.picks import pack, unpack
from pipeline.checks.baseline import EPISODE_STEPS, Baseline, RecordedEpisode, decode_mask, digest_limits
from pipeline.checks.cases import Decision, Trace, spell, spell_each
from pipeline.checks.play import Broken, Game, pairs
from pipeline.envs.contract import Environment, Outcome


@dataclass(frozen=True)
class Mismatch:
    """`trace` is in the new layout."""

    cause: str
    trace: Trace


def compare_recording(environment: Environment, baseline: Baseline, migration: Migration) -> Mismatch | None:
    """The migration must not depend on the state, since a baseline holds no observations."""
    with Game(environment) as game:
        for episode in baseline.episodes:
            try:
                cause = _replay(game, episode, migration)
            except Broken as broken:
                cause = f"A recorded episode no longer plays: {broken}"
            if cause:
                return Mismatch(cause, game.trace)
    return None


def compare_versions(old: Environment, new: Environment, migration: Migration, steps: int) -> Mismatch | None:
    """Play the old version at random, and the new one with the migrated actions."""
    rng = np.random.default_rng(0)
    played = np.zeros(migration.old.size)
    with Game(old) as before, Game(new) as after:
        for seed in range(steps):
            if after.steps >= steps:
                break
            try:
                cause = _lockstep(before, after, migration, seed, rng, played)
            except Broken as broken:
                cause = f"The two versions cannot be played side by side: {broken}"
            if cause:
                return Mismatch(cause, after.trace)
    return None


def _replay(game: Game, episode: RecordedEpisode, migration: Migration) -> str | None:
    game.start(episode.seed)
    table, returns = migration.fixed[None], np.zeros(len(game.spec.seats))
    unchanged = migration.old.names == migration.new.names
    for step in episode.steps:
        masks = [decode_mask(text, migration.old.size) for text in step.masks]
        decision = _convert(step.decision, migration, table, game.spec.actions)
        if decision is None:
            return None
        if cause := _compare_masks(game, masks, decision, migration, table):
            return cause
        if unchanged and digest_limits(game.turn.offer) != step.limits:
            return "The same state now has other costs, budget, conflicts or requirements"
        returns += game.play(decision).rewards[0]
        if game.done != step.done:
            return f"The episode {'now ends' if game.done else 'no longer ends'} here"
    if migration.old.version != migration.new.version and not _close(returns, np.array(episode.returns)):
        return f"The episode now returns {returns.tolist()}, not {list(episode.returns)}"
    return None


def _lockstep(
    before: Game, after: Game, migration: Migration, seed: int, rng: np.random.Generator, played: np.ndarray
) -> str | None:
    before.start(seed)
    after.start(seed)
    kept = np.array([bool(migration.successors(name)) for name in migration.old.names])
    while not before.done and len(before.trace.actions) < 10 * EPISODE_STEPS:
        old = before.choose(rng, kept / np.sqrt(1 + played))
        if old is None:
            return None
        if before.turn.seat[0] != after.turn.seat[0]:
            return "Another seat is to act than in the old version"
        try:
            table = migration.table(before.turn)
        except Exception as error:
            return f"A state-dependent mapping failed: {type(error).__name__}: {error}"
        new = _convert(old, migration, table, after.spec.actions)
        assert new is not None, "dropped actions have no weight"
        if cause := _compare_masks(after, before.masks(old), new, migration, table):
            return cause
        played[[atype for _, atype in old]] += 1
        if cause := _compare_outcomes(before.play(old), after.play(new)):
            return f"{spell(after.spec, new)} {cause} than the old {spell(before.spec, old)}"
    return None


def _convert(old: Decision, migration: Migration, table: np.ndarray, actions: ActionSpec) -> Decision | None:
    """None if an action was dropped."""
    if any(table[0, atype] == NO_SUCCESSOR for _, atype in old):
        return None
    picks = unpack(migration.convert_picks(table, pack([old]))[0])
    return tuple(sorted(picks) if actions.per_segment else picks)


def _compare_masks(
    game: Game, old_masks: list[np.ndarray], decision: Decision, migration: Migration, table: np.ndarray
) -> str | None:
    """Actions that are new in this layout have nothing to be compared with."""
    known = np.array([bool(sources) for sources in migration.sources.values()])
    expected = [migration.convert_mask(table, mask[None])[0] for mask in old_masks]
    if game.spec.actions.per_segment:
        expected.sort(key=lambda mask: mask.any(0).argmax())
    for count, (then, now) in enumerate(zip(expected, game.masks(decision), strict=False)):
        was, has = set(pairs(then)), set(pairs(now & known))
        changes = [
            f"{title} {spell_each(game.spec, sorted(picks))}"
            for title, picks in (("now allows", has - was), ("no longer allows", was - has))
            if picks
        ]
        if changes:
            after = f", after the picks {spell(game.spec, decision[:count])}," if count else ""
            return f"The same state{after} {' and '.join(changes)}"
    return None if game.allows(decision) else f"The same state no longer allows {spell(game.spec, decision)}"


def _compare_outcomes(old: Outcome, new: Outcome) -> str | None:
    if not _close(old.rewards, new.rewards):
        return f"gives other rewards ({new.rewards[0].tolist()}, not {old.rewards[0].tolist()})"
    for name in ("terminated", "truncated", "rejected"):
        if getattr(old, name)[0] != getattr(new, name)[0]:
            return f"has another outcome ({name} is {getattr(new, name)[0]})"
    return None


def _close(one: np.ndarray, other: np.ndarray) -> bool:
    return one.shape == other.shape and np.allclose(one, other)
