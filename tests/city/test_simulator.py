import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from pipeline.actions.constraints import Picking, PickRules, first_illegal, first_mask, random_picks
from pipeline.actions.picks import count_picks, pack, unpack
from pipeline.envs import chance
from pipeline.envs.loading import describe_environment, load_environment
from pipeline.errors import IllegalActionError, InputError
from pipeline.evaluation.arena import Arena
from pipeline.evaluation.seeds import validation_seeds
from pipeline.evaluation.settings import EvaluationSettings
from pipeline.games.city import CitySettings
from pipeline.parsing import plain
from tests.city.cities import CONF, ROW, city, expert_plan, replay, section


def advanced(environment, size, steps):
    batch = environment.make(size)
    rows = np.arange(size)
    rng = np.random.default_rng(0)
    batch.reset(rows, rows)
    for _ in range(steps):
        batch.step(random_picks(batch.observe().action_mask, PickRules.of(batch.spec.actions), rng))
    return batch


def assert_equal(first, second):
    np.testing.assert_equal(dict(first.arrays()), dict(second.arrays()))


def test_the_yaml_lists_every_default_in_order():
    written = {key: value for key, value in section("city").items() if key != "class"}
    assert written == plain(CitySettings())
    assert (list(written["agents"]), list(written["types"])) == (["IND", "EDU"], ["S", "M", "L"])


@pytest.mark.parametrize("name", ["city", "city_flat", "city_rules"])
def test_settings_survive_a_manifest(name):
    assert load_environment(describe_environment(city(name))).settings == city(name).settings


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"agents": {"IND": {"hub": "port"}}}, "'port' is not one of industry, campus"),
        ({"agents": {"IND": {"buildings": {"XL": {}}}}}, "'XL' is not one of S, M, L"),
        ({"types": {"=SUM()": {}}}, "only letters"),
        ({"types": {"S": {"requires": "L"}, "L": {"requires": "S"}}}, "S -> L -> S"),
        ({"river": [[0, 0], [1, 1]]}, "set env.slots"),
        ({"standing": [{"agent": "IND", "type": "S", "slot": 200}]}, "no slot 200"),
        ({"standing": [{"agent": "IND", "type": "S", "slot": 1}] * 2}, "two buildings"),
        ({"reward": "monthly", "pick_weight": 0.5}, "needs reward=npv"),
        ({"generator": {"level_shares": []}}, "add up to 1"),
        ({"generator": {"slots_per_hub": 2000}, "spacing": 50}, "the limit is 500"),
    ],
)
def test_impossible_settings_are_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        city(**changes)


def test_the_simulator_needs_only_numpy_and_numba():
    heavy = "{'torch', 'gymnasium', 'pettingzoo', 'pydantic', 'scipy.optimize', 'scipy.spatial'}"
    code = f"import sys, pipeline.games.city; sys.exit(sorted({heavy} & set(sys.modules)) or None)"
    subprocess.run([sys.executable, "-c", code], cwd=CONF.parents[1], check=True)


def test_the_random_stream_is_splitmix64():
    stream = np.empty(1, np.uint64)
    items = np.arange(20)
    chance.seed_stream(stream, 0)
    assert [chance.next_bits(stream) for _ in range(2)] == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]
    chance.shuffle(stream, items)
    assert sorted(items) == list(range(20)) != items.tolist()


def test_generated_maps_have_the_stated_shape():
    sites, hubs, _ = advanced(city(), 64, 0).maps
    apart = np.hypot(*(np.diff(hubs[axis])[:, 0] for axis in "xy"))
    assert 40 <= apart.min() < apart.max() <= 50
    assert (hubs["bank"][:, 0] != hubs["bank"][:, 1]).all()
    own_hub = np.repeat(hubs, 100, axis=1)
    assert (sites["bank"] == own_hub["bank"]).all()
    assert all(abs(sites[axis] - own_hub[axis]).max() <= 32 for axis in "xy")
    assert np.bincount(sites["level"].ravel())[3:] / sites.size == pytest.approx([0.74, 0.1, 0.16], abs=0.015)


def test_fingerprints_do_not_depend_on_the_number_of_slots():
    assert city(generator={"slots_per_hub": 7}).spec == city().spec


