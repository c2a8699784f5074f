from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import stats

from pipeline.actions.constraints import ActionMask
from pipeline.actions.layout import ActionLayout, ActionSpec, Segment
from pipeline.actions.observations import Field, Observation, ObservationSpec
from pipeline.actions.picks import count_picks, unpack
from pipeline.policy import points
from tests.policy.scenes import every_decision, layout, log_probs_of, make_decoder, random_state, repeat, rescore

MODES = ("two_stage", "flat")
DRAWS = 12_000


def generator():
    return torch.Generator().manual_seed(0)


def assert_exact(decoder, observation, action_mask, dup_policy="no_repeat_point", least=0):
    """All legal decisions sum to 1, nothing else is drawn, and the draws follow the recorded probabilities."""
    decisions = list(every_decision(action_mask, dup_policy, least, 3))
    assert len(decisions) > 5
    probs = log_probs_of(decoder, observation, action_mask, decisions).double().exp().numpy()
    assert probs.sum() == pytest.approx(1, abs=1e-5)
    with torch.no_grad():
        sampled = decoder.decide(repeat(observation, DRAWS), repeat(action_mask, DRAWS), generator())
    drawn = [decisions.index(tuple(unpack(picks))) for picks in sampled.picks.numpy()]
    np.testing.assert_allclose(sampled.log_prob.exp(), probs[drawn], rtol=1e-4)
    counts, common = np.bincount(drawn, minlength=len(decisions)), probs * DRAWS >= 5
    observed, expected = counts[common], probs[common]
    assert stats.chisquare(observed, expected / expected.sum() * observed.sum()).pvalue > 1e-3


@pytest.mark.parametrize("least", [0, 1])
@pytest.mark.parametrize("dup_policy", ["no_repeat_point", "no_repeat_type", "both"])
@pytest.mark.parametrize("mode", MODES)
def test_dependent_picks_form_one_distribution(mode, dup_policy, least):
    settings = {"mode": mode, "dup_policy": dup_policy, "min_actions_per_step": least, "stop_bias": -0.5}
    assert_exact(make_decoder(max_actions_per_step=3, **settings), *random_state(1, 4, seed=3), dup_policy, least)


@pytest.mark.parametrize("mode", MODES)
def test_gumbel_top_k_is_plackett_luce(mode):
    decoder = make_decoder(max_actions_per_step=3, mode=mode, sampler="gumbel", pick_summary=False)
    assert_exact(decoder, *random_state(1, 4, seed=3, constraints=("budget", "conflicts")))


def test_renormalising_a_sigmoid_stop_is_caught(monkeypatch):
    """The tempting version: STOP is appended to the points' softmax, and is missing from what is recorded."""
    right = points.masked_log_softmax

    def wrong(logits, mask):
        if logits.shape[-1] == 2:  # the types
            return right(logits, mask)
        return torch.cat([torch.zeros_like(logits[..., :1]), right(logits[..., 1:], mask[..., 1:])], -1)

    monkeypatch.setattr(points, "masked_log_softmax", wrong)
    with pytest.raises(AssertionError):
        assert_exact(make_decoder(max_actions_per_step=3), *random_state(1, 4, seed=3))


@pytest.mark.parametrize("mode", MODES)
def test_stop_can_be_nearly_certain_and_has_a_gradient(mode):
    decoder, inputs = make_decoder(mode=mode, stop_bias=8.0), random_state(1, 3)
    assert log_probs_of(decoder, *inputs, [()]).exp() > 0.9
    followed = decoder.follow(*inputs, torch.full((1, 1, 2), -1))
    rescore(decoder, followed.actions).log_prob.sum().backward()
    assert decoder.network.pick_head.out.bias.grad[0] > 0


@pytest.mark.parametrize("precision", [None, torch.bfloat16])
@pytest.mark.parametrize("mode", MODES)
def test_every_ratio_is_one_before_an_update(mode, precision):
    decoder = make_decoder(mode=mode, candidate_topP=8)
    with torch.autocast("cpu", precision, enabled=precision is not None):
        decision = decoder.decide(*random_state(600, 12), generator())
        for rows in torch.randperm(600, generator=generator()).split(100):
            again = rescore(decoder, decision.actions.take(rows)).log_prob
            assert again.dtype == torch.float32
            torch.testing.assert_close((again - decision.log_prob[rows]).exp(), torch.ones(100), atol=1e-4, rtol=0)
    assert set(count_picks(decision.picks).tolist()) == set(range(6))


