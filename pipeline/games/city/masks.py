"""The action mask of a step, and the features of its candidate slots."""

import math
from typing import NamedTuple

import numpy as np

from pipeline.games.city.state import NONE, Rules, State, kernel, routine
from pipeline.games.city.terrain import too_close

TYPE_FEATURES = ("affordable", "cost", "income", "net_value", "rate", "rate_gap")
AFFORDABLE, COST, INCOME, NET_VALUE, RATE, RATE_GAP = range(len(TYPE_FEATURES))
PER_TYPE = len(TYPE_FEATURES)

# Fixed scales, so that a feature means the same on every map.
COST_SCALE = 3000.0
INCOME_SCALE = 300.0
NET_VALUE_SCALE = 4000.0
TYPICAL_RATE = 0.125
RATE_SCALE = 0.025
RATE_GAP_SCALE = 0.01
WIDEST_RATE_GAP = 4.0


class MaskArrays(NamedTuple):
    """The arrays of an `ActionMask`, and the points' features. `conflicts` has no columns without spacing."""

    legal: np.ndarray
    cost: np.ndarray
    budget: np.ndarray
    conflicts: np.ndarray
    requires: np.ndarray
    priority: np.ndarray
    points: np.ndarray


@routine
def scaled_rate(rate: float) -> float:
    """Income per cost as a feature, which is 0 for a typical building."""
    return (rate - TYPICAL_RATE) / RATE_SCALE


@routine
def _list_candidates(state: State, row: int, candidates: np.ndarray) -> tuple[int, float]:
    """Write the slots that have a legal type. Returns their number and their best payback rate."""
    clock = state.clock[row]
    count = 0
    best_rate = -math.inf
    lots = state.lots[row]
    access = state.access[row, clock.seat]
    terms = state.terms[row, clock.seat]
    for slot in range(len(lots)):
        if access[slot] <= clock.month and lots[slot].owner == NONE and not lots[slot].crowded:
            candidates[count] = slot
            offered = False
            for kind in range(terms.shape[1]):
                if terms[slot, kind].cost > 0:
                    best_rate = max(best_rate, terms[slot, kind].rate)
                    offered = True
            count += offered
    return count, best_rate


@routine
def _describe(rules: Rules, state: State, row: int, candidates: np.ndarray, best_rate: float, out: MaskArrays) -> None:
    clock = state.clock[row]
    terms = state.terms[row, clock.seat]
    points = out.points[row]
    for slot in candidates:
        priority = 0.0
        for kind in range(terms.shape[1]):
            quote = terms[slot, kind]
            first = kind * PER_TYPE
            if quote.cost == 0:
                continue
            affordable = quote.cost <= clock.left
            net_value = quote.income * (rules.months - clock.month) - quote.cost
            out.legal[row, slot, kind] = True
            out.cost[row, slot, kind] = quote.cost
            points[slot, first + AFFORDABLE] = affordable
            points[slot, first + COST] = quote.cost / COST_SCALE
            points[slot, first + INCOME] = quote.income / INCOME_SCALE
            points[slot, first + NET_VALUE] = net_value / NET_VALUE_SCALE
            points[slot, first + RATE] = scaled_rate(quote.rate)
            points[slot, first + RATE_GAP] = min(WIDEST_RATE_GAP, (best_rate - quote.rate) / RATE_GAP_SCALE)
            priority = max(priority, quote.rate * affordable)
        out.priority[row, slot] = priority
        if clock.seat in (rules.payer, rules.receiver):
            lot = state.lots[row, slot]
            distance = lot.to_receiver if clock.seat == rules.payer else lot.to_payer
            points[slot, -1] = math.exp(-distance / rules.transfer_distance)


@routine
def _list_conflicts(sites: np.ndarray, candidates: np.ndarray, spacing: float, conflicts: np.ndarray) -> None:
    for slot in candidates:
        count = 0
        for other in candidates:
            if other != slot and too_close(sites[slot], sites[other], spacing):
                conflicts[slot, count] = other
                count += 1


@kernel
def write_masks(rules: Rules, sites: np.ndarray, state: State, rows: np.ndarray, out: MaskArrays) -> None:
    """Write the acting agent's action mask and point features into `rows` of `out`, which comes in blank."""
    candidates = np.empty(sites.shape[1], np.int64)
    for row in rows:
        clock = state.clock[row]
        out.budget[row] = clock.left
        for kind in range(len(rules.kinds)):
            needed = rules.kinds[kind].requires
            if needed != NONE and state.owned[row, clock.seat, needed] == 0:
                out.requires[row, kind] = needed
        if clock.picks < rules.max_picks:
            count, best_rate = _list_candidates(state, row, candidates)
            _describe(rules, state, row, candidates[:count], best_rate, out)
            if rules.spacing > 0:
                _list_conflicts(sites[row], candidates[:count], rules.spacing, out.conflicts[row])
