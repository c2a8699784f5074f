"""The rules of play: judging picks, building, and closing a decision."""

import math

import numpy as np

from pipeline.actions.picks import NO_PICK, POINT, TYPE
from pipeline.games.city.economy import survey
from pipeline.games.city.state import (
    CASH_FLOW,
    MONTHLY,
    NONE,
    NPV,
    Economy,
    Maps,
    Rules,
    State,
    kernel,
    routine,
)
from pipeline.games.city.terrain import squared_distance, too_close

OWNERSHIP_BONUS = 0.5
"""What the `monthly` reward adds for each building owned."""

REFUSALS = (
    "",
    "the episode is over",
    "it is past the step's limit on picks, or follows the end of the decision",
    "there is no such slot or type",
    "the slot is taken",
    "the slot is out of range or off the agent's bank",
    "the agent may not build this type on this slot",
    "it is too close to another building",
    "it requires a type that the agent does not own",
    "the agent cannot afford it",
)
LEGAL, OVER, SURPLUS, UNKNOWN, TAKEN, UNREACHABLE, FORBIDDEN, CROWDED, LOCKED, TOO_DEAR = range(len(REFUSALS))


@routine
def judge(rules: Rules, sites: np.ndarray, state: State, row: int, picks: np.ndarray, position: int) -> int:
    """The verdict on `picks[position]`, given that the picks before it are legal and not yet built."""
    clock = state.clock[row]
    slot = picks[position, POINT]
    kind = picks[position, TYPE]
    if not clock.playing:
        return OVER
    if clock.picks + position >= rules.max_picks or (position > 0 and picks[position - 1, POINT] == NO_PICK):
        return SURPLUS
    if not (0 <= slot < len(sites) and 0 <= kind < len(rules.kinds)):
        return UNKNOWN
    lot = state.lots[row, slot]
    needed = rules.kinds[kind].requires
    left = clock.left
    taken = lot.owner != NONE
    crowded = lot.crowded
    locked = needed != NONE and state.owned[row, clock.seat, needed] == 0
    for earlier in range(position):
        other = picks[earlier, POINT]
        other_kind = picks[earlier, TYPE]
        taken |= other == slot
        crowded |= too_close(sites[slot], sites[other], rules.spacing)
        locked &= other_kind != needed
        left -= state.terms[row, clock.seat, other, other_kind].cost
    cost = state.terms[row, clock.seat, slot, kind].cost
    if taken:
        return TAKEN
    if state.access[row, clock.seat, slot] > clock.month:
        return UNREACHABLE
    if cost == 0:
        return FORBIDDEN
    if crowded:
        return CROWDED
    if locked:
        return LOCKED
    return LEGAL if cost <= left else TOO_DEAR


@routine
def _settle_transfer(rules: Rules, sites: np.ndarray, state: State, row: int, new_slot: int) -> None:
    lots = state.lots[row]
    total = 0.0
    builder = lots[new_slot].owner
    for slot in range(len(lots)):
        lot = lots[slot]
        distance = math.sqrt(squared_distance(sites[slot], sites[new_slot]))
        if builder == rules.payer:
            lot.to_payer = min(lot.to_payer, distance)
        elif builder == rules.receiver:
            lot.to_receiver = min(lot.to_receiver, distance)
        if lot.owner == rules.payer:
            cost = state.terms[row, rules.payer, slot, lot.kind].cost
            total += rules.transfer_rate * cost * math.exp(-lot.to_receiver / rules.transfer_distance)
    state.accounts[row, rules.payer].transfer = -total
    state.accounts[row, rules.receiver].transfer = total


@routine
def _erect(rules: Rules, sites: np.ndarray, state: State, row: int, agent: int, slot: int, kind: int) -> None:
    lots = state.lots[row]
    account = state.accounts[row, agent]
    lots[slot].owner = agent
    lots[slot].kind = kind
    account.income += state.terms[row, agent, slot, kind].income
    account.buildings += 1
    state.owned[row, agent, kind] += 1
    if rules.spacing > 0:
        for other in range(len(lots)):
            lots[other].crowded |= too_close(sites[slot], sites[other], rules.spacing)
    if rules.payer != NONE:
        _settle_transfer(rules, sites, state, row, slot)


@routine
def _buy(rules: Rules, sites: np.ndarray, state: State, row: int, slot: int, kind: int) -> None:
    clock = state.clock[row]
    terms = state.terms[row, clock.seat, slot, kind]
    _erect(rules, sites, state, row, clock.seat, slot, kind)
    state.lots[row, slot].built = clock.month
    state.accounts[row, clock.seat].budget -= terms.cost
    clock.left -= terms.cost
    clock.spent += terms.cost
    if rules.reward == NPV:
        net_value = terms.income * (rules.months - clock.month) - terms.cost
        clock.pick_rewards += rules.pick_weight ** float(clock.picks) * net_value
    elif rules.reward == MONTHLY:
        clock.pick_rewards += rules.kinds[kind].bonus
    clock.picks += 1


