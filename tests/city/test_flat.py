"""The flat economy's known answers."""

import numpy as np
import pytest

from pipeline.actions.picks import pack
from tests.city.cities import ROW, city

S, M, L = range(3)
EDU_SLOT = 100


def flat(**changes):
    return city("city_flat", **changes).start(0)


def play(batch, *picks):
    return batch.step(pack([picks])).rewards[0].tolist()


def test_every_size_is_offered_on_all_hundred_slots_of_each_agent():
    batch = flat()
    for slots, budget in ((range(100), 20000), (range(100, 200), 15000)):
        action_mask = batch.observe().action_mask
        assert np.flatnonzero(action_mask.legal[0].any(1)).tolist() == list(slots)
        assert (action_mask.cost[0, slots] == [1010, 1500, 2400]).all()
        assert action_mask.budget[0] == budget
        play(batch)
    assert [batch.step(pack([[]])).terminated[0] for _ in range(18)] == [False] * 17 + [True]


def test_costs_incomes_and_payback():
    batch = flat()
    play(batch, (0, S), (1, M), (2, L))
    assets = batch.assets(0)
    assert assets == [(0, "IND", "S", 1010, 162, 0), (1, "IND", "M", 1500, 210, 0), (2, "IND", "L", 2400, 276, 0)]
    assert [round(asset.cost / asset.income, 1) for asset in assets] == [6.2, 7.1, 8.7]


@pytest.mark.parametrize(("size", "net"), [(S, 1420), (M, 1650), (L, 1740)])
def test_net_value_over_fifteen_months(size, net):
    batch = flat(months=15, reward="npv", reward_scale=1)
    assert play(batch, (0, size)) == [net, 0]
    for _ in range(14):
        play(batch)
    assert batch.results(ROW).scores.tolist() == [[net, 0]]


def test_budgets_month_by_month():
    batch = flat(standing=[{"agent": "IND", "type": "S", "slot": 99}])
    budgets = []
    for picks in ([(0, S)], [(EDU_SLOT, S)], [(1, S)], [], []):
        play(batch, *picks)
        budgets.append(batch.state.accounts["budget"][0].tolist())
    assert budgets == [[14314, 10000], [14638, 9152], [14114, 9314], [14600, 9476], [15086, 9638]]
    assert batch.income_history(0) == {"IND": [324, 324, 486, 486, 486], "EDU": [0, 162, 162, 162, 162]}


def test_the_monthly_reward_of_successive_small_buildings():
    batch = flat()
    raw = []
    for slot in range(8):
        raw.append(play(batch, (slot, S))[0] * 500)
        assert play(batch) == [0, 0]
    assert [raw[nth - 1] for nth in (1, 2, 5, 7, 8)] == pytest.approx([-1009.5, -847, -359.5, -34.5, 128])


def test_the_size_bonus_and_the_clip():
    assert play(flat(size_bonus=True), (0, M))[0] == (-1500 + 0.5 + 300) / 500
    assert play(flat(size_bonus=True), (0, L))[0] == (-2400 + 0.5 + 800) / 500
    assert play(flat(), (0, L), (1, L))[0] == -5


def test_debt_is_penalised_in_the_reward_and_the_score_but_not_in_the_budget():
    batch = flat(months=2, reward_scale=1, reward_clip=1e6)
    play(batch)
    assert play(batch, *((EDU_SLOT + offset, L) for offset in range(5))) == [0, -12000 + 2.5 - 200]
    assert batch.state.accounts["budget"][0, 1] == -2000 + 5 * 276
    assert batch.results(ROW).scores.tolist() == [[0, -12000 + 5 * 276 - 200]]


def test_cash_flow_credits_idle_months():
    batch = flat(reward="cash_flow", reward_scale=1)
    assert [play(batch, (0, S)), play(batch)] == [[162 - 1010, 0], [162, 0]]