def test_entropies_split_by_the_chain_rule():
    decoder = make_decoder(mode="flat", max_actions_per_step=1)
    observation, action_mask = random_state(1, 3, constraints=(), density=1)
    pairs = [((point, kind),) for point in range(3) for kind in range(2)]
    stop, *rest = log_probs_of(decoder, observation, action_mask, [(), *pairs]).exp().tolist()
    of_stop, of_points = stats.entropy([stop, 1 - stop]), stats.entropy([stop, *np.reshape(rest, (3, 2)).sum(1)])
    expected = [of_stop, of_points - of_stop, stats.entropy([stop, *rest]) - of_points]
    entropies = rescore(decoder, decoder.decide(observation, action_mask, None).actions).entropies[0]
    assert entropies.tolist() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("mode", MODES)
def test_an_empty_mask_forces_a_stop_that_costs_nothing(mode):
    decoder = make_decoder(mode=mode, min_actions_per_step=1)
    decision = decoder.decide(*random_state(2, 3, density=0), generator())
    scores = rescore(decoder, decision.actions)
    assert not count_picks(decision.picks).any()
    assert not decision.log_prob.any()
    assert not scores.log_prob.any()
    assert not scores.entropies.any()


@pytest.mark.parametrize("precision", [None, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("count", [1, 2, 10_000])
def test_entropy_and_gradients_are_finite_and_illegal_actions_get_none(count, precision):
    decoder = make_decoder(seen=ObservationSpec((Field("x", (4,)),)), actions=ActionSpec(layout(10_050)))
    legal = torch.arange(10_050).expand(2, 1, -1) < count
    with torch.autocast("cpu", precision, enabled=precision is not None):
        scores = rescore(decoder, decoder.decide(Observation(torch.ones(2, 4)), ActionMask(legal), generator()).actions)
    (scores.log_prob.sum() + scores.entropies.sum()).backward()
    gradient = decoder.network.type_head.logits.bias.grad
    assert torch.isfinite(scores.entropies).all()
    assert torch.isfinite(gradient).all()
    assert (scores.entropies.sum() > 0) == (count > 1)
    assert not scores.distributions.first.exp()[..., count:].any()
    assert not gradient[count:].any()


@pytest.mark.parametrize("mode", MODES)
def test_garbage_in_padded_points_or_after_stop_changes_nothing(mode):
    decoder = make_decoder(mode=mode)
    observation, action_mask = random_state(50, 8, density=0.4)
    noisy = replace(
        observation, points=observation.points.masked_fill(~action_mask.legal.any(2, keepdim=True), torch.nan)
    )
    clean, dirty = (decoder.decide(seen, action_mask, generator()) for seen in (observation, noisy))
    assert torch.equal(clean.picks, dirty.picks)
    assert torch.equal(*(decoder.network.critic(made.actions.inputs, made.context) for made in (clean, dirty)))

    actions = clean.actions
    over = ~actions.valid
    assert over.any()
    spoilt = replace(
        actions,
        first=actions.first.masked_fill(over, 99),
        first_masks=actions.first_masks | over[..., None],
        budget_left=actions.budget_left.masked_fill(over, torch.nan),
    )
    if mode == "two_stage":
        spoilt = replace(
            spoilt, types=actions.types.masked_fill(over, 99), type_masks=actions.type_masks | over[..., None]
        )
    before, after = rescore(decoder, actions), rescore(decoder, spoilt)
    assert torch.equal(before.log_prob, after.log_prob)
    assert torch.equal(before.entropies, after.entropies)


def test_each_segment_is_its_own_categorical():
    segments = ActionLayout((Segment("a", ("0", "1", "2")), Segment("b", ("0", "1"))))
    decoder = make_decoder(
        seen=ObservationSpec((Field("x", (4,)),)), actions=ActionSpec(segments, 2, 2, per_segment=True)
    )
    legal = torch.tensor([[[True, False, True, True, True]]])
    with torch.no_grad():
        decision = decoder.decide(
            Observation(torch.ones(DRAWS, 4) / 4), ActionMask(legal.expand(DRAWS, 1, 5)), generator()
        )
    drawn = [tuple(types) for types in decision.picks[..., 1].tolist()]
    probs = dict(zip(drawn, decision.log_prob.exp().tolist(), strict=True))
    assert set(probs) == {(0, 3), (0, 4), (2, 3), (2, 4)}
    assert sum(probs.values()) == pytest.approx(1, abs=1e-5)
    assert {key: count / DRAWS for key, count in Counter(drawn).items()} == pytest.approx(probs, abs=0.02)
