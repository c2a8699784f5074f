from dataclasses import replace

import numpy as np
import pytest
import torch

from pipeline.actions.constraints import ActionMask, first_illegal, random_picks
from pipeline.actions.layout import ActionSpec
from pipeline.actions.observations import Field, Observation, ObservationSpec, TimeStep
from pipeline.actions.picks import AtomicAction, CandidateIndex, Sequence, count_picks, pack, unpack
from pipeline.errors import EmptyMaskError, EnvironmentFault, IllegalActionError, InputError
from pipeline.policy.actor import Actor
from pipeline.policy.network import Network, RNNState
from pipeline.policy.settings import Curriculum, PolicySettings
from tests.policy.scenes import SMALL, every_decision, layout, log_probs_of, make_decoder, random_state, rescore

ROW = np.array([0])
VECTOR = ObservationSpec((Field("near", (2,)), Field("far", (2,))))


def uniform_decoder(**settings):
    decoder = make_decoder(types=1, **settings)
    decoder.network.soften(1e12)
    return decoder


@pytest.mark.parametrize("mode", ["two_stage", "flat"])
@pytest.mark.parametrize(("stop", "picks"), [(0.1, 1), (0.49, 1), (0.51, 0)])
def test_greedy_stops_only_when_stop_outweighs_everything_else(mode, stop, picks):
    decoder = uniform_decoder(mode=mode, max_actions_per_step=1, stop_bias=float(np.log(100 * stop / (1 - stop))))
    inputs = random_state(1, 100, types=1, constraints=(), density=1)
    assert log_probs_of(decoder, *inputs, [()]).exp() == pytest.approx(stop, abs=1e-4)
    assert count_picks(decoder.decide(*inputs, None).picks) == picks


@pytest.mark.parametrize("seed", range(8))
def test_greedy_takes_the_likeliest_pair(seed):
    decoder = make_decoder(types=3, max_actions_per_step=1, min_actions_per_step=1)
    inputs = random_state(1, 6, types=3, seed=seed, constraints=())
    decisions = list(every_decision(inputs[1], "no_repeat_point", 1, 1))
    probs = log_probs_of(decoder, *inputs, decisions).exp()
    assert tuple(unpack(decoder.decide(*inputs, None).picks[0].numpy())) == decisions[probs.argmax()]
    opening = decoder.first_pick_probs(*inputs)[1][0]
    torch.testing.assert_close(torch.stack([opening[decision[0]] for decision in decisions]), probs)


def test_the_order_of_points_does_not_matter():
    decoder, (observation, action_mask) = make_decoder(), random_state(20, 9, constraints=("budget",))
    order = torch.randperm(9, generator=torch.Generator().manual_seed(0))
    shuffled = replace(action_mask, legal=action_mask.legal[:, order], cost=action_mask.cost[:, order])
    before = decoder.first_pick_probs(observation, action_mask)[1]
    after = decoder.first_pick_probs(replace(observation, points=observation.points[:, order]), shuffled)[1]
    torch.testing.assert_close(after, before[:, order])


def test_later_picks_depend_on_earlier_ones_by_more_than_the_mask():
    def odds(decoder, first_type):
        decisions = [((0, first_type), (point, 0)) for point in (1, 2)]
        return log_probs_of(decoder, *random_state(1, 3, constraints=(), density=1), decisions).diff().item()

    seeing, blind = (make_decoder(max_actions_per_step=2, pick_summary=summary) for summary in (True, False))
    assert abs(odds(seeing, 0) - odds(seeing, 1)) > 1e-3
    assert odds(blind, 0) == pytest.approx(odds(blind, 1), abs=1e-5)


def test_points_without_features_are_told_apart_by_their_index():
    decoder = make_decoder(seen=replace(VECTOR, points=5))
    probs = decoder.first_pick_probs(Observation(torch.ones(1, 4)), ActionMask(torch.ones(1, 5, 2, dtype=torch.bool)))[
        1
    ].sum(2)
    assert len(probs.unique()) == 5


def test_pruning_keeps_the_best_legal_points_and_breaks_ties_by_index():
    observation, _ = random_state(1, 6)
    legal = torch.tensor([False, True, True, True, True, True])[None, :, None].expand(1, 6, 2)
    action_mask = ActionMask(legal, priority=torch.tensor([[9.0, 1, 5, 3, 3, 7]]))
    inputs, _ = make_decoder(candidate_topP=3).preprocess(observation, action_mask)
    assert inputs.ids.tolist() == [[2, 3, 5]]


