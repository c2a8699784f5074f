"""A batch of a user's environments in this process: reset, step and observe."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Literal

import numpy as np

from pipeline.actions.observations import Observation, TimeStep
from pipeline.actions.picks import TYPE
from pipeline.envs.contract import BatchEnv, EpisodeStats, StepResult
from pipeline.envs.external.array_checks import finite, shaped
from pipeline.envs.external.batch_masks import FlatMasks, PickMasks
from pipeline.envs.external.blueprint import Blueprint
from pipeline.envs.external.drivers import DURATION, REJECTED, REWARDS, TERMINATED, TRUNCATED, Driver
from pipeline.envs.external.features import FrameStack
from pipeline.envs.external.flat_masks import DEPENDENT
from pipeline.envs.external.generators import DrawDetector, Generators, preserve_global_rngs, seed_globals
from pipeline.envs.external.guard import BUILDING, Guard
from pipeline.envs.external.history import Episode, History
from pipeline.envs.external.measures import as_metrics, read_measures
from pipeline.envs.external.pick_actions import PickActions
from pipeline.envs.external.spaces import SpaceCheck
from pipeline.errors import ContractViolation, EnvironmentFault

Seeding = Literal["apart", "watched", "none"]
"""How the shared generators are treated.

apart    each row has its own state of them
watched  they are taken to be unused, which is faster; the first draw from one means `apart`
none     they are left alone
"""


@dataclass(slots=True)
class Row:
    """One instance in a batch, and the episode that it is playing.

    `steps` counts the steps of the user's environment, of which a Parallel one takes several decisions.
    """

    index: int
    driver: Driver
    generators: Generators | None = None
    frames: FrameStack | None = None
    seed: int = -1
    steps: int = 0


class SteppingBatch(BatchEnv):
    """The required methods of `BatchEnv`, over `size` instances of a user's environment stepped in a loop.

    `build` makes one instance. `strict` verifies every observation and mask. Episodes are truncated at `max_steps`.
    """

    def __init__(
        self,
        blueprint: Blueprint,
        build: Callable[[], Driver],
        guard: Guard,
        *,
        size: int,
        strict: bool,
        seeding: Seeding,
        max_steps: int,
    ) -> None:
        self.spec = blueprint.spec
        self.size = size
        self.seeding = seeding
        codec = blueprint.codec
        self._codec = codec
        self._guard = guard
        self._max_steps = max_steps
        self._objective = blueprint.objective
        self._state_scale = blueprint.state_scale
        self._scratch = np.random.MT19937(0)
        self._verify = (
            SpaceCheck(blueprint.observation_space, codec.features, blueprint.mask_path, blueprint.check_bounds)
            if strict
            else None
        )
        self._latest = codec.features.allocate(size)
        self._write = codec.features.writer(self._latest)
        stacked = codec.frame_stack > 1
        self._features = codec.features.allocate(size, codec.frame_stack) if stacked else self._latest
        self._critic = np.zeros((size, codec.critic_features), np.float32) if codec.critic_features else None
        source = blueprint.mask_source
        self._mask_call = str(source) if source and source.place == "env" else None
        self._masks: PickMasks | FlatMasks
        if isinstance(codec.actions, PickActions):
            assert source is not None
            self._masks = PickMasks(codec.actions, source, size)
        else:
            self._masks = FlatMasks(codec.actions, source, blueprint.other_sources, size, strict)
        self._seat = np.zeros(size, np.int64)
        self._has_turns = len(self.spec.seats) > 1
        self._live = np.zeros(size, bool)
        self._scores = np.zeros((size, len(self.spec.seats)))
        self._history = History(size, self.spec.actions.max_picks)
        self._rows: list[Row] = []
        self._in_rollout = False
        self._draw_detector: DrawDetector | None = None
        try:
            self._build_rows(build)
        except BaseException:
            self.close()
            raise

    def _build_rows(self, build: Callable[[], Driver]) -> None:
        seeded = self.seeding != "none"
        with preserve_global_rngs(self._scratch) if seeded else nullcontext(), self._guard:
            for index in range(self.size):
                self._guard.at(BUILDING)
                if seeded:
                    seed_globals(0)
                self._rows.append(Row(index, build()))
            if self.seeding == "watched":
                self._draw_detector = DrawDetector(space for row in self._rows for space in row.driver.samplers())
            elif seeded:
                self._keep_apart()

    def reset(self, rows: np.ndarray, seeds: np.ndarray) -> None:
        seeding = self.seeding
        self._history.begin(rows, seeds)
        with self._calling():
            for index, seed in zip(rows.tolist(), seeds.tolist(), strict=True):
                self._reset_row(self._rows[index], seed)
            self._require_finite()
        if self.seeding != seeding:  # the episodes began with random draws that their seeds did not decide
            self.reset(rows, seeds)

    def _reset_row(self, row: Row, seed: int) -> None:
        row.seed = seed
        row.steps = 0
        self._live[row.index] = False
        self._scores[row.index] = 0.0
        self._guard.at("reset()", seed, 0, row.index)
        if row.generators:
            row.generators.seed(seed)
        if self._features is not self._latest:
            row.frames = self._codec.frames()
        row.driver.reset(seed)
        self._read_observation(row)
        self._read_mask(row)
        self._live[row.index] = True
        if row.generators:
            row.generators.leave()

    def step(self, picks: np.ndarray) -> StepResult:
        live = self._live.nonzero()[0]
        table = np.zeros((self.size, REWARDS + len(self.spec.seats)))
        if len(live):
            played = picks if len(live) == self.size else picks[live]
            actions = self._codec.actions.actions(played)
            rows = self._rows
            self._history.add(live, played)
            with self._calling():
                reports = [self._step_row(rows[at], action) for at, action in zip(live.tolist(), actions, strict=True)]
                table[live] = np.fromiter(chain.from_iterable(reports), float).reshape(len(live), -1)
                self._require_finite(table[:, REWARDS:])
        rewards = table[:, REWARDS:]
        terminated = table[:, TERMINATED] > 0
        self._scores += rewards
        truncated = (table[:, TRUNCATED] > 0) & ~terminated
        return StepResult(rewards, terminated, truncated, table[:, DURATION].astype(np.float32), table[:, REJECTED] > 0)

    def _step_row(self, row: Row, action: Any) -> tuple[Any, ...]:
        self._guard.at("step()", row.seed, row.steps + 1, row.index)
        if row.generators:
            row.generators.enter()
        report = row.driver.step(action)
        if report[DURATION]:
            row.steps += 1
        if row.steps >= self._max_steps:
            report = (report[TERMINATED], True, *report[DURATION:])
        self._read_observation(row)
        if report[TERMINATED] or report[TRUNCATED]:
            self._live[row.index] = False
            self._masks.finish(row.index, row.driver, not report[TERMINATED])
        else:
            self._read_mask(row)
        if row.generators:
            row.generators.leave()
        return report

    def _read_observation(self, row: Row) -> None:
        index = row.index
        driver = row.driver
        if self._verify:
            self._verify(driver.observation)
        try:
            self._write(index, driver.observation)
        except (TypeError, ValueError, LookupError, OverflowError):
            self._codec.features.encode(driver.observation)  # names the field
            raise
        if self._has_turns:
            self._seat[index] = driver.seat
        if row.frames:
            self._features[index] = row.frames.push(self._latest[index], driver.seat)
        if self._critic is not None:
            state = finite(driver.env.state(), "state()").ravel()
            self._critic[index] = shaped(state, self._critic.shape[1:], "state()") * self._state_scale

    def _read_mask(self, row: Row) -> None:
        if self._mask_call:
            self._guard.at(self._mask_call, row.seed, row.steps, row.index)
        self._masks.read(row.index, row.driver)

    def _require_finite(self, rewards: np.ndarray | None = None) -> None:
        """One look at the whole batch. Only a fault costs a search for its row and field."""
        if self._latest.dtype.kind == "f" and not np.isfinite(self._latest).all():
            row = self._blame(self._latest)
            values = self._latest[row.index].copy()
            self._latest[row.index] = 0
            for leaf, span in zip(self._codec.features.leaves, self._codec.features.spans, strict=True):
                finite(leaf.view(values[None, span])[0], leaf.label)
        if rewards is not None and not np.isfinite(rewards).all():
            finite(rewards[self._blame(rewards).index], "the reward")

    def _blame(self, values: np.ndarray) -> Row:
        row = self._rows[np.isfinite(values).all(1).argmin()]
        self._guard.at("step()" if row.steps else "reset()", row.seed, row.steps, row.index)
        return row

    def observe(self) -> TimeStep:
        action_mask, points = self._masks.action_mask()
        return TimeStep(Observation(self._features, points, self._critic), action_mask, self._seat)

    def final_views(self, rows: np.ndarray, seat: int) -> tuple[np.ndarray, TimeStep]:
        """As the `FinalViews` protocol. It changes nothing, so it also serves rows that are still playing."""
        with preserve_global_rngs(self._scratch), self._guard:
            present = np.array([self._rows[index].driver.in_game(seat) for index in rows], bool)
            timestep = self.observe().take(rows[present])
            for position, index in enumerate(rows[present]):
                if seat != self._seat[index]:
                    timestep.observation.features[position] = self._features_of(self._rows[index], seat)
        nothing = replace(timestep.action_mask, legal=np.zeros_like(timestep.action_mask.legal))
        return present, replace(timestep, action_mask=nothing, seat=np.full_like(timestep.seat, seat))

    def _features_of(self, row: Row, seat: int) -> np.ndarray:
        if row.frames and row.driver.was_shown(seat):
            return row.frames.stack(seat)
        self._guard.at(f"the observation of {self.spec.seats[seat]}", row.seed, row.steps)
        seed_globals(row.seed + row.steps)  # `observe(agent)` may draw noise
        features = self._codec.features.encode(row.driver.observation_of(seat))
        return row.frames.peek(features, seat) if row.frames else features

    def results(self, rows: np.ndarray) -> EpisodeStats:
        scores = self._scores[rows]
        steps = np.array([self._rows[index].steps for index in rows], np.float64)
        metrics = {"episode_steps": steps[:, None] + np.zeros_like(scores)}
        if self.spec.competitive:
            best = scores == scores.max(1, keepdims=True)
            alone = best.sum(1, keepdims=True) == 1
            metrics |= {"win_rate": 1.0 * (best & alone), "draw_rate": 1.0 * (best & ~alone)}
        if len(self.spec.seats) > 1:
            return EpisodeStats(scores, metrics)
        measures = as_metrics([read_measures(self._rows[index].driver, self._objective) for index in rows])
        return EpisodeStats(scores, metrics | measures, tuple(measures))

    def episode(self, row: int) -> Episode | None:
        """As the `Histories` protocol."""
        return self._history.episode(row)

    def abandon(self, rows: np.ndarray) -> None:
        """Give up the episodes of these rows, which then sit out."""
        self._live[rows] = False

    @property
    def closed(self) -> bool:
        return not self._rows

    def close(self) -> None:
        rows = self._rows
        self._rows = []
        with self._guard:
            for row in rows:
                self._guard.at("close()")
                row.driver.env.close()

    @contextmanager
    def rollout_scope(self) -> Iterator[None]:
        """As the `RolloutScope` protocol. The generators are swapped and the timer is set once, for all its steps."""
        with self._generators(), self._guard.timer_held():
            self._in_rollout = True
            try:
                yield
            finally:
                self._in_rollout = False

    @contextmanager
    def _calling(self) -> Iterator[None]:
        """The context of every call into the environments."""
        try:
            with nullcontext() if self._in_rollout else self._generators(), self._guard:
                yield
                drew = self._draw_detector is not None and self._draw_detector.tripped()
        except EnvironmentFault as fault:
            if self._guard.row >= 0:
                fault.episode = self._history.episode(self._guard.row)
                if self._refused_legal_parts(fault):
                    fault.args = (f"{fault}. Each part of the action was legal by itself. {DEPENDENT}",)
            raise
        if drew:
            self._keep_apart()

    def _refused_legal_parts(self, fault: EnvironmentFault) -> bool:
        """Whether `step` raised on an action of several dimensions, each of them within the mask."""
        raised = isinstance(fault.__cause__, Exception) and not isinstance(fault, ContractViolation)
        several = self.spec.actions.per_segment and self.spec.actions.max_picks > 1
        if not (raised and several and fault.episode and self._guard.call == "step()"):
            return False
        last_picks = fault.episode[1][-1]
        return bool(self._masks.legal(self._guard.row)[0, last_picks[:, TYPE]].all())

    def _generators(self) -> AbstractContextManager[Any]:
        if self._draw_detector:
            return self._draw_detector.armed()
        return nullcontext() if self.seeding == "none" else preserve_global_rngs(self._scratch)

    def _keep_apart(self) -> None:
        """Give each row its own generators. An episode that is under way goes on with its seed's."""
        self.seeding = "apart"
        self._draw_detector = None
        with preserve_global_rngs(self._scratch):
            for row in self._rows:
                row.generators = Generators(row.driver.samplers())
                row.generators.seed(max(row.seed, 0))
                row.generators.leave()
