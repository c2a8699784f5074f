"""`MultiDiscrete` actions: the one-pass code against the pick-by-pick code, and what it costs."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch

from pipeline.actions.constraints import Offer, Picking, PickRules, first_illegal, random_picks
from pipeline.actions.layout import ActionLayout, ActionSpec, Segment
from pipeline.actions.observations import Field, Observation, ObservationSpec
from pipeline.actions.picks import NO_PICK, POINT, TYPE
from pipeline.errors import EmptyMaskError
from pipeline.policy import segments
from tests.policy.scenes import make_decoder, rescore

SEEN = ObservationSpec((Field("x", (4,)),))
UNEVEN = [2, 300, 1, 3, 40, 2, 5, 33]


def actions_of(sizes):
    parts = tuple(Segment(f"d{index}", tuple(map(str, range(size)))) for index, size in enumerate(sizes))
    return ActionSpec(ActionLayout(parts), len(sizes), len(sizes), per_segment=True)


def offer_of(actions, batch, rng):
    legal = rng.random((batch, 1, actions.layout.size)) < 0.5
    legal[:, 0, actions.layout.edges[1:] - 1] = True
    return Offer(legal)


def pick_by_pick(offer):
    """The same offer with a constraint that never binds, so that it takes the general path."""
    return replace(offer, cost=np.zeros(offer.legal.shape), budget=np.ones(len(offer.legal)))


@pytest.mark.parametrize("weighted", [False, True])
def test_random_picks_are_those_of_the_general_path_for_the_same_seed(weighted):
    rng, actions = np.random.default_rng(0), actions_of(UNEVEN)
    offer = offer_of(actions, 200, rng)
    weights = 0.01 + rng.random(offer.legal.shape) if weighted else None
    fast_rng, slow_rng = np.random.default_rng(1), np.random.default_rng(1)
    fast = random_picks(offer, PickRules.of(actions), fast_rng, weights=weights)
    slow = random_picks(pick_by_pick(offer), PickRules.of(actions), slow_rng, weights=weights)
    assert np.array_equal(fast, slow)
    assert fast_rng.random() == slow_rng.random()


def test_an_empty_segment_is_named_and_the_callback_sees_the_picks_before_it():
    rng, actions, seen = np.random.default_rng(0), actions_of([2, 3, 2, 4]), []
    offer = offer_of(actions, 3, rng)
    offer.legal[1, 0, 5:7] = False
    with pytest.raises(EmptyMaskError, match="pick 3 is required"):
        random_picks(offer, PickRules.of(actions), rng, lambda picks: seen.append(picks) or np.True_)
    assert seen[-1].shape == (3, 2, 2)
    assert np.take_along_axis(offer.legal[:, 0], seen[-1][..., TYPE], 1).all()


@pytest.mark.parametrize("width", [0, 2, 4, 6])
def test_the_audit_finds_the_fault_that_the_general_path_finds(width):
    rng, actions = np.random.default_rng(width), actions_of([2, 3, 1, 4])
    rules, offer = PickRules.of(actions), offer_of(actions, 2_000, rng)
    picks = np.pad(random_picks(offer, rules, rng), ((0, 0), (0, 2), (0, 0)), constant_values=NO_PICK)[:, :width]
    offer.legal[rng.random(offer.legal.shape) < 0.1] = False
    picks[rng.random(picks.shape[:2]) < 0.1] = NO_PICK
    for column, end in ((POINT, 2), (TYPE, 12)):
        spoilt = rng.random(picks.shape[:2]) < 0.05
        picks[spoilt, column] = rng.integers(-2, end, spoilt.sum())
    found = first_illegal(offer, rules, picks)
    assert np.array_equal(found, first_illegal(pick_by_pick(offer), rules, picks))
    assert set(found) == {-1, *range(max(width, min(width + 1, 4)))}


def test_random_play_and_its_audit_build_no_mask_for_each_dimension(monkeypatch):
    monkeypatch.delattr(Picking, "mask")
    rng, actions = np.random.default_rng(0), actions_of([6, 4, 49] * 600)
    offer, rules = offer_of(actions, 2, rng), PickRules.of(actions)
    assert first_illegal(offer, rules, random_picks(offer, rules, rng)).tolist() == [-1, -1]


def test_one_long_dimension_does_not_pad_all_the_others():
    actions = actions_of([2] * 500 + [5_000] + [3] * 500)
    groups = segments.Segments(actions, torch.device("cpu")).groups
    assert sum(group.inside.numel() for group in groups) <= 2 * actions.layout.size


def test_grouping_segments_changes_no_pick_probability_or_gradient(monkeypatch):
    actions = actions_of(UNEVEN)
    offer = offer_of(actions, 30, np.random.default_rng(0)).map(torch.from_numpy)
    observation = Observation(torch.randn(30, 4, generator=torch.Generator().manual_seed(0)))

    def play(groups):
        decoder = make_decoder(seen=SEEN, actions=actions)
        assert len(decoder.segments.groups) == groups
        sampled = decoder.decide(observation, offer, torch.Generator().manual_seed(1))
        scores = rescore(decoder, sampled.choices)
        (scores.log_prob.sum() + scores.entropies.sum()).backward()
        gradient = decoder.network.type_head.logits.weight.grad
        chances = decoder.opening(observation, offer)[1][:, 0]
        for start, end in pairwise(actions.layout.starts):
            torch.testing.assert_close(chances[:, start:end].sum(1), torch.ones(30))
        greedy = decoder.decide(observation, offer, None).picks
        decoder.network.soften(3.0)
        divergence = scores.distributions.divergence(rescore(decoder, sampled.choices).distributions)
        return sampled.picks, sampled.log_prob, scores.log_prob, scores.entropies, gradient, chances, greedy, divergence

    grouped = play(groups=6)
    monkeypatch.setattr(segments, "FREE_PADDING", 10**9)
    torch.testing.assert_close(grouped, play(groups=1), atol=1e-4, rtol=1e-4)
