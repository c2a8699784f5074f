"""Legal play over many episodes, steered toward what has not been tried, with every state examined."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from pipeline.actions.constraints import PickRules, first_mask, random_picks
from pipeline.actions.observations import TimeStep
from pipeline.actions.picks import NO_PICK, TYPE, unpack
from pipeline.checks.branching import Brancher, Fork
from pipeline.checks.cases import Case, Decision, Symptom
from pipeline.checks.digests import digest_step_result, digest_timestep
from pipeline.checks.episodes import Episode
from pipeline.checks.guarded_play import CallFailed, GuardedBatch, guard
from pipeline.checks.inspector import Causes, Inspector
from pipeline.checks.settings import ValidationSettings
from pipeline.envs.contract import SEED_LIMIT, BatchEnv, EnvSpec, StepResult, Unsupported
from pipeline.envs.protocols import Snapshots, required
from pipeline.errors import EmptyMaskError

TRIED_SLOTS = 2**22
"""The size of the hash table of (state, action) pairs that were played."""
ACTION_STRIDE = 40_503
"""Spreads the actions of one state over that table."""
TRIED_WEIGHT = 0.02
"""An action that was already played in a state is this much less likely to be chosen there."""
ABANDON_STEPS = 1_000
"""Unless `checks.episode_steps` says otherwise, play side by side leaves an episode at this length."""

Watcher = Callable[[TimeStep, np.ndarray, Mapping[int, Episode]], None]
"""Is shown every time step, with its masks, bool [B, P, T], and the episode of each row."""


class PlayStopped(Exception):
    """Play cannot go on. The fault lies in one of `candidates`, the episodes that were under way.

    `seed` is that of the episode that failed, where the batch says which it was.
    """

    def __init__(self, candidates: list[Case], seed: int | None = None) -> None:
        self.candidates = candidates
        self.seed = seed


class Explorer:
    """Plays legal moves in a batch, and notes what it finds.

    cases     the first of each symptom
    missing   each optional check's reason for not applying
    examined  the number of states that each optional check saw
    legal     [T]: in how many states each type was legal
    played    [T]: how often each type was played
    recorded  the first episodes, which are played again
    endings   episodes that the environment ended
    cut       the length of the longest episode that was too long to be played to its end
    """

    env: BatchEnv

    def __init__(
        self, spec: EnvSpec, settings: ValidationSettings, rng: np.random.Generator, watchers: Sequence[Watcher] = ()
    ) -> None:
        self.settings = settings
        self.rng = rng
        self.watchers = watchers
        self.cases: dict[Symptom, Case] = {}
        self.missing: dict[str, str] = {}
        self.examined: Counter[str] = Counter()
        self.inspector = Inspector()
        self.recorded: list[Episode] = []
        self.steps = 0
        self.episodes = 0
        self.rejections = 0
        self.endings = 0
        self.cut = 0
        self.legal = np.zeros(spec.actions.layout.size, np.int64)
        self.played = np.zeros(spec.actions.layout.size, np.int64)
        self._tried = np.zeros(TRIED_SLOTS, bool)

    def run(
        self, env: BatchEnv, advance: Callable[[float], None] | None = None, brancher: Brancher | None = None
    ) -> None:
        """Play `settings.steps` steps side by side. Raises `PlayStopped`."""
        self._begin(env, self.settings.episode_steps or ABANDON_STEPS, brancher)
        with self._stopping():
            self._reset(self._rows)
            while self.steps < self.settings.steps:
                self._step()
                if advance:
                    advance(self._progress)
        self._note_unfinished()

    def run_long(self, env: BatchEnv, advance: Callable[[float], None], time_limit: float) -> None:
        """Play on in a batch of one until an episode longer than `cut` ends, for at most `settings.steps` more.

        An episode that lasts `time_limit` was truncated by `env.max_episode_steps`, and so counts as cut.
        A short limit is taken to be the intended end.
        """
        self._begin(env, self.settings.steps, None, time_limit if time_limit > ABANDON_STEPS else np.inf)
        to_beat = self.cut
        self.cut = 0
        with self._stopping():
            self._reset(self._rows)
            while self.steps - self._first_step < self.settings.steps:
                episode = self._live[0]
                self._step()
                advance(self._progress)
                if self._live[0] is not episode and len(episode.actions) >= to_beat:
                    return
        if (length := len(self._live[0].actions)) >= to_beat:
            self.cut = max(self.cut, length)

    def _begin(self, env: BatchEnv, longest: int, brancher: Brancher | None, time_limit: float = np.inf) -> None:
        """Each batch gets the budgets for inspections anew."""
        self.env = env
        self._batch = GuardedBatch(env)
        self._rows = np.arange(env.size)
        self._brancher = brancher
        self._longest = longest
        self._time_limit = time_limit
        self._first_step = self.steps
        self._live: dict[int, Episode] = {}
        self._spent: Counter[str] = Counter()

    @contextmanager
    def _stopping(self) -> Iterator[None]:
        try:
            yield
        except CallFailed as failure:
            traces = sorted((episode.trace for episode in self._live.values()), key=lambda t: len(t.actions))
            raise PlayStopped([failure.case(trace) for trace in traces], failure.seed) from failure

    def _note_unfinished(self) -> None:
        """An episode that lasted the whole play was cut too."""
        longest = max(len(episode.actions) for episode in self._live.values())
        if longest == self.steps // self.env.size:
            self.cut = max(self.cut, longest)

    @property
    def _progress(self) -> float:
        return min(1.0, (self.steps - self._first_step + self.env.size) / self.settings.steps)

    def _reset(self, rows: np.ndarray) -> None:
        seeds = self.rng.integers(SEED_LIMIT, size=len(rows))
        for row, seed in zip(rows.tolist(), seeds.tolist(), strict=True):
            self._live[row] = Episode(seed, row)
            if self.steps < self.settings.repeat_steps:
                self.recorded.append(self._live[row])
        self.episodes += len(rows)
        self._batch.reset(rows, seeds)

    def _step(self) -> None:
        timestep = self._batch.observe()
        masks = first_mask(timestep.action_mask, self.env.spec.actions, partial(self._batch.refine, self._rows))
        picks = self._choose(timestep)
        decisions: list[Decision] = [tuple(unpack(row)) for row in picks]
        self._inspect(masks)
        for watch in self.watchers:
            watch(timestep, masks, self._live)
        self._branch(timestep, masks, decisions)
        recording = self.steps < self.settings.repeat_steps
        before = [digest_timestep(timestep, row) for row in self._live] if recording else []
        for row, episode in self._live.items():
            episode.actions.append(decisions[row])
        step_result = self._batch.step(picks)
        for row, digest in enumerate(before):
            self._live[row].digests.append((digest, digest_step_result(step_result, row)))
        self.steps += self.env.size
        self._settle(step_result)

    def _choose(self, timestep: TimeStep) -> np.ndarray:
        """Favour actions that were seldom played, and above all those not yet played in this very state."""
        offered = timestep.action_mask.legal.any(1)
        states = np.array([zlib.crc32(features.tobytes()) for features in timestep.observation.features])
        slots = (states[:, None] + ACTION_STRIDE * np.arange(len(self.played))) % TRIED_SLOTS
        weights = np.where(self._tried[slots], TRIED_WEIGHT, 1.0) / np.sqrt(1 + self.played)
        so_far: list[np.ndarray] = []

        def refine(picks: np.ndarray) -> Any:
            so_far[:] = picks
            return self._batch.refine(self._rows, picks)

        try:
            rules = PickRules.of(self.env.spec.actions)
            picks = random_picks(timestep.action_mask, rules, self.rng, refine, weights[:, None])
        except EmptyMaskError as error:
            cases = [
                Case("empty", episode.trace, str(error), choices=(tuple(unpack(so_far[row])),))
                for row, episode in self._live.items()
            ]
            raise PlayStopped(cases) from error
        rows, positions = np.nonzero(picks[..., TYPE] != NO_PICK)
        types = picks[rows, positions, TYPE]
        self._tried[slots[rows, types]] = True
        self.legal += offered.sum(0)
        np.add.at(self.played, types, 1)
        return picks

    def _inspect(self, masks: np.ndarray) -> None:
        """Each budget is spread evenly over the play, and goes first to the states with the rarest actions."""
        rows = np.argsort(np.where(masks.any(1), self.legal, np.inf).min(1), kind="stable").tolist()
        settings = self.settings
        inspector = self.inspector
        size = len(masks)
        for check, inspect, budget, costs in (
            ("complete", inspector.validator, settings.validator_calls, np.full(size, masks[0].size)),
            ("round_trip", inspector.round_trip, settings.round_trips, masks.any(1).sum(1)),
        ):
            for row in rows:
                if not self._afford(check, int(costs[row]), budget * self._progress):
                    break
                self._ask(check, row, partial(inspect, self.env, row, masks[row]))
        self._check_invariants(rows, settings.invariant_states * self._progress)

    def _check_invariants(self, rows: list[int], due: float) -> None:
        for row in rows:
            if not self._afford("invariants", 1, min(due, self.settings.invariant_states)):
                break
            self._ask("invariants", row, partial(self.inspector.invariants, self.env, row))

    def _afford(self, check: str, cost: int, due: float) -> bool:
        if check in self.missing or self._spent[check] >= due:
            return False
        self._spent[check] += cost
        return True

    def _ask(self, check: str, row: int, question: Callable[[], Causes]) -> None:
        try:
            causes = question()
        except Unsupported as reason:
            self.missing[check] = str(reason)
            return
        self.examined[check] += 1
        for symptom, cause in causes.items():
            self._note(symptom, row, cause)

    def _branch(self, timestep: TimeStep, masks: np.ndarray, decisions: list[Decision]) -> None:
        if self._brancher is None or not (choice := self._brancher.next_row(masks, self._progress)):
            return
        row, pair = choice
        fork = Fork(self._live[row].trace, digest_timestep(timestep, row), decisions[row], self._snapshot(row))
        self._brancher.branch(fork, pair)

    def _snapshot(self, row: int) -> Any:
        """None if there is none to be had. The snapshot check reports why."""
        try:
            with guard("restored", "taking a snapshot"):
                return required(self.env, Snapshots).snapshot(row)
        except (Unsupported, CallFailed):
            return None

    def _settle(self, step_result: StepResult) -> None:
        for row in np.flatnonzero(step_result.rejected).tolist():
            self.rejections += 1
            self._note("rejected", row, "The environment reports a legal action invalid")
        if step_result.truncated.any():
            self._batch.observe()  # a value is estimated from the state in which an episode was cut short
        ended = []
        for episode, done, duration in zip(
            self._live.values(), step_result.done, step_result.duration.tolist(), strict=True
        ):
            episode.time += duration
            if done and (step_result.terminated[episode.row] or episode.time < self._time_limit):
                self.endings += 1
            elif done or len(episode.actions) >= self._longest:
                self.cut = max(self.cut, len(episode.actions))
            else:
                continue
            ended.append(episode.row)
        if ended:
            # A broken invariant mostly stays broken, so the end of an episode may draw ahead on the budget.
            due = self.settings.invariant_states * self._progress + self.env.size
            self._check_invariants(ended, due)
            self._reset(np.array(ended))

    def _note(self, symptom: Symptom, row: int, cause: str) -> None:
        if symptom not in self.cases:
            self.cases[symptom] = Case(symptom, self._live[row].trace, cause)