def test_the_validator_and_placing_agree_with_the_mask_after_every_pick():
    environment = city("city_rules", hubs={"industry": {"radius": 20}}, agents={"IND": {"budget": 9000}})
    batch = environment.start(0)
    twin = environment.make(1)
    rules = PickRules.of(batch.spec.actions)
    picks = []
    twin.restore(0, batch.snapshot(0))
    picking = Picking(batch.observe().action_mask.copy(), rules)
    while (mask := picking.mask()[0]).any() and len(picks) < rules.max_picks:
        assert mask.tolist() == [[batch.accepts(0, slot, kind) for kind in range(3)] for slot in range(200)]
        np.testing.assert_array_equal(first_mask(batch.observe().action_mask, rules.actions)[0], mask)
        picks.append(np.argwhere(mask)[-1])
        batch.place(0, *picks[-1])
        picking.apply(*picks[-1][:, None])
    assert len(picks) > 1
    assert_equal(batch.step(pack([[]])), twin.step(pack([picks])))
    assert_equal(batch.observe(), twin.observe())


def test_a_step_refuses_just_what_the_offer_forbids_and_then_changes_nothing():
    batch = advanced(city("city_rules", max_picks=3), 1, 9)
    rng = np.random.default_rng(1)
    verdicts = set()
    timestep = batch.observe().copy()
    start = batch.snapshot(0)
    rules = PickRules.of(batch.spec.actions)
    pairs = np.vstack([np.argwhere(timestep.action_mask.legal[0]), [[-1, -1], [200, 0], [0, 0], [-2, 1], [150, 3]]])
    for _ in range(400):
        picks = rng.choice(pairs, (1, rng.integers(1, 5)))
        position = first_illegal(timestep.action_mask, rules, picks)[0]
        verdicts.add(position)
        if position < 0:
            batch.step(picks)
            batch.restore(0, start)
        else:
            with pytest.raises(IllegalActionError, match=f"pick {position + 1} "):
                batch.step(picks)
        assert_equal(batch.observe(), timestep)
    assert verdicts >= {-1, 0, 1, 2}


def test_an_illegal_pick_in_one_row_leaves_the_others_unplayed():
    batch = advanced(city("city_flat"), 2, 0)
    with pytest.raises(IllegalActionError, match=r"row 1.*taken"):
        batch.step(pack([[(0, 0)], [(0, 0), (0, 1)]]))
    assert batch.assets(0) == []


def test_a_finished_row_sits_out():
    batch = advanced(city(months=4), 2, 4)
    scores = batch.results(ROW).scores
    batch.reset(np.array([1]), np.array([5]))
    assert not any(array[0].any() for _, array in batch.observe().arrays())
    step_result = batch.step(pack([[(0, 0)], []]))
    assert not any(array[0].any() for _, array in step_result.arrays())
    assert step_result.duration[1] == 1
    np.testing.assert_array_equal(batch.results(ROW).scores, scores)


def test_a_snapshot_is_plain_arrays_and_moves_between_rows():
    batch = advanced(city("city_rules"), 2, 7)
    snapshot = batch.snapshot(0)
    assert all(array.dtype.kind in "bif" for array in snapshot.values())
    batch.restore(1, snapshot)
    for _ in range(5):
        batch.step(batch.expert("payback", np.arange(2), PickRules.of(batch.spec.actions)))
    assert_equal(batch.observe().copy().take([0]), batch.observe().take([1]))
    assert snapshot["clock.month"] == 7


@pytest.mark.parametrize("name", ["net_value", "payback"])
@pytest.mark.parametrize("limits", [{}, {"max_picks": 2, "min_picks": 1}, {"repeat_type": False}])
def test_an_expert_takes_the_best_legal_build_while_one_pays_back(name, limits):
    batch = city("city_rules").start(3)
    rules = replace(PickRules.of(batch.spec.actions), **limits)
    for month in range(30):
        action_mask = batch.observe().action_mask
        picks = batch.expert(name, ROW, rules)
        assert first_illegal(action_mask, rules, picks) == -1
        terms = batch.state.terms[0, month % 2]
        picking = Picking(action_mask, rules)
        net_value = terms["income"] * (30 - month) - terms["cost"]
        merit = net_value if name == "net_value" else terms["rate"]
        for slot, kind in unpack(picks[0]):
            if (paying := picking.mask()[0] & (net_value > 0)).any():
                assert merit[slot, kind] == merit[paying].max()
            else:
                assert picking.count < rules.min_picks
                assert net_value[slot, kind] == net_value[picking.mask()[0]].max()
            picking.apply(np.array([slot]), np.array([kind]))
        assert count_picks(picks) == rules.max_picks or not (picking.mask()[0] & (net_value > 0)).any()
        batch.step(picks)