def test_pruning_never_leaves_only_points_that_cannot_be_picked():
    observation, _ = random_state(1, 3)
    action_mask = ActionMask(
        legal=torch.tensor([[[False, True], [True, False], [True, False]]]),
        cost=torch.tensor([[[1.0, 1], [9, 9], [1, 1]]]),
        budget=torch.tensor([2.0]),
        requires=torch.tensor([[-1, 0]]),
        priority=torch.tensor([[3.0, 2, 1]]),
    )
    decision = make_decoder(candidate_topP=1, min_actions_per_step=1).decide(observation, action_mask, None)
    assert unpack(decision.picks[0].numpy()) == [(2, 0)]


def test_expert_picks_out_of_the_policys_reach_are_counted_and_cut_off():
    observation, _ = random_state(4, 4)
    action_mask = ActionMask(torch.ones(4, 4, 2, dtype=torch.bool))
    decisions = [[(0, 0), (1, 1)], [(0, 0), (3, 1)], [(0, 0), (1, 0)], [(0, 0), (1, 1), (2, 0)]]
    decoder = make_decoder(candidate_topP=3, max_actions_per_step=2, dup_policy="both")
    followed = decoder.follow(observation, action_mask, torch.from_numpy(pack(decisions)))
    assert followed.pruned.tolist() == [False, True, False, False]
    assert followed.barred.tolist() == [False, False, True, True]
    assert followed.actions.valid.sum(1).tolist() == [2, 1, 1, 2]
    assert (rescore(decoder, followed.actions).log_prob > -50).all()


def test_a_callback_narrows_every_pick():
    def ascending(picks):
        last = picks[:, -1, 0] if picks.shape[1] else np.ones(len(picks))
        return np.broadcast_to((np.arange(6) > last[:, None])[..., None], (len(picks), 6, 2)).copy()

    decoder, inputs = make_decoder(stop_bias=-3.0), random_state(200, 6, constraints=(), density=1)
    decision = decoder.decide(*inputs, torch.Generator().manual_seed(0), refine=ascending)
    chosen = [[point for point, _ in unpack(picks)] for picks in decision.picks.numpy()]
    assert all(points == sorted(points) and min(points, default=2) >= 2 for points in chosen)
    assert max(map(len, chosen)) >= 3
    torch.testing.assert_close(rescore(decoder, decision.actions).log_prob, decision.log_prob)


@pytest.mark.parametrize("seed", range(5))
def test_the_host_audit_and_random_play_agree_with_the_plain_rules(seed):
    rules, (_, action_mask) = (
        make_decoder(max_actions_per_step=2, min_actions_per_step=1).decoding.rules,
        random_state(1, 3, seed=seed),
    )
    legal = set(every_decision(action_mask, "no_repeat_point", 1, 2))
    pairs = [(point, kind) for point in range(4) for kind in range(2)]
    tried = [(), *((one,) for one in pairs), *((one, two) for one in pairs for two in pairs)]
    many = action_mask.map(torch.Tensor.numpy).take(np.zeros(len(tried), int))
    assert (first_illegal(many, rules, pack(tried)) < 0).tolist() == [decision in legal for decision in tried]
    assert {tuple(unpack(picks)) for picks in random_picks(many, rules, np.random.default_rng(0))} <= legal


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "pick_summary=false"),
        ({"pick_summary": False, "min_actions_per_step": 1}, "STOP opens"),
        ({"pick_summary": False, "dup_policy": "no_repeat_type"}, "picked twice"),
        ({"pick_summary": False}, "unlock"),
    ],
)
def test_gumbel_is_refused_where_it_would_be_inexact(settings, cause):
    with pytest.raises(InputError, match=cause):
        make_decoder(sampler="gumbel", **settings).decide(*random_state(1, 3), torch.Generator())


def test_the_curriculum_raises_the_cap_from_three_to_five():
    decoding = make_decoder(curriculum=Curriculum(enabled=True)).decoding
    assert [decoding.at(progress).rules.max_picks for progress in (0, 0.24, 0.25, 0.49, 0.5, 1)] == [3, 3, 4, 4, 5, 5]


