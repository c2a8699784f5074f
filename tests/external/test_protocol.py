"""Several picks a step through a `PickSpace`, and the examples."""

from itertools import product

import numpy as np
import pytest

from examples.knapsack import Knapsack, greedy
from examples.memory import LEFT, Corridor
from pipeline.actions.constraints import PickRules, first_illegal
from pipeline.actions.picks import pack
from pipeline.envs.external import PickSpace, wrap
from pipeline.envs.protocols import refiner
from pipeline.errors import ContractViolation, InputError
from tests.external.toys import Shelf, Still, start

ROW = np.array([0])


def offering(*offers, space=None):
    """An environment that gives one offer after reset and the last one ever after."""

    def build():
        env = Still(actions=space or PickSpace(["a", "b"], points=3, max_picks=2))
        env.action_masks = lambda: offers[min(len(env.log), len(offers) - 1)]
        return env

    return wrap(build)


def test_an_offer_becomes_arrays():
    conflicts = [[0, 1, 1], [0, 0, 0], [1, 0, 0]]
    environment = offering({"legal": [1, 1, 0], "cost": [[1, 2], [3, 4], [5, 6]], "budget": 4, "conflicts": conflicts})
    action_mask, actions = start(environment.make(1)).observe().action_mask, environment.spec.actions
    assert action_mask.legal.tolist() == [[[True, True], [True, True], [False, False]]]
    assert (action_mask.cost[0, 1].tolist(), action_mask.budget.tolist()) == ([3, 4], [4])
    assert action_mask.conflicts.tolist() == [[[1, 2], [-1, -1], [0, -1]]]
    assert (actions.layout.names, actions.min_picks, actions.max_picks) == (("a", "b"), 0, 2)
    assert actions.occupies_point
    assert environment.spec.observations.points == 3


def test_points_vary_in_number_and_a_callback_narrows_them():
    environment = wrap(Shelf)
    batch, rows = start(environment.make(2, strict=True), [0, 2]), np.arange(2)
    timestep, rules = batch.observe(), PickRules.of(environment.spec.actions)
    assert timestep.observation.points[..., 0].tolist() == [[0, 1, 0, 0], [0, 1, 2, 3]]
    assert timestep.action_mask.legal.any(2).tolist() == [[True, True, False, False], [True] * 4]
    good, bad = pack([[(0, 0), (1, 1)], [(1, 0), (3, 1)]]), pack([[(0, 1)], [(2, 0), (1, 0)]])
    assert first_illegal(timestep.action_mask, rules, good, refiner(batch, rows)).tolist() == [-1, -1]
    assert first_illegal(timestep.action_mask, rules, bad, refiner(batch, rows)).tolist() == [0, 1]
    assert batch.step(good).rewards.tolist() == [[1], [4]]
    assert batch.step(pack([[], []])).truncated.all()
    assert batch.observe().observation.points[1, :, 0].tolist() == [0, 1, 2, 3]
    assert not batch.observe().action_mask.legal.any()


def test_a_codec_takes_the_user_s_offer():
    codec, env = wrap(Shelf).codec, Shelf()
    observation, _ = env.reset(seed=1)
    assert codec.timestep(observation, env.action_masks()).action_mask.legal.shape == (1, 3, 2)
    assert codec.refiner(env.action_masks())(pack([[(1, 0)]]))[0, :, 0].tolist() == [False, False, True]
    assert codec.action(codec.picks([(0, 0), (2, 1)])) == [(0, 0), (2, 1)]
    assert codec.action(codec.picks([])) == []


def test_an_offer_may_hold_no_point():
    environment = offering({"legal": [], "features": []}, space=PickSpace(["a"], features=["x"]))
    assert start(environment.make(1, strict=True)).observe().action_mask.legal.tolist() == [[[False]]]


@pytest.mark.parametrize(
    ("offers", "message"),
    [
        ([[1, 1, 1]], "a dict with the key 'legal'"),
        ([{"legal": [1, 1, 1], "costs": 1}], "unknown key 'costs'"),
        ([{"legal": [1, 1, 1], "cost": [1, 1, 1]}], "both 'cost' and 'budget'"),
        ([{"legal": [1, 1]}], r"'legal' has the wrong shape: expected \(3, 2\)"),
        ([{"legal": [1, 1, 1], "cost": [1, np.nan, 1], "budget": 1}], "'cost' holds NaN"),
        ([{"legal": [1, 1, 1], "requires": [-1, 2]}], "'requires' is outside"),
        ([{"legal": [1, 1, 1]}, {"legal": [1, 1, 1], "priority": [1, 2, 3]}], "every mask must have the keys legal"),
    ],
)
def test_a_malformed_offer_is_a_violation(offers, message):
    with pytest.raises(ContractViolation, match=message):
        start(offering(*offers).make(1)).step(pack([[]]))


def test_a_pick_space_has_features_or_a_count():
    with pytest.raises(InputError, match="either features or points"):
        PickSpace(["a"])
    with pytest.raises(InputError, match="list of names"):
        PickSpace("take", points=2)


def test_picks_placed_one_by_one_equal_one_step():
    environment = wrap(Knapsack, expert=greedy)
    batch = start(environment.make(2, strict=True), [3, 3])
    picks = batch.expert("user", ROW, PickRules(environment.spec.actions, 0, 3))[0].tolist()
    assert len(picks) == 3
    for point, atype in picks:
        batch.place(1, point, atype)
    rewards = batch.step(pack([picks, []])).rewards
    assert rewards[0] == rewards[1] > 0
    assert all(np.array_equal(*array) for _, array in batch.observe().arrays())


@pytest.mark.parametrize("seed", range(4))
def test_the_knapsack_s_optimum_matches_enumeration(seed):
    env = Knapsack(items=10, conflict_rate=0.2)
    env.reset(seed=seed)
    sets = np.array(list(product([0, 1], repeat=10)))
    feasible = (sets @ env.weights <= env.capacity) & ((sets @ env.conflicts * sets).sum(1) == 0)
    assert env.optimum() == pytest.approx((sets @ env.values)[feasible].max())


def test_the_corridor_s_end_looks_the_same_after_either_cue():
    env, views, rewards = Corridor(), set(), {}
    for seed in range(8):
        observation, _ = env.reset(seed=seed)
        cue = int(observation[:2].argmax())
        for _ in range(env.length):
            observation, *_ = env.step(env.action_masks().argmax())
        views.add((observation.tobytes(), env.action_masks().tobytes()))
        rewards[cue] = env.step(LEFT)[1]
    assert len(views) == 1
    assert rewards == {0: 1.0, 1: 0.0}
