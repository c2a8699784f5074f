"""Try every legal action of sampled states, reached by snapshot or else by replay from the seed."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pipeline.checks.cases import Case, Decision, Pick, Symptom, Trace
from pipeline.checks.digests import TimeStepDigest
from pipeline.checks.duplicate_actions import DuplicateFinder, Pair, Trial, attempt, state_key
from pipeline.checks.episodes import SampledState
from pipeline.checks.guarded_play import CallFailed, Game, PartialDecision, pairs
from pipeline.checks.reruns import rerun
from pipeline.envs.contract import Environment

FOLLOW_UP_SHARE = 1 / 3
"""Of the budget, for states that test a suspected pair of duplicates."""
LARGEST_FORK_SHARE = 1 / 8
"""Of the budget, the most that one state may take."""


@dataclass(frozen=True)
class Fork:
    """A state met in play, and the decision that was made there. `snapshot` is None where there are none."""

    trace: Trace
    digest: TimeStepDigest
    played: Decision
    snapshot: Any


class Brancher:
    """Tries the legal actions that play did not take, to find those that fail and those that are duplicates.

    It spends its budget evenly over the play, and keeps a share for states that test a suspected pair.

    `lost` says that a state could not be reached again, which ends the branching.
    """

    game: Game
    """Its own instance, while `open` lasts."""

    def __init__(self, environment: Environment, budget: int, rng: np.random.Generator, heuristic: bool) -> None:
        self.environment = environment
        self.budget = budget
        self.rng = rng
        self.heuristic = heuristic
        self.duplicates = DuplicateFinder()
        self.cases: dict[Symptom, Case] = {}
        self.states = 0
        self.actions = 0
        self.lost = False
        self._tried = np.zeros(environment.spec.actions.layout.size)
        self._followed: Counter[Pair] = Counter()
        self._follow_up_steps = 0

    @contextmanager
    def open(self) -> Iterator[None]:
        """A context in which the brancher has an instance of its own."""
        with Game(self.environment) as self.game:
            yield

    def branch_sample(self, states: list[SampledState]) -> None:
        """Spend the whole budget after the play, for an environment that allows no instance beside the player's."""
        masks = np.array([state.offered for state in states])[:, None]
        while choice := self.next_row(masks, progress=1.0):
            index, pair = choice
            visit = states[index].visit
            self.branch(Fork(visit.trace, visit.digest, visit.played, snapshot=None), pair)

    def next_row(self, masks: np.ndarray, progress: float) -> tuple[int, Pair | None] | None:
        """The row to branch from now, if any, and the pair to test there. `masks` is bool [B, P, T]."""
        due = self.budget * progress
        offered = np.logical_or.reduce(masks, axis=1)
        if self.lost or self.game.steps >= self.budget or {"raises", "violation"} & self.cases.keys():
            return None
        if self.duplicates.suspects and self._follow_up_steps < due * FOLLOW_UP_SHARE:
            suspects = sorted(self.duplicates.suspects, key=self._followed.__getitem__)
            rows, present = np.nonzero(offered[:, suspects].all(2))
            if len(rows):
                return int(self.rng.choice(rows[present == present.min()])), suspects[present.min()]
        if self.game.steps - self._follow_up_steps < due * (1 - FOLLOW_UP_SHARE):
            rarest = np.where(offered, self._tried, np.inf).min(1)
            return int(self.rng.choice(np.flatnonzero(rarest == rarest.min()))), None
        return None

    def branch(self, fork: Fork, pair: Pair | None) -> None:
        """Go to a state and try each legal action there or, given a `pair` of types, those two."""
        before = self.game.steps
        try:
            if self._arrive(fork) and self.game.digest() == fork.digest:
                self._try_each(fork, self._alternatives(fork, pair))
                self.states += 1
            else:
                self.lost = True
        except CallFailed as failure:
            self.game.renew()
            self._confirm(Case(failure.symptom, self.game.trace))
        if pair is not None:
            self._followed[pair] += 1
            self._follow_up_steps += self.game.steps - before

    def _arrive(self, fork: Fork) -> bool:
        if fork.snapshot is None:
            return self.game.follow(fork.trace)
        if not self.game.steps:
            self.game.start(fork.trace.seed)  # a user's environment may refuse to step before any reset
        self.game.restore(fork.snapshot, fork.trace)
        return True

    def _alternatives(self, fork: Fork, pair: Pair | None) -> dict[Pick, Decision]:
        """Keep the first few picks that were played, and vary the next one."""
        actions = self.game.spec.actions
        if pair is None:
            kept = int(self.rng.integers(min(len(fork.played) + 1, actions.max_picks)))
        else:
            kept = int(np.searchsorted(actions.layout.starts, pair[0], "right")) - 1 if actions.per_segment else 0
        mask = PartialDecision(self.game, fork.played[:kept]).mask()
        if pair is None:
            picks = pairs(mask)
        else:
            points = self.rng.permutation(np.flatnonzero(mask[:, pair].all(1)))[:1].tolist()
            picks = [(point, atype) for point in points for atype in pair]
        cost = 1 if fork.snapshot is not None else len(fork.trace.actions) + 2
        most = max(2, int(self.budget * LARGEST_FORK_SHARE / cost))
        start = int(self.rng.integers(max(1, len(picks) - most + 1)))
        decisions = {
            pick: self._complete((*fork.played[:kept], pick), fork.played) for pick in picks[start : start + most]
        }
        return {pick: decision for pick, decision in decisions.items() if decision is not None}

    def _complete(self, picks: Decision, played: Decision) -> Decision | None:
        """Add the picks that are still required, as they were played where that is legal."""
        if len(picks) >= self.game.rules.min_picks:
            return picks
        actions = self.game.spec.actions
        if actions.per_segment and not actions.refined and self.game.timestep.action_mask.independent:
            return (*picks, *played[len(picks) :])  # still legal, and a mask for each would cost their number squared
        draft = PartialDecision(self.game, picks)
        for pick in played[len(picks) : self.game.rules.min_picks]:
            mask = draft.mask()
            if not mask.any():
                return None
            draft.add(pick if mask[pick] else pairs(mask)[0])
        return draft.picks

    def _try_each(self, fork: Fork, alternatives: dict[Pick, Decision]) -> None:
        by_point: dict[int, dict[int, Trial]] = defaultdict(dict)
        for number, ((point, atype), decision) in enumerate(alternatives.items()):
            if self.game.steps >= self.budget or (number and not self._arrive(fork)):
                break
            self.actions += 1
            self._tried[atype] += 1
            if trial := attempt(self.game, decision):
                by_point[point][atype] = trial
            elif not self.heuristic and "rejected" not in self.cases:
                self._confirm(Case("rejected", self.game.trace))
        for trials in by_point.values():
            if len(trials) > 1 and self.game.steps < self.budget:
                self.duplicates.compare(fork.trace, trials, partial(self._state_after, fork))

    def _state_after(self, fork: Fork, decision: Decision) -> Hashable:
        if not self._arrive(fork):
            return object()
        self.game.play(decision)
        return state_key(self.game)

    def _confirm(self, case: Case) -> None:
        """A fault that play from the seed does not show is the fault of a snapshot, or of chance."""
        if confirmed := rerun(self.game, case):
            self.cases.setdefault(case.symptom, confirmed)
        else:
            self.lost = True