def test_legacy_ids_go_through_the_snapshot_of_candidates():
    offered = CandidateIndex.from_mask(np.array([[0, 0], [1, 1], [0, 1]], bool))
    assert offered == CandidateIndex(points=(1, 2), types_per_point=((0, 1), (1,)))
    assert Sequence("IND", [2, AtomicAction(1, 0)]).resolve(offered) == [(2, 1), (1, 0)]
    assert [offered.to_legacy(offered.to_atomic(number)) for number in range(3)] == [0, 1, 2]
    for number in (-1, 3):
        with pytest.raises(IllegalActionError, match="outside the 3 candidates"):
            offered.to_atomic(number)


def act(features, legal):
    actor = Actor(make_decoder(seen=VECTOR, actions=ActionSpec(layout(2))), 1, 1, "maze")
    return actor.decide(TimeStep(Observation(features), ActionMask(legal), ROW), ROW, torch.Generator())


def test_a_required_pick_with_an_empty_mask_is_a_named_error():
    with pytest.raises(EmptyMaskError, match="maze: a pick is required"):
        act(np.zeros((1, 4), np.float32), np.zeros((1, 1, 2), bool))


def test_nan_is_reported_by_environment_step_and_field():
    with pytest.raises(EnvironmentFault, match=r"maze: NaN .* 'far' at step 0"):
        act(np.array([[0, 0, 0, np.nan]], np.float32), np.ones((1, 1, 2), bool))


def test_stored_masks_survive_an_environment_that_reuses_its_arrays():
    features, legal = np.ones((1, 4), np.float32), np.array([[[True, False]]])
    inputs = act(features, legal)[1].actions.inputs
    features[:], legal[:] = 0, ~legal
    assert inputs.legal_types.tolist() == [[True, False]]
    assert inputs.observation.features.all()


def test_a_sequence_scores_as_its_steps_were_sampled():
    decoder = make_decoder(policy=replace(SMALL, recurrent=True))
    state, made = torch.zeros(1, SMALL.hidden), []
    for step in range(4):
        made.append(decoder.decide(*random_state(1, 5, seed=step), torch.Generator().manual_seed(0), RNNState(state)))
        state = made[-1].state
    actions = type(made[0].actions).concat([decision.actions for decision in made])
    rnn_state = RNNState(torch.zeros(1, SMALL.hidden), torch.tensor([[True] * 4 + [False] * 2]))
    again = decoder.evaluate_actions(actions, decoder.network(actions.inputs, rnn_state)).log_prob
    torch.testing.assert_close(again, torch.cat([decision.log_prob for decision in made]))


def test_large_grids_are_convolved_and_every_kind_of_field_is_read():
    fields = (
        Field("screen", (3, 20, 33), "grid", scale=1 / 255),
        Field("place", (2,), "category", categories=(3, 4)),
        Field("speed", (2,), normalise=True),
        Field("board", (1, 3, 3), "grid"),
    )
    seen = ObservationSpec(fields)
    encoder = Network.seeded(seen, ActionSpec(layout(2)), SMALL, seed=0).trunk.fields
    assert sum(isinstance(module, torch.nn.Conv2d) for module in encoder.modules()) == 3
    features = torch.zeros(1 + len(fields), seen.size)
    for row, field in enumerate(fields, 1):
        features[row, seen.columns[field.name].start : seen.columns[field.name].stop] = 2
    assert len(encoder(features).unique(dim=0)) == len(features)


class OwnEncoder(torch.nn.Module):
    def __init__(self, spec, hidden):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(2, 16), torch.nn.Dropout(0.5))

    def forward(self, fields):
        return self.layers(fields["far"])


def test_a_users_encoder_is_tried_at_once_and_stays_repeatable():
    def build(hidden):
        settings = PolicySettings(hidden=hidden, encoder="tests.policy.test_decoder:OwnEncoder")
        return Network.seeded(VECTOR, ActionSpec(layout(2)), settings, seed=0).train().trunk.fields

    encoder = build(16)
    assert torch.equal(encoder(torch.ones(8, 4)), encoder(torch.ones(8, 4)))
    with pytest.raises(InputError, match=r"shape \(2, 32\), got \(2, 16\)"):
        build(32)
