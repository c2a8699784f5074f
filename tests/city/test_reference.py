"""The kernels against the plain reference, on random play under every option."""

import numpy as np
import pytest

from pipeline.actions.constraints import PickRules, first_mask, random_picks
from pipeline.actions.picks import unpack
from tests.city.cities import city
from tests.city.reference import ReferenceCity

STANDING = [{"agent": "IND", "type": "L", "slot": 3}, {"agent": "EDU", "type": "M", "slot": 150}]
PARK = {
    "types": {"XL": {"requires": "L"}},
    "agents": {
        "PARK": {
            "hub": "campus",
            "budget": 12000,
            "buildings": {"L": {"cost": 500, "revenue": 90}, "XL": {"cost": 900, "revenue": 300, "min_level": 4}},
        }
    },
}
CASES = {
    "default": ("city", {}),
    "flat": ("city_flat", {}),
    "flat with bonus": ("city_flat", {"size_bonus": True, "standing": STANDING}),
    "flat npv": ("city_flat", {"reward": "npv", "pick_weight": 0.8}),
    "flat cash flow": ("city_flat", {"reward": "cash_flow", "same_month": True}),
    "rules": ("city_rules", {"standing": STANDING}),
    "rules monthly": ("city_rules", {"reward": "monthly", "max_debt": 3000, "central_critic": False}),
    "rules cash flow": ("city_rules", {"reward": "cash_flow", "same_month": True, "months": 16}),
    "crossing": ("city", {"agents": {"IND": {"crosses_river": True}}, "max_picks": 2}),
    "late hub": ("city", {"hubs": {"campus": {"first_month": 6, "radius": 12, "growth": 0}}}),
    "third agent": ("city_rules", PARK),
}


def assert_same_timestep(timestep, row, expected):
    for name, array in timestep.arrays():
        actual = array[row]
        wanted = expected[name.split(".")[-1]]
        if name == "action_mask.conflicts":
            assert [[slot for slot in closed if slot >= 0] for closed in actual.tolist()] == wanted
        else:
            np.testing.assert_allclose(actual, wanted, rtol=1e-6, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("case", CASES)
def test_random_play_matches_the_reference(case):
    name, changes = CASES[case]
    environment = city(name, **changes)
    rng = np.random.default_rng(0)
    sizes = list(environment.settings.types)
    rules = PickRules.of(environment.spec.actions)
    batch = environment.make(2)
    rows = np.arange(2)
    seeds = np.array([0, 2**31 - 1])
    batch.reset(rows, seeds[::-1])
    batch.step(batch.expert("payback", rows, rules))  # a reset must clear this
    batch.reset(rows, seeds)
    games = [ReferenceCity(environment.settings, int(seed)) for seed in seeds]
    while not games[0].over:
        timestep = batch.observe()
        mask = first_mask(timestep.action_mask, rules.actions)
        picks = random_picks(timestep.action_mask, rules, rng)
        for row, game in enumerate(games):
            assert_same_timestep(timestep, row, game.observe())
            assert mask[row].tolist() == [[game.is_legal(slot, size) for size in sizes] for slot in range(200)]
        step_result = batch.step(picks)
        for row, game in enumerate(games):
            month = game.month
            rewards = game.step([(slot, sizes[kind]) for slot, kind in unpack(picks[row])])
            np.testing.assert_allclose(step_result.rewards[row], rewards, atol=1e-9)
            assert (step_result.duration[row], step_result.terminated[row]) == (game.month - month, game.over)
            assert batch.violations(row) == []
    for row, game in enumerate(games):
        assert len(game.assets) > 5
        np.testing.assert_allclose(batch.results(rows).scores[row], game.scores())
        np.testing.assert_allclose(list(batch.income_history(row).values()), list(game.history.values()))
        for actual, slot in zip(batch.assets(row), sorted(game.assets), strict=True):
            assert actual == pytest.approx(tuple(vars(game.assets[slot]).values()))