def staggered(environment, size):
    """A batch whose row `i` is at month `i`."""
    batch = environment.make(size)
    single = environment.start(3)
    for row in range(size):
        batch.restore(row, single.snapshot(0))
        single.step(single.expert("payback", ROW, PickRules.of(single.spec.actions)))
    return batch


def test_two_phase_plays_payback_through_month_14_and_then_net_value():
    batch = staggered(city(), 30)
    rows = np.arange(30)
    rules = PickRules.of(batch.spec.actions)
    by_payback, by_value = (batch.expert(name, rows, rules) for name in ("payback", "net_value"))
    assert (by_payback != by_value).any((1, 2))[14:16].all()
    expected = np.concatenate([by_payback[:15], by_value[15:]])
    np.testing.assert_array_equal(batch.expert("two_phase", rows[::-1], rules), expected[::-1])


def test_best_of_two_plays_the_plan_that_the_simulator_pays_more_for():
    rows = np.arange(30)
    paid = {}
    for name in ("payback", "net_value", "best_of_two"):
        batch = staggered(city(), 30)
        paid[name] = batch.step(batch.expert(name, rows, PickRules.of(batch.spec.actions))).rewards.sum(1)
    assert (paid["payback"] > paid["net_value"]).any()
    assert (paid["payback"] < paid["net_value"]).any()
    np.testing.assert_allclose(paid["best_of_two"], np.maximum(paid["payback"], paid["net_value"]))


def test_mixing_the_two_rankings_beats_either():
    environment = city()
    arena = Arena(environment.make(32), validation_seeds(32), EvaluationSettings(), None)
    matches = {name: arena.play(arena.expert(name)) for name in environment.experts}
    means = {name: match.scores.mean() for name, match in matches.items()}
    assert means["best_of_two"] > means["two_phase"] > max(means["net_value"], means["payback"])
    assert not any(match.illegal_actions for match in matches.values())


@pytest.mark.parametrize("reward", ["npv", "cash_flow"])
def test_unclipped_rewards_add_up_to_each_agents_score(reward):
    environment = city("city_rules", reward=reward, max_debt=4000)
    batch = environment.start(0)
    total = sum(batch.step(decision[None]).rewards for decision in expert_plan(environment, 0))
    results = batch.results(ROW)
    assert results.metrics["debt_penalty"].min() > 0
    np.testing.assert_allclose(total * 500, results.scores)


def test_the_metrics_give_buildings_per_agent_and_size_shares():
    environment = city("city_flat", months=2)
    batch = replay(environment, 0, pack([[(0, 0), (1, 0), (2, 2)], [(100, 1)]]))
    summary = environment.aggregate_metrics(batch.results(ROW).metrics)
    assert [summary[key] for key in ("buildings", "buildings_IND", "buildings_EDU")] == [2, 3, 1]
    assert [summary[f"share_{size}"] for size in "SML"] == [0.5, 0.25, 0.25]


@pytest.mark.parametrize(
    ("array", "field", "fault"),
    [
        ("accounts", "budget", "money is not conserved"),
        ("accounts", "income", "income is not that of its buildings"),
        ("accounts", "buildings", "miscounted"),
        ("accounts", "transfer", "do not cancel"),
        ("lots", "built", "out of turn"),
    ],
)
def test_the_audit_finds_a_planted_fault(array, field, fault):
    batch = advanced(city("city_rules"), 1, 10)
    assert batch.violations(0) == []
    getattr(batch.state, array)[field] += 1
    assert fault in " ".join(batch.violations(0))


def test_a_frame_is_small_well_formed_and_shows_the_books():
    batch = city().start(0)
    for decision in expert_plan(city(), 0)[:12]:
        batch.step(decision[None])
    frame = batch.draw(0)
    words = list(ElementTree.fromstring(frame).itertext())
    assert {"Month 12 of 30", f"Budget {batch.state.accounts['budget'][0, 1]:,.0f}"} <= set(words)
    assert frame.count('r="11"') - 1 == sum(asset.month == 11 for asset in batch.assets(0)) > 0
    assert len(frame) < 10_000
