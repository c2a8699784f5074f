"""Legal play over many episodes, steered toward what has not been tried, with every state examined."""

import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from pipeline.actions.constraints import PickRules, first_mask, random_picks
from pipeline.actions.observations import Turn
from pipeline.actions.picks import NO_PICK, TYPE, unpack
from pipeline.checks.branching import Brancher, Fork
from pipeline.checks.cases import Case, Decision, Symptom, Trace
from pipeline.checks.digests import OutcomeDigest, TurnDigest, digest_outcome, digest_turn
from pipeline.checks.inspections import Causes, Inspector
from pipeline.checks.play import Broken, Guarded, guard
from pipeline.checks.settings import ValidationSettings
from pipeline.envs.contract import SEED_LIMIT, BatchEnv, Outcome, Unsupported
from pipeline.errors import EmptyMaskError

MEMORY = 2**22
STRIDE = 40_503
TRIED_WEIGHT = 0.02


@dataclass
class Episode:
    """`digests` has the turn before and the outcome after each of the first steps."""

    seed: int
    row: int
    actions: list[Decision] = field(default_factory=list)
    digests: list[tuple[TurnDigest, OutcomeDigest]] = field(default_factory=list)

    @property
    def trace(self) -> Trace:
        return Trace(self.seed, tuple(self.actions))


class Stopped(Exception):
    """Play cannot go on. The fault lies in one of `candidates`, but a batch does not say which row failed."""

    def __init__(self, candidates: list[Case]) -> None:
        self.candidates = candidates


class Explorer:
    """`cases` holds the first of each symptom, `missing` each check's reason for not applying, and
    `examined` the number of states that each optional check saw."""

    def __init__(
        self, env: BatchEnv, settings: ValidationSettings, rng: np.random.Generator, brancher: Brancher | None
    ) -> None:
        self.env, self.settings, self.rng, self.brancher = env, settings, rng, brancher
        self.cases: dict[Symptom, Case] = {}
        self.missing: dict[str, str] = {}
        self.examined: Counter[str] = Counter()
        self.inspector = Inspector()
        self.recorded: list[Episode] = []
        self.steps = self.episodes = self.rejections = 0
        self.legal, self.played = np.zeros((2, env.spec.actions.layout.size), np.int64)
        self._batch, self._rows = Guarded(env), np.arange(env.size)
        self._live: dict[int, Episode] = {}
        self._spent: Counter[str] = Counter()
        self._tried = np.zeros(MEMORY, bool)

    def run(self, advance: Callable[[float], None]) -> None:
        try:
            self._reset(self._rows)
            while self.steps < self.settings.steps:
                self._step()
                advance(self._progress)
        except Broken as broken:
            traces = sorted((episode.trace for episode in self._live.values()), key=lambda t: len(t.actions))
            raise Stopped([broken.case(trace) for trace in traces]) from broken

    @property
    def _progress(self) -> float:
        return min(1.0, (self.steps + self.env.size) / self.settings.steps)

    def _reset(self, rows: np.ndarray) -> None:
        seeds = self.rng.integers(SEED_LIMIT, size=len(rows))
        for row, seed in zip(rows.tolist(), seeds.tolist(), strict=True):
            self._live[row] = Episode(seed, row)
            if self.steps < self.settings.repeat_steps:
                self.recorded.append(self._live[row])
        self.episodes += len(rows)
        self._batch.reset(rows, seeds)

    def _step(self) -> None:
        turn = self._batch.observe()
        masks = first_mask(turn.offer, self.env.spec.actions, partial(self._batch.refine, self._rows))
        picks = self._choose(turn)
        decisions: list[Decision] = [tuple(unpack(row)) for row in picks]
        self._inspect(masks)
        self._branch(turn, masks, decisions)
        recording = self.steps < self.settings.repeat_steps
        before = [digest_turn(turn, row) for row in self._live] if recording else []
        for row, episode in self._live.items():
            episode.actions.append(decisions[row])
        outcome = self._batch.step(picks)
        for row, digest in enumerate(before):
            self._live[row].digests.append((digest, digest_outcome(outcome, row)))
        self.steps += self.env.size
        self._settle(outcome)

    def _choose(self, turn: Turn) -> np.ndarray:
        """Favour actions that were seldom played, and above all those not yet played in this very state."""
        offered = turn.offer.legal.any(1)
        states = np.array([zlib.crc32(features.tobytes()) for features in turn.observation.features])
        slots = (states[:, None] + STRIDE * np.arange(len(self.played))) % MEMORY
        weights = np.where(self._tried[slots], TRIED_WEIGHT, 1.0) / np.sqrt(1 + self.played)
        so_far: list[np.ndarray] = []

        def refine(picks: np.ndarray) -> Any:
            so_far[:] = picks
            return self._batch.refine(self._rows, picks)

        try:
            rules = PickRules.of(self.env.spec.actions)
            picks = random_picks(turn.offer, rules, self.rng, refine, weights[:, None])
        except EmptyMaskError as error:
            cases = [
                Case("empty", episode.trace, str(error), choices=(tuple(unpack(so_far[row])),))
                for row, episode in self._live.items()
            ]
            raise Stopped(cases) from error
        rows, positions = np.nonzero(picks[..., TYPE] != NO_PICK)
        types = picks[rows, positions, TYPE]
        self._tried[slots[rows, types]] = True
        self.legal += offered.sum(0)
        np.add.at(self.played, types, 1)
        return picks

    def _inspect(self, masks: np.ndarray) -> None:
        """Each budget is spread evenly over the play, and goes first to the states with the rarest actions."""
        rows = np.argsort(np.where(masks.any(1), self.legal, np.inf).min(1), kind="stable").tolist()
        settings, inspector, size = self.settings, self.inspector, len(masks)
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

    def _branch(self, turn: Turn, masks: np.ndarray, decisions: list[Decision]) -> None:
        if self.brancher is None or not (choice := self.brancher.next_row(masks, self._progress)):
            return
        row, pair = choice
        fork = Fork(self._live[row].trace, digest_turn(turn, row), decisions[row], self._snapshot(row))
        self.brancher.branch(fork, pair)

    def _snapshot(self, row: int) -> Any:
        """None if there is none to be had. The snapshot check reports why."""
        try:
            with guard("restored", "taking a snapshot"):
                return self.env.snapshot(row)
        except (Unsupported, Broken):
            return None

    def _settle(self, outcome: Outcome) -> None:
        for row in np.flatnonzero(outcome.rejected).tolist():
            self.rejections += 1
            self._note("rejected", row, "The environment reports a legal action invalid")
        if outcome.truncated.any():
            self._batch.observe()  # a value is estimated from the state in which an episode was cut short
        lengths = np.array([len(episode.actions) for episode in self._live.values()])
        ended = np.flatnonzero(outcome.done | (lengths >= self.settings.episode_steps))
        if len(ended):
            # A broken invariant mostly stays broken, so the end of an episode may draw ahead on the budget.
            due = self.settings.invariant_states * self._progress + self.env.size
            self._check_invariants(ended.tolist(), due)
            self._reset(ended)

    def _note(self, symptom: Symptom, row: int, cause: str) -> None:
        if symptom not in self.cases:
            self.cases[symptom] = Case(symptom, self._live[row].trace, cause)
