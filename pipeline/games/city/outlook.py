"""The part of the observation that is not about one slot: the calendar, and each agent's prospects.

An agent's outlook is its finances, then a summary of the builds that would pay back at each horizon: those
open at its coming turn, those that open at the turn after, at the one after that, and later.
"""

import math

import numpy as np

from pipeline.games.city.economy import next_turn
from pipeline.games.city.masks import COST_SCALE, NET_VALUE_SCALE, scaled_rate
from pipeline.games.city.state import NEVER, NONE, Rules, State, kernel, routine

BUMPS = 8
CALENDAR_SIZE = 1 + BUMPS

FINANCES = 5
CASH, MONTHLY_INCOME, INCOME_TO_COME, BUILDINGS, PAYING_MONTHS = range(FINANCES)
CASH_SCALE = 10_000.0
CASH_LIMIT = 4.0
"""Cash beyond what a step can spend changes no decision, and late in a game it would dwarf the rest."""
MONTHLY_INCOME_SCALE = 10_000.0
INCOME_TO_COME_SCALE = 100_000.0
BUILDINGS_SCALE = 30.0
MONTHS_SCALE = 15.0

HORIZONS = 4
LEADERS = 4
COLUMNS = 4
BEST_RATE, BEST_RATE_COST, BEST_VALUE, BEST_VALUE_COST = range(COLUMNS)
COUNT_SCALE = 3.0
# A horizon is a table [LEADERS, COLUMNS] of its best slots by rate and by net value, then their log count.
HORIZON_SIZE = LEADERS * COLUMNS + 1
OUTLOOK_SIZE = FINANCES + HORIZONS * HORIZON_SIZE


@routine
def _enter(leaders: np.ndarray, horizon: int, column: int, merit: float, cost: float) -> None:
    """Insert into the ranking in `column`, whose costs are in the next column."""
    rank = LEADERS - 1
    while rank > 0 and merit > leaders[horizon, rank - 1, column]:
        leaders[horizon, rank, column] = leaders[horizon, rank - 1, column]
        leaders[horizon, rank, column + 1] = leaders[horizon, rank - 1, column + 1]
        rank -= 1
    leaders[horizon, rank, column] = merit
    leaders[horizon, rank, column + 1] = cost


@routine
def _rank(rules: Rules, state: State, row: int, agent: int, turn: int, leaders: np.ndarray, counts: np.ndarray) -> None:
    """A slot enters each ranking with its best type, valued at the first turn when it can be built."""
    lots = state.lots[row]
    access = state.access[row, agent]
    terms = state.terms[row, agent]
    for slot in range(len(lots)):
        if access[slot] == NEVER or lots[slot].owner != NONE or lots[slot].crowded:
            continue
        month = max(turn, access[slot])
        rate = rate_cost = value = value_cost = 0.0
        for kind in range(terms.shape[1]):
            quote = terms[slot, kind]
            net_value = quote.income * (rules.months - month) - quote.cost
            if net_value > value:
                value = net_value
                value_cost = quote.cost
            if quote.rate > rate:
                rate = quote.rate
                rate_cost = quote.cost
        if value > 0:
            horizon = min(HORIZONS - 1, (month - turn) // rules.stride)
            counts[horizon] += 1
            if rate > leaders[horizon, LEADERS - 1, BEST_RATE]:
                _enter(leaders, horizon, BEST_RATE, rate, rate_cost)
            if value > leaders[horizon, LEADERS - 1, BEST_VALUE]:
                _enter(leaders, horizon, BEST_VALUE, value, value_cost)


@routine
def _write_horizons(leaders: np.ndarray, counts: np.ndarray, out: np.ndarray) -> None:
    """Write the rankings to `out`, and leave them blank for the next agent."""
    for horizon in range(HORIZONS):
        start = FINANCES + horizon * HORIZON_SIZE
        for rank in range(min(LEADERS, counts[horizon])):
            first = start + rank * COLUMNS
            out[first + BEST_RATE] = scaled_rate(leaders[horizon, rank, BEST_RATE])
            out[first + BEST_RATE_COST] = leaders[horizon, rank, BEST_RATE_COST] / COST_SCALE
            out[first + BEST_VALUE] = leaders[horizon, rank, BEST_VALUE] / NET_VALUE_SCALE
            out[first + BEST_VALUE_COST] = leaders[horizon, rank, BEST_VALUE_COST] / COST_SCALE
            leaders[horizon, rank, BEST_RATE] = leaders[horizon, rank, BEST_VALUE] = 0.0
        out[start + HORIZON_SIZE - 1] = math.log1p(counts[horizon]) / COUNT_SCALE
        counts[horizon] = 0


@kernel
def write_outlooks(rules: Rules, state: State, rows: np.ndarray, everyone: bool, out: np.ndarray) -> None:
    """Fill `rows` of `out` [B, A, OUTLOOK_SIZE], which comes in blank: for all agents or the acting one."""
    leaders = np.zeros((HORIZONS, LEADERS, COLUMNS))
    counts = np.zeros(HORIZONS, np.int64)
    for row in rows:
        clock = state.clock[row]
        for agent in range(out.shape[1]):
            if not everyone and agent != clock.seat:
                continue
            account = state.accounts[row, agent]
            outlook = out[row, agent]
            turn = next_turn(rules, agent, clock.month + (agent < clock.seat))
            income = account.income + account.transfer
            outlook[CASH] = min(CASH_LIMIT, account.budget / CASH_SCALE)
            outlook[MONTHLY_INCOME] = income / MONTHLY_INCOME_SCALE
            outlook[INCOME_TO_COME] = income * (rules.months - clock.month) / INCOME_TO_COME_SCALE
            outlook[BUILDINGS] = account.buildings / BUILDINGS_SCALE
            outlook[PAYING_MONTHS] = max(0, rules.months - turn) / MONTHS_SCALE
            if turn < rules.months:
                _rank(rules, state, row, agent, turn, leaders, counts)
                _write_horizons(leaders, counts, outlook)


def calendar(months: int) -> np.ndarray:
    """float32 [months + 1, CALENDAR_SIZE]: for each month the share that is left, and bumps along that share."""
    left = np.linspace(1, 0, months + 1)[:, None]
    bumps = np.exp(-(((left - np.linspace(0, 1, BUMPS)) * (BUMPS - 1)) ** 2))
    return np.hstack([left, bumps], dtype=np.float32)
