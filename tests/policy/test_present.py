"""A point that is present is read by the network. Only one that is legal can be picked."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from pipeline.actions.constraints import ActionMask
from pipeline.actions.layout import ActionSpec
from pipeline.actions.observations import Observation, TimeStep
from pipeline.actions.picks import NO_PICK, POINT
from pipeline.checks.conformance import verify_timestep
from pipeline.envs.contract import EnvSpec
from pipeline.errors import ContractViolation, EnvironmentFault
from pipeline.policy.actor import Actor
from tests.policy.scenes import SEEN, layout, make_decoder, random_state, rescore

SPEC = EnvSpec("shelves", ActionSpec(layout(2), 0, 5), SEEN)


def five_points(present=(True, True, False, True, False)):
    """Point 0 is illegal, 1 legal, 2 absent, 3 beyond the budget, and 4 legal though `present` leaves it out."""
    observation, _ = random_state(1, 5)
    action_mask = ActionMask(
        legal=torch.tensor([False, True, False, True, True])[None, :, None].expand(1, 5, 2),
        cost=torch.tensor([1.0, 1, 1, 9, 1]).double()[None, :, None].expand(1, 5, 2),
        budget=torch.tensor([5.0]).double(),
        priority=torch.tensor([[8.0, 1, torch.nan, 9, 2]]),
    )
    return replace(observation, present=present and torch.tensor([present])), action_mask


def on_host(observation, action_mask):
    return TimeStep(observation, action_mask, torch.zeros(1, dtype=torch.int64)).map(lambda each: each.numpy().copy())


def test_by_default_the_legal_points_are_the_present_ones():
    inputs, _ = make_decoder().preprocess(*five_points(None))
    assert inputs.ids.tolist() == [[1, 4]]
    assert inputs.present.tolist() == inputs.legal_points.tolist() == [[True, True]]


@pytest.mark.parametrize(("limit", "ids"), [(None, [0, 1, 3, 4]), (3, [1, 3, 4]), (2, [1, 4]), (1, [4])])
def test_pruning_drops_illegal_points_first_whatever_their_priority(limit, ids):
    observation, action_mask = five_points()
    inputs, _ = make_decoder(candidate_topP=limit).preprocess(observation, action_mask)
    assert inputs.ids.tolist() == [ids]
    assert inputs.present.all()
    assert inputs.legal_points.tolist() == [[point in (1, 4) for point in ids]]
    assert torch.equal(inputs.observation.points, observation.points[:, ids])


@pytest.mark.parametrize(("point", "read"), [(0, True), (2, False), (3, True)])
def test_the_actor_and_the_critic_read_present_points_and_no_others(point, read):
    decoder = make_decoder()
    timestep = on_host(*five_points())
    actor = Actor(decoder, 1, 1, "shelves")
    rows = np.array([0])
    probs, value = actor.probabilities(timestep, rows), actor.value(timestep, rows)
    timestep.observation.points[0, point] += 3
    assert (actor.probabilities(timestep, rows) != probs).any() == read
    assert (actor.value(timestep, rows) != value).item() == read


@pytest.mark.parametrize("mode", ["two_stage", "flat"])
def test_an_illegal_point_is_never_picked_and_rescoring_stays_exact(mode):
    decoder = make_decoder(mode=mode, stop_bias=-3.0)
    observation, action_mask = random_state(300, 9, density=0.3)
    observation = replace(observation, present=torch.ones(300, 9, dtype=torch.bool))
    decision = decoder.decide(observation, action_mask, torch.Generator().manual_seed(0))
    rows, positions = (decision.picks[..., POINT] != NO_PICK).nonzero().T
    assert len(rows) > 300
    assert action_mask.legal[rows, *decision.picks[rows, positions].T].all()
    followed = decoder.follow(observation, action_mask, decision.picks)
    for actions in (decision.actions, followed.actions):
        torch.testing.assert_close(rescore(decoder, actions).log_prob, decision.log_prob)
    stop, pairs = decoder.first_pick_probs(observation, action_mask)
    assert not pairs[~action_mask.legal].any()
    torch.testing.assert_close(stop + pairs.sum((1, 2)), torch.ones(300))


def test_nan_is_a_fault_in_a_present_point_and_not_in_an_absent_one():
    timestep = on_host(*five_points())
    actor = Actor(make_decoder(), 1, 1, "shelves")
    timestep.observation.points[0, 2] = np.nan
    verify_timestep(SPEC, timestep, 1)
    assert actor.decide(timestep, np.array([0]), None)[1].log_prob.isfinite().all()
    timestep.observation.points[0, 0] = np.nan
    with pytest.raises(ContractViolation, match="point feature a is NaN"):
        verify_timestep(SPEC, timestep, 1)
    with pytest.raises(EnvironmentFault, match="'points'"):
        actor.decide(timestep, np.array([0]), None)


@pytest.mark.parametrize(
    ("present", "message"), [((True,) * 4, r"present has shape \(1, 4\)"), ((1,) * 5, "present must be bool")]
)
def test_the_checks_refuse_another_shape_or_type(present, message):
    with pytest.raises(ContractViolation, match=message):
        verify_timestep(SPEC, on_host(*five_points(present)), 1)


def test_padding_a_batch_adds_no_present_point():
    short, long = (Observation(np.zeros((1, 4)), present=np.ones((1, count), bool)) for count in (1, 3))
    assert Observation.concat([short, long]).present.tolist() == [[True, False, False], [True, True, True]]