@routine
def _open_decision(rules: Rules, state: State, row: int) -> None:
    clock = state.clock[row]
    account = state.accounts[row, clock.seat]
    clock.picks = 0
    clock.spent = 0.0
    clock.pick_rewards = 0.0
    clock.left = account.budget + rules.max_debt
    clock.income_before = account.income + account.transfer
    clock.transfer_before = 0.0 if rules.payer == NONE else state.accounts[row, rules.receiver].transfer


@routine
def _credit_decision(rules: Rules, state: State, row: int, rewards: np.ndarray) -> None:
    """Charge the debt penalty, and add to `rewards` [A] what the decision itself earns."""
    clock = state.clock[row]
    account = state.accounts[row, clock.seat]
    penalty = rules.debt_penalty_coef * max(0.0, -(account.budget + clock.income_before))
    account.penalties += penalty
    if rules.reward == MONTHLY:
        raw = clock.income_before - clock.spent + OWNERSHIP_BONUS * account.buildings - penalty
        scaled = (raw + clock.pick_rewards) / rules.reward_scale
        rewards[clock.seat] += min(rules.reward_clip, max(-rules.reward_clip, scaled))
    elif rules.reward == CASH_FLOW:
        rewards[clock.seat] -= (clock.spent + penalty) / rules.reward_scale
    else:
        rewards[clock.seat] += (clock.pick_rewards - penalty) / rules.reward_scale
        if rules.payer != NONE:
            change = state.accounts[row, rules.receiver].transfer - clock.transfer_before
            moved = change * (rules.months - clock.month) / rules.reward_scale
            rewards[rules.receiver] += moved
            rewards[rules.payer] -= moved


@routine
def _close_month(rules: Rules, state: State, row: int, rewards: np.ndarray) -> None:
    clock = state.clock[row]
    for agent in range(len(rewards)):
        account = state.accounts[row, agent]
        income = account.income + account.transfer
        account.budget += income
        state.history[row, agent, clock.month] = income
        if rules.reward == CASH_FLOW:
            rewards[agent] += income / rules.reward_scale
    clock.month += 1
    clock.playing = clock.month < rules.months


@kernel
def begin(rules: Rules, economy: Economy, maps: Maps, state: State, rows: np.ndarray) -> None:
    """Start play in rows whose maps are in place and whose state is cleared."""
    for row in rows:
        survey(rules, economy, maps, state, row)
        for index in range(len(economy.standing)):
            building = economy.standing[index]
            _erect(rules, maps.sites[row], state, row, building.agent, building.slot, building.kind)
        for agent in range(len(economy.agents)):
            state.accounts[row, agent].budget = economy.agents[agent].budget
        state.clock[row].playing = True
        _open_decision(rules, state, row)


@kernel
def first_refusal(
    rules: Rules, sites: np.ndarray, state: State, rows: np.ndarray, picks: np.ndarray
) -> tuple[int, int, int]:
    """The verdict, row and position of the first illegal pick in `picks` [B, K, 2], among `rows`."""
    for row in rows:
        for position in range(picks.shape[1]):
            if picks[row, position, POINT] != NO_PICK:
                verdict = judge(rules, sites[row], state, row, picks[row], position)
                if verdict != LEGAL:
                    return verdict, row, position
    return LEGAL, NONE, NONE


@kernel
def build(rules: Rules, sites: np.ndarray, state: State, rows: np.ndarray, picks: np.ndarray) -> None:
    """Build and pay for picks that `first_refusal` has passed."""
    for row in rows:
        for position in range(picks.shape[1]):
            if picks[row, position, POINT] != NO_PICK:
                _buy(rules, sites[row], state, row, picks[row, position, POINT], picks[row, position, TYPE])


@kernel
def advance(rules: Rules, state: State, rows: np.ndarray, rewards: np.ndarray, duration: np.ndarray) -> None:
    """End the decision of each row, and the month if no other agent acts in it."""
    agents = state.accounts.shape[1]
    for row in rows:
        clock = state.clock[row]
        _credit_decision(rules, state, row, rewards[row])
        clock.seat = (clock.seat + 1) % agents
        if rules.stride > 1 or clock.seat == 0:
            _close_month(rules, state, row, rewards[row])
            duration[row] = 1
        _open_decision(rules, state, row)
