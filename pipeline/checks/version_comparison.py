"""Compare an environment, by action name, with a recording of it or with its older version."""

from dataclasses import dataclass, field
from itertools import count

import numpy as np

from pipeline.actions.layout import ActionSpec
from pipeline.actions.migration import NO_SUCCESSOR, Migration
from pipeline.actions.picks import pack, unpack
from pipeline.checks.baseline import EPISODE_STEPS, Baseline, RecordedEpisode, decode_mask, digest_limits
from pipeline.checks.cases import Decision, Trace, describe_decision, describe_picks
from pipeline.checks.guarded_play import CallFailed, Game, pairs
from pipeline.envs.contract import Environment, EnvSpec, StepResult

MAX_RECORDED_BYTES = 2**26
STEP_BYTES = 2_000
"""Roughly what a recorded step takes beside its arrays."""


@dataclass(frozen=True)
class Mismatch:
    """The first difference between two versions, and the play that leads to it, in the new layout."""

    cause: str
    trace: Trace


def compare_recording(environment: Environment, baseline: Baseline, migration: Migration) -> Mismatch | None:
    """Replay a baseline's episodes on today's environment. Returns the first difference, if any.

    The migration must not depend on the state, since a baseline holds no observations.
    """
    with Game(environment) as game:
        for episode in baseline.episodes:
            try:
                cause = _replay(game, episode, migration)
            except CallFailed as failure:
                cause = f"A recorded episode no longer plays: {failure}"
            if cause:
                return Mismatch(cause, game.trace)
    return None


def compare_versions(old: Environment, new: Environment, migration: Migration, steps: int) -> Mismatch | None:
    """Play the old version at random, and the new one with the migrated actions.

    They take turns, some episodes at a time, so that no two instances are open at once.
    """
    recorder = _Recorder(old, migration, steps)
    while not recorder.finished:
        episodes = recorder.record()
        with Game(new) as game:
            for episode in episodes:
                try:
                    cause = _follow(game, episode, migration, old.spec)
                except CallFailed as failure:
                    cause = f"The two versions cannot be played side by side: {failure}"
                if cause:
                    return Mismatch(cause, game.trace)
    return None


@dataclass(frozen=True)
class _OldStep:
    """A step of the old version. `table` is the migration in its state, and `masks` are those before each pick."""

    seat: int
    table: np.ndarray
    masks: list[np.ndarray]
    decision: Decision
    step_result: StepResult


@dataclass
class _OldEpisode:
    """`fault` says why the episode could not be played further."""

    seed: int
    steps: list[_OldStep] = field(default_factory=list)
    fault: str | None = None


class _Recorder:
    """Plays the old version from the seeds 0, 1, ... for about `steps` steps in all."""

    def __init__(self, old: Environment, migration: Migration, steps: int) -> None:
        self._old = old
        self._migration = migration
        self._steps_left = steps
        self._seeds = count()
        self._rng = np.random.default_rng(0)
        self._played = np.zeros(migration.old.size)
        self._kept = np.array([bool(migration.successors(name)) for name in migration.old.names])

    @property
    def finished(self) -> bool:
        return self._steps_left <= 0

    def record(self) -> list[_OldEpisode]:
        """The next episodes, as many as are fit to hold in memory."""
        episodes: list[_OldEpisode] = []
        size = 0
        with Game(self._old) as game:
            while not self.finished and size < MAX_RECORDED_BYTES:
                episode = _OldEpisode(next(self._seeds))
                episodes.append(episode)
                try:
                    self._play(game, episode)
                except CallFailed as failure:
                    episode.fault = f"The two versions cannot be played side by side: {failure}"
                if episode.fault:
                    break
                self._steps_left -= len(episode.steps) + 1
                size += sum(
                    STEP_BYTES + step.table.nbytes + sum(mask.nbytes for mask in step.masks) for step in episode.steps
                )
        return episodes

    def _play(self, game: Game, episode: _OldEpisode) -> None:
        game.start(episode.seed)
        while len(episode.steps) < 10 * EPISODE_STEPS:
            decision = game.choose(self._rng, self._kept / np.sqrt(1 + self._played))
            if decision is None:
                return
            try:
                table = self._migration.table(game.timestep)
            except Exception as error:
                episode.fault = f"A state-dependent mapping failed: {type(error).__name__}: {error}"
                return
            seat = int(game.timestep.seat[0])
            masks = game.masks(decision)
            episode.steps.append(_OldStep(seat, table, masks, decision, game.play(decision).copy()))
            self._played[[atype for _, atype in decision]] += 1


def _replay(game: Game, episode: RecordedEpisode, migration: Migration) -> str | None:
    game.start(episode.seed)
    table = migration.fixed[None]
    returns = np.zeros(len(game.spec.seats))
    unchanged = migration.old.names == migration.new.names
    for step in episode.steps:
        masks = [decode_mask(text, migration.old.size) for text in step.masks]
        decision = _convert(step.decision, migration, table, game.spec.actions)
        if decision is None:
            return None
        if cause := _compare_masks(game, masks, decision, migration, table):
            return cause
        if unchanged and digest_limits(game.timestep.action_mask) != step.limits:
            return "The same state now has other costs, budget, conflicts or requirements"
        returns += game.play(decision).rewards[0]
        if game.done != step.done:
            return f"The episode {'now ends' if game.done else 'no longer ends'} here"
    if migration.old.version != migration.new.version and not _close(returns, np.array(episode.returns)):
        return f"The episode now returns {returns.tolist()}, not {list(episode.returns)}"
    return None


def _follow(game: Game, episode: _OldEpisode, migration: Migration, old_spec: EnvSpec) -> str | None:
    game.start(episode.seed)
    for step in episode.steps:
        if step.seat != game.timestep.seat[0]:
            return "Another seat is to act than in the old version"
        decision = _convert(step.decision, migration, step.table, game.spec.actions)
        assert decision is not None, "dropped actions have no weight"
        if cause := _compare_masks(game, step.masks, decision, migration, step.table):
            return cause
        if cause := _compare_step_results(step.step_result, game.play(decision)):
            old_name = describe_decision(old_spec, step.decision)
            return f"{describe_decision(game.spec, decision)} {cause} than the old {old_name}"
    return episode.fault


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
    for made, (then, now) in enumerate(zip(expected, game.masks(decision), strict=False)):
        was = set(pairs(then))
        has = set(pairs(now & known))
        changes = [
            f"{title} {describe_picks(game.spec, sorted(picks))}"
            for title, picks in (("now allows", has - was), ("no longer allows", was - has))
            if picks
        ]
        if changes:
            after = f", after the picks {describe_decision(game.spec, decision[:made])}," if made else ""
            return f"The same state{after} {' and '.join(changes)}"
    return (
        None if game.allows(decision) else f"The same state no longer allows {describe_decision(game.spec, decision)}"
    )


def _compare_step_results(old: StepResult, new: StepResult) -> str | None:
    if not _close(old.rewards, new.rewards):
        return f"gives other rewards ({new.rewards[0].tolist()}, not {old.rewards[0].tolist()})"
    for name in ("terminated", "truncated", "rejected"):
        if getattr(old, name)[0] != getattr(new, name)[0]:
            return f"has another outcome ({name} is {getattr(new, name)[0]})"
    return None


def _close(one: np.ndarray, other: np.ndarray) -> bool:
    return one.shape == other.shape and np.allclose(one, other)
