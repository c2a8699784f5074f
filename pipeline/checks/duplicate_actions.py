"""Find pairs of actions that lead to the same state wherever both are legal."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pipeline.checks.cases import Case, Decision, Trace
from pipeline.checks.digests import digest_snapshot, digest_step_result
from pipeline.checks.guarded_play import Game
from pipeline.envs.contract import Unsupported

Pair = tuple[int, int]
"""Two action types, the lower first."""

EPISODES_OF_EVIDENCE = 4
HORIZON = 12
"""Steps of further play that stand for a state where there is no snapshot."""
SMALL_GROUP = 4
"""More actions than this that do the same may be the wrong answers of a quiz."""
MAX_SUSPECTS = 256


class Trial(NamedTuple):
    """A decision that was tried, and a digest of what the player saw next."""

    decision: Decision
    result: Hashable
    done: bool


def attempt(game: Game, decision: Decision) -> Trial | None:
    """Play a decision, and digest what follows. None if the environment rejects it."""
    step_result = game.play(decision)
    if step_result.rejected[0]:
        return None
    return Trial(decision, (digest_step_result(step_result, 0), game.done or game.digest()), game.done)


def state_key(game: Game) -> Hashable:
    """A value that is equal for equal states: a hash of the snapshot or, without one, of some fixed further play."""
    try:
        content = digest_snapshot(game.snapshot())
    except Unsupported:
        content = None
    if content is not None:
        return content
    rng = np.random.default_rng(0)
    future: list[Trial | None] = []
    while len(future) < HORIZON and (decision := game.choose(rng)) is not None:
        future.append(attempt(game, decision))
    return tuple(future)


class DuplicateFinder:
    """Collects the evidence that two action types always lead to the same state.

    One state in which they differ clears the pair for good.
    """

    def __init__(self) -> None:
        self.comparisons = 0
        self.suspects: dict[Pair, list[Case]] = {}
        self._cleared: set[Pair] = set()
        self._results: dict[int, dict[int, Hashable]] = defaultdict(dict)

    def compare(self, trace: Trace, trials: dict[int, Trial], state: Callable[[Decision], Hashable]) -> None:
        """Take in the actions tried in one state.

        `trials`, by type, differ in that one type alone. `state` plays one again and returns its `state_key`.
        """
        self.comparisons += 1
        for atype, trial in trials.items():
            self._results[atype][self.comparisons] = trial.result
        for first, second in list(self.suspects):
            if first in trials and second in trials and trials[first].result != trials[second].result:
                self._clear((first, second))
        state = cache(state)
        for pair in self._alike(trials):
            if pair in self._cleared or (pair not in self.suspects and len(self.suspects) == MAX_SUSPECTS):
                continue
            one, other = (trials[atype].decision for atype in pair)
            if (pair not in self.suspects and self._ever_differed(pair)) or state(one) != state(other):
                self._clear(pair)
            else:
                self.suspects.setdefault(pair, []).append(Case("twins", trace, choices=(one, other)))

    def confirmed(self) -> dict[Pair, list[Case]]:
        """The pairs that agreed in enough separate episodes, since states of one episode resemble each other."""
        return {
            pair: cases
            for pair, cases in sorted(self.suspects.items())
            if len({case.trace.seed for case in cases}) >= EPISODES_OF_EVIDENCE
        }

    def _alike(self, trials: dict[int, Trial]) -> Iterator[Pair]:
        """An ending that looks the same is no evidence. Nor is being one of many wrong answers."""
        groups = defaultdict(list)
        for atype, trial in sorted(trials.items()):
            if not trial.done:
                groups[trial.result].append(atype)
        for group in groups.values():
            if len(group) <= SMALL_GROUP:
                yield from combinations(group, 2)
            elif not len(trials) / 2 < len(group) < len(trials):
                yield from ((group[0], atype) for atype in group[1:])

    def _ever_differed(self, pair: Pair) -> bool:
        one, other = (self._results[atype] for atype in pair)
        return any(other.get(comparison, result) != result for comparison, result in one.items())

    def _clear(self, pair: Pair) -> None:
        self._cleared.add(pair)
        self.suspects.pop(pair, None)
