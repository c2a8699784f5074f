"""The two scripted greedy rules. Each takes the best legal build, again and again, while one pays back."""

import math

import numpy as np

from pipeline.actions.picks import NO_PICK, POINT, TYPE
from pipeline.envs.city.rules import LEGAL, judge
from pipeline.envs.city.state import NONE, Rules, State, kernel, routine

EXPERTS = ("net_value", "payback")


@routine
def _was_picked(picks: np.ndarray, position: int, kind: int) -> bool:
    found = False
    for earlier in range(position):
        found |= picks[earlier, TYPE] == kind
    return found


@routine
def _choose(
    rules: Rules,
    sites: np.ndarray,
    state: State,
    row: int,
    picks: np.ndarray,
    position: int,
    by_payback: bool,
    forced: bool,
    repeat_type: bool,
) -> None:
    """Write the best build to `picks[position]`. A forced pick with none that pays back loses least."""
    clock = state.clock[row]
    best, best_slot, best_kind = -math.inf if forced else 0.0, NO_PICK, NO_PICK
    for slot in range(len(sites)):
        if state.access[row, clock.seat, slot] > clock.month or state.lots[row, slot].owner != NONE:
            continue
        for kind in range(len(rules.kinds)):
            terms = state.terms[row, clock.seat, slot, kind]
            net_value = terms.income * (rules.months - clock.month) - terms.cost
            merit = terms.rate if by_payback and net_value > 0 else net_value
            if merit > best and (repeat_type or not _was_picked(picks, position, kind)):
                picks[position, POINT], picks[position, TYPE] = slot, kind
                if judge(rules, sites, state, row, picks, position) == LEGAL:
                    best, best_slot, best_kind = merit, slot, kind
    picks[position, POINT], picks[position, TYPE] = best_slot, best_kind


@kernel
def greedy(
    rules: Rules,
    sites: np.ndarray,
    state: State,
    rows: np.ndarray,
    by_payback: bool,
    min_picks: int,
    repeat_type: bool,
    picks: np.ndarray,
) -> None:
    """Fill `picks` [n, K, 2], which comes in as `NO_PICK`."""
    for index in range(len(rows)):
        row = rows[index]
        for position in range(picks.shape[1]):
            forced = position < min_picks
            _choose(rules, sites[row], state, row, picks[index], position, by_payback, forced, repeat_type)
            if picks[index, position, POINT] == NO_PICK:
                break
