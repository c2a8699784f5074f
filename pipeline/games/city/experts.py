"""The scripted experts. Each takes the best legal build, again and again, while one pays back.

net_value    ranks builds by their remaining income less their cost
payback      ranks them by income per cost
two_phase    plays `payback` through month 14, and `net_value` after it
best_of_two  plans the turn by both rankings, and plays the plan with the greater net value
"""

import math

import numpy as np

from pipeline.actions.constraints import PickRules
from pipeline.actions.picks import NO_PICK, POINT, TYPE
from pipeline.games.city.rules import LEGAL, judge
from pipeline.games.city.state import NONE, Rules, State, kernel, routine

EXPERTS = ("net_value", "payback", "two_phase", "best_of_two")
LAST_PAYBACK_MONTH = 14
"""Cash stops being scarce about here, so the month counts from the start, however long the game is.

Chosen on validation seeds. In a game of 60 months, switching at the same number of months left loses 3%.
"""


def expert_picks(
    name: str, rules: Rules, sites: np.ndarray, state: State, rows: np.ndarray, limits: PickRules
) -> np.ndarray:
    """The decisions of one of `EXPERTS` in `rows`: int64 [n, K, 2]."""

    def plan(by_payback: np.ndarray) -> np.ndarray:
        picks = np.full((len(rows), limits.max_picks, 2), NO_PICK, np.int64)
        _greedy(rules, sites, state, rows, by_payback, limits.min_picks, limits.repeat_type, picks)
        return picks

    if name == "two_phase":
        return plan(state.clock["month"][rows] <= LAST_PAYBACK_MONTH)
    if name == "best_of_two":
        by_value = plan(np.zeros(len(rows), bool))
        by_payback = plan(np.ones(len(rows), bool))
        payback_wins = _net_values(rules, state, rows, by_payback) > _net_values(rules, state, rows, by_value)
        return np.where(payback_wins[:, None, None], by_payback, by_value)
    return plan(np.full(len(rows), name == "payback"))


def _net_values(rules: Rules, state: State, rows: np.ndarray, picks: np.ndarray) -> np.ndarray:
    """float64 [n]: what the builds of each decision will pay by the end of the game, less their cost."""
    clock = state.clock[rows, None]
    terms = state.terms[rows[:, None], clock["seat"], picks[..., POINT], picks[..., TYPE]]
    net_values = terms["income"] * (rules.months - clock["month"]) - terms["cost"]
    return net_values.sum(1, where=picks[..., POINT] != NO_PICK)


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
    best = -math.inf if forced else 0.0
    best_slot = NO_PICK
    best_kind = NO_PICK
    for slot in range(len(sites)):
        if state.access[row, clock.seat, slot] > clock.month or state.lots[row, slot].owner != NONE:
            continue
        for kind in range(len(rules.kinds)):
            terms = state.terms[row, clock.seat, slot, kind]
            net_value = terms.income * (rules.months - clock.month) - terms.cost
            merit = terms.rate if by_payback and net_value > 0 else net_value
            if merit > best and (repeat_type or not _was_picked(picks, position, kind)):
                picks[position, POINT] = slot
                picks[position, TYPE] = kind
                if judge(rules, sites, state, row, picks, position) == LEGAL:
                    best = merit
                    best_slot = slot
                    best_kind = kind
    picks[position, POINT] = best_slot
    picks[position, TYPE] = best_kind


@kernel
def _greedy(
    rules: Rules,
    sites: np.ndarray,
    state: State,
    rows: np.ndarray,
    by_payback: np.ndarray,
    min_picks: int,
    repeat_type: bool,
    picks: np.ndarray,
) -> None:
    """Fill `picks` [n, K, 2], which comes in as `NO_PICK`. `by_payback`, bool [n], gives each row's ranking."""
    for index in range(len(rows)):
        row = rows[index]
        for position in range(picks.shape[1]):
            forced = position < min_picks
            _choose(rules, sites[row], state, row, picks[index], position, by_payback[index], forced, repeat_type)
            if picks[index, position, POINT] == NO_PICK:
                break
