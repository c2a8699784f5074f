"""Find an observation that comes with two masks, where the difference looks like a slip.

A mask may rightly know more than the observation, as in a card game, or be drawn at random. So an observation is
suspected only if the masks follow a rule, and reported only if the environment does not stand by the difference.
"""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from pipeline.actions.observations import TimeStep
from pipeline.checks.cases import Case, Pick, describe_picks
from pipeline.checks.digests import digest_step_result
from pipeline.checks.episodes import Episode, Visit
from pipeline.checks.guarded_play import CallFailed, Game, pairs
from pipeline.checks.illegal_actions import game_mask, play_unmasked, revisit, silence, with_pick
from pipeline.envs.contract import Environment

MAX_OBSERVATIONS = 50_000
MAX_PICKS = 2**20
MAX_MASKS = 4
"""Kept for one observation."""
WITNESSES = 3
"""Visits kept for one observation and mask. Chance may spoil the comparison of any one pair."""
MAX_DISPUTED = 4
FEW = 1 / 4
"""The largest share of recurring observations that count as exceptions."""
RECURRENCES = 20
"""What it takes to believe that something decides the mask."""


class MaskRule:
    """Tests the hypothesis that some key, such as the observation, always decides the mask."""

    def __init__(self) -> None:
        self._masks: dict[Hashable, int] = {}
        self._recurrences = 0
        self._refuted = False

    @property
    def holds(self) -> bool:
        """Whether keys have recurred often enough, and always with the same mask."""
        return not self._refuted and self._recurrences >= RECURRENCES

    def add(self, key: Hashable, mask: int) -> None:
        """Take in one state's key and the hash of its mask."""
        if key in self._masks:
            self._recurrences += 1
            self._refuted |= self._masks[key] != mask
        elif not self._refuted and len(self._masks) < MAX_OBSERVATIONS:
            self._masks[key] = mask


class MaskLog:
    """The masks that each observation came with in play. Its visits keep their episodes, so it stops at a size."""

    def __init__(self, picks_a_step: int) -> None:
        self._states_left = MAX_PICKS // picks_a_step
        self._visits: dict[int, dict[int, list[Visit]]] = {}
        self._recurring: set[int] = set()
        self._previous: dict[int, int] = {}
        self._apart_from_reset = MaskRule()
        self._a_step_late = MaskRule()

    def watch(self, timestep: TimeStep, masks: np.ndarray, live: Mapping[int, Episode]) -> None:
        """Enter the state of each row. `masks` is bool [B, P, T]."""
        if self._states_left <= 0:
            return
        self._states_left -= len(live)
        for row, episode in live.items():
            observation = _observation(timestep, row)
            mask = hash(masks[row].tobytes().rstrip(b"\0"))  # padded points do not count
            if episode.actions:
                self._apart_from_reset.add(observation, mask)
                self._a_step_late.add(self._previous[row], mask)
            self._previous[row] = observation
            if observation in self._visits:
                self._recurring.add(observation)
            elif len(self._visits) == MAX_OBSERVATIONS:
                continue
            by_mask = self._visits.setdefault(observation, {})
            if mask in by_mask or len(by_mask) < MAX_MASKS:
                visits = by_mask.setdefault(mask, [])
                if len(visits) < WITNESSES:
                    visits.append(Visit.now(episode, timestep))

    def suspects(self) -> list[tuple[Visit, Visit]]:
        """Pairs of visits with one observation and two masks, the soonest reached first.

        There are none unless the observation decides the mask but for a few exceptions, or but for the reset, or the
        previous observation decides it.
        """
        conflicts = [list(by_mask.values()) for by_mask in self._visits.values() if len(by_mask) > 1]
        exceptional = len(conflicts) <= FEW * len(self._recurring)
        if not (exceptional or self._apart_from_reset.holds or self._a_step_late.holds):
            return []
        found = [pair for first, *others in conflicts for other in others for pair in zip(first, other, strict=False)]
        return sorted(found, key=lambda pair: pair[0].step + pair[1].step)


def find_two_masks(environment: Environment, mask_log: MaskLog, budget: int) -> Case | None:
    """The first suspect of the log whose two masks look like a slip, within about `budget` steps."""
    if not (suspects := mask_log.suspects()):
        return None
    with silence(), Game(environment) as game:
        for one, other in suspects:
            if game.steps >= budget:
                return None
            try:
                if _is_slip(game, one, other):
                    break
            except CallFailed as failure:
                if failure.hangs:
                    return None
        else:
            return None
    return show_two_masks(environment, Case("two_masks", one.trace, earlier=(other.trace,)))


def show_two_masks(environment: Environment, case: Case) -> Case | None:
    """The case with its cause, if `case.trace` and `case.earlier[0]` end in one observation and two masks."""
    observations = []
    legal = []
    with Game(environment) as game:
        for trace in (case.trace, case.earlier[0]):
            game.start(trace.seed)
            for decision in trace.actions:
                if not game.allows(decision):
                    return None
                game.play(decision)
            if game.done:
                return None
            observations.append(_observation(game.timestep, 0))
            legal.append(set(pairs(game_mask(game))))
    if observations[0] != observations[1] or legal[0] == legal[1]:
        return None
    spec = environment.spec
    only = (("the first", legal[0] - legal[1]), ("the second", legal[1] - legal[0]))
    disputed = " and ".join(
        f"only {which} allows {describe_picks(spec, sorted(picks))}" for which, picks in only if picks
    )
    return replace(case, cause=f"One observation came with two masks, in the two places that follow: {disputed}")


def _is_slip(game: Game, one: Visit, other: Visit) -> bool:
    """Whether each disputed action does the same where it is masked out as where it is legal, or nothing at all."""
    disputed = list(_disputed(game, one, other))[:MAX_DISPUTED]
    for pick, offering, hiding in disputed:
        decision = with_pick(game.spec.actions, offering.played, pick)
        results = []
        for visit in (offering, hiding):
            if not revisit(game, visit):
                return False
            before = _observation(game.timestep, 0)
            if (step_result := play_unmasked(game, decision)) is None:
                return False
            after = _observation(game.timestep, 0)
            results.append((after, digest_step_result(step_result, 0).reward, bool(step_result.terminated[0])))
        ignored = after == before and not game.done
        if results[0] != results[1] and not ignored:
            return False
    return bool(disputed)


def _disputed(game: Game, one: Visit, other: Visit) -> Iterator[tuple[Pick, Visit, Visit]]:
    """Each pick that only one visit offers, with that visit and the other."""
    legal = []
    for visit in (one, other):
        if not revisit(game, visit):
            return
        legal.append(set(pairs(game_mask(game))))
    for pick in sorted(legal[0] ^ legal[1]):
        yield (pick, one, other) if pick in legal[0] else (pick, other, one)


def _observation(timestep: TimeStep, row: int) -> int:
    """A hash of what the agent to act is shown, good within this process."""
    seen = timestep.observation
    points = b"" if seen.points is None else seen.points[row].tobytes().rstrip(b"\0")
    return hash((seen.features[row].tobytes(), points, int(timestep.seat[row])))
