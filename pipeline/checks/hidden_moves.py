"""Find legal moves that the mask hides, with the environment's own rejection of illegal ones as the validator."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from pipeline.actions.diff import listing
from pipeline.checks.cases import Case
from pipeline.checks.episodes import SampledState, Visit
from pipeline.checks.failures import verdict_of
from pipeline.checks.guarded_play import CallFailed, Game
from pipeline.checks.illegal_actions import game_mask, play_unmasked, revisit, silence, with_pick
from pipeline.checks.reruns import rerun, shorten
from pipeline.checks.verdicts import Verdict, skipped
from pipeline.envs.contract import Environment

CHECK = "hidden_moves"
FEW = 1 / 3
"""An environment that accepts a larger share of masked-out actions is no validator."""
PATIENCE = 100
"""The search ends after this many actions if none was rejected."""
RENEWAL_STEPS = 100
"""What a new instance is charged to the budget."""
CONFIRMATIONS = 3


class HiddenMoveSearch:
    """Tries masked-out actions of sampled states, each after a reset.

    `tried` and `accepted`, int64 [T], count them by type. `interruption` says why the search ended early.
    """

    def __init__(self, environment: Environment, states: list[SampledState], rng: np.random.Generator) -> None:
        self._environment = environment
        self._states = states
        self._rng = rng
        self._names = environment.spec.actions.layout.names
        self.tried = np.zeros(len(self._names), np.int64)
        self.accepted = np.zeros(len(self._names), np.int64)
        self.interruption = ""
        self._rejections = 0
        self._cases: list[Case] = []
        self._snapshots: dict[int, Any] = {}

    def run(self, budget: int, advance: Callable[[float], None], *, snapshots: bool) -> None:
        """Spend about `budget` steps, alike on each type. `snapshots` says that they can stand in for replays."""
        untried = np.array([state.masked for state in self._states], bool).reshape(-1, len(self._names))
        left = untried.sum(0)
        costs = np.array([1 if snapshots else state.visit.step + 2 for state in self._states])
        spent = self._rng.random(len(self._names))  # the fractions break ties
        with silence():
            game = Game(self._environment)
        with game:
            while left.any() and game.steps < budget and (self._rejections or self.tried.sum() < PATIENCE):
                atype = int(np.where(left > 0, spent, np.inf).argmin())
                weights = untried[:, atype] / costs
                index = int(self._rng.choice(len(weights), p=weights / weights.sum()))
                untried[index, atype] = False
                left[atype] -= 1
                spent[atype] += costs[index]
                with silence():
                    self.interruption = self._probe(game, index, atype, snapshots)
                if self.interruption:
                    return
                advance(min(1.0, game.steps / budget))

    def verdict(self, times_masked: np.ndarray, shorten_steps: int) -> Verdict:
        """The verdict on what `run` found. `times_masked`, [T], says how often play found each type masked out."""
        tried = int(self.tried.sum())
        accepted = int(self.accepted.sum())
        counts = f"{self._rejections:,} of {tried:,} masked-out actions"
        if accepted and self._rejections and self._accepted_share(times_masked) <= FEW:
            return self._warning(counts, shorten_steps)
        if self.interruption:
            return skipped(CHECK, f"the search ended early: {self.interruption}")
        if not tried:
            return skipped(CHECK, "no sampled state had a masked-out action")
        if not self._rejections:
            return skipped(
                CHECK,
                f"the environment neither raised on nor flagged any of {tried:,} masked-out actions, so it cannot "
                "say which are legal. An accepts_action() method would",
            )
        if accepted:
            return skipped(CHECK, f"the environment rejected only {counts}, so taking one does not show it to be legal")
        return Verdict(CHECK, "passed", f"The environment raised on or flagged all {tried:,} masked-out actions tried.")

    def _probe(self, game: Game, index: int, atype: int, snapshots: bool) -> str:
        """Try one type in one state. Returns why the search cannot go on, or nothing."""
        try:
            if not self._arrive(game, index, snapshots):
                return "a state could not be reached a second time"
            self._try(game, self._states[index].visit, atype)
        except CallFailed as failure:
            return f"after a masked-out action, {failure}"
        return ""

    def _arrive(self, game: Game, index: int, snapshots: bool) -> bool:
        visit = self._states[index].visit
        if index in self._snapshots and self._restore(game, visit, self._snapshots[index]):
            return True
        if not revisit(game, visit):  # an illegal action may do harm that no reset undoes
            game.renew()
            game.steps += RENEWAL_STEPS
            if not revisit(game, visit):
                return False
        if snapshots:
            self._snapshots[index] = game.snapshot()
        return True

    @staticmethod
    def _restore(game: Game, visit: Visit, snapshot: Any) -> bool:
        try:
            game.start(visit.episode.seed)
            game.restore(snapshot, visit.trace)
            return game.digest() == visit.digest
        except CallFailed as failure:
            if failure.hangs:
                raise
            return False

    def _try(self, game: Game, visit: Visit, atype: int) -> None:
        points = np.flatnonzero(~game_mask(game)[:, atype])
        if not len(points):  # it was masked out only at points that padded the batch
            return
        decision = with_pick(game.spec.actions, visit.played, (int(self._rng.choice(points)), atype))
        try:
            step_result = play_unmasked(game, decision)
        except CallFailed as failure:
            if failure.hangs:
                raise
            self.tried[atype] += 1  # it broke the contract: neither a legal move nor a rejection
            return
        self.tried[atype] += 1
        if step_result is None:
            self._rejections += 1
        else:
            self.accepted[atype] += 1
            self._cases.append(Case("accepted", visit.trace, choices=(decision,)))

    def _accepted_share(self, times_masked: np.ndarray) -> float:
        """The lower of two means over the types: a plain one, and one by how often each is masked out in play."""
        tried = self.tried > 0
        shares = self.accepted[tried] / self.tried[tried]
        return min(float(shares.mean()), float(np.average(shares, weights=np.maximum(times_masked[tried], 1))))

    def _warning(self, counts: str, shorten_steps: int) -> Verdict:
        for case in sorted(self._cases, key=lambda case: len(case.trace.actions))[:CONFIRMATIONS]:
            if (confirmed := self._confirm(case)) is None:
                continue
            with silence(), Game(self._environment) as game:
                shorter = shorten(game, confirmed, 0 if self.interruption else shorten_steps)
            verdict = verdict_of(self._environment, self._confirm(shorter) or confirmed)
            names = listing([self._names[atype] for atype in np.flatnonzero(self.accepted)])
            summary = f"The environment rejected {counts}, but at times accepted {names}."
            return replace(verdict, detail=f"{summary} {verdict.detail}")
        return skipped(CHECK, "the environment accepts masked-out actions only once it has been given others")

    def _confirm(self, case: Case) -> Case | None:
        """In an instance that has seen no illegal action."""
        with silence(), Game(self._environment) as game:
            return rerun(game, case)
