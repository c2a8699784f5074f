from itertools import combinations, product

import pytest

from pipeline.actions.picks import pack
from pipeline.envs.contract import Unsupported
from pipeline.errors import EnvironmentFault, IllegalActionError
from pipeline.games.city.milp import Program
from tests.city.cities import city, expert_plan, merged, replay, score

SMALL = {"months": 26, "generator": {"slots_per_hub": 12, "reach": 20}}
STANDING = [{"agent": "IND", "type": "L", "slot": 3}, {"agent": "EDU", "type": "M", "slot": 15}]
CASES = {
    "spatial": ("city", {"months": 20}),
    "flat": ("city_flat", {}),
    "debt": ("city", SMALL | {"max_debt": 5000, "standing": STANDING}),
    "spacing and dependency": ("city_rules", SMALL | {"spacing": 9, "rent_transfer": {"enabled": False}}),
    "crossing": ("city", SMALL | {"agents": {"EDU": {"crosses_river": True}}, "same_month": True, "months": 15}),
    "nothing pays": ("city", {"months": 3, "standing": STANDING}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_plan_scores_its_objective_just_under_a_bound_that_no_expert_passes(case):
    name, changes = CASES[case]
    environment = city(name, **changes)
    bound = environment.bound(1)
    assert score(replay(environment, 1, bound.plan)) == pytest.approx(bound.objective, abs=1e-3)
    assert bound.objective <= bound.value <= 1.02 * bound.objective
    for expert in environment.experts:
        assert score(replay(environment, 1, expert_plan(environment, 1, expert))) <= bound.value + 1e-6


def test_a_bound_below_the_solvers_own_plan_is_a_fault(monkeypatch):
    solve = Program.solve

    def understated(program, whole, ranges):
        solution = solve(program, whole, ranges)
        return solution and solution._replace(limit=0.99 * solution.limit)

    monkeypatch.setattr(Program, "solve", understated)
    with pytest.raises(EnvironmentFault, match="above its own bound"):
        city("city_flat").bound(1)


def best_by_enumeration(batch):
    if not batch.state.clock["playing"][0]:
        return score(batch)
    start = batch.snapshot(0)
    best = float("-inf")
    slots = batch.observe().action_mask.legal[0].any(1).nonzero()[0]
    single = [[(slot, kind)] for slot, kind in product(slots, range(3))]
    double = [one + other for one, other in combinations(single, 2)]
    for picks in [[], *single, *double, *(pair[::-1] for pair in double)]:
        try:
            batch.step(pack([picks]))
        except IllegalActionError:
            continue
        best = max(best, best_by_enumeration(batch))
        batch.restore(0, start)
    return best


@pytest.mark.parametrize(
    "changes",
    [{}, {"max_debt": 1500}, {"spacing": 30}, {"types": {"L": {"requires": "S"}, "M": {"requires": "L"}}}],
)
def test_the_solver_finds_the_optimum_of_a_game_small_enough_to_enumerate(changes):
    buildings = {"S": {"revenue": 400}, "M": {"revenue": 1300}, "L": {"revenue": 2100}}
    tiny = {
        "months": 4,
        "max_picks": 2,
        "generator": {"slots_per_hub": 2},
        "hubs": {"industry": {"radius": 99}, "campus": {"radius": 99}},
        "agents": {name: {"budget": 3900, "buildings": buildings} for name in ("IND", "EDU")},
        "solver": {"gap": 0},
    }
    environment = city(**merged(tiny, changes))
    bound = environment.bound(0)
    best = best_by_enumeration(environment.start(0))
    assert best > 0
    assert bound.objective == pytest.approx(best)
    assert bound.value >= best - 1e-6


def test_a_large_program_plans_on_a_shortlist_under_a_looser_bound():
    settings = merged(SMALL, {"spacing": 6, "max_debt": 1000})
    tight = city(**settings).bound(2)
    environment = city(**settings, solver={"tight_variables": 10})
    with pytest.warns(UserWarning, match="shortlist"):
        loose = environment.bound(2)
    assert 0.95 * tight.objective <= loose.objective <= tight.value < loose.value
    assert score(replay(environment, 2, loose.plan)) == pytest.approx(loose.objective)


def test_the_bound_repeats():
    first, second = (city(**SMALL).bound(4) for _ in range(2))
    assert (first.value, first.plan.tolist()) == (second.value, second.plan.tolist())


def test_what_the_solver_cannot_do_is_refused_with_the_reason():
    with pytest.raises(Unsupported, match="rent transfer"):
        city("city_rules").bound(0)
    with pytest.raises(Unsupported, match="max_variables is 100"):
        city(solver={"max_variables": 100}).bound(0)
