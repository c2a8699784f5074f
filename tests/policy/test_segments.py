"""`MultiDiscrete` actions: the one-pass code against the pick-by-pick code, and what it costs."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch

from pipeline.actions.constraints import ActionMask, Picking, PickRules, first_illegal, random_picks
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


def random_mask(actions, batch, rng):
    legal = rng.random((batch, 1, actions.layout.size)) < 0.5
    legal[:, 0, actions.layout.edges[1:] - 1] = True
    return ActionMask(legal)


def pick_by_pick(action_mask):
    """The same mask with a constraint that never binds, so that it takes the general path."""
    return replace(action_mask, cost=np.zeros(action_mask.legal.shape), budget=np.ones(len(action_mask.legal)))


@pytest.mark.parametrize("weighted", [False, True])
def test_random_picks_are_those_of_the_general_path_for_the_same_seed(weighted):
    rng, actions = np.random.default_rng(0), actions_of(UNEVEN)
    action_mask = random_mask(actions, 200, rng)
    weights = 0.01 + rng.random(action_mask.legal.shape) if weighted else None
    fast_rng, slow_rng = np.random.default_rng(1), np.random.default_rng(1)
    fast = random_picks(action_mask, PickRules.of(actions), fast_rng, weights=weights)
    slow = random_picks(pick_by_pick(action_mask), PickRules.of(actions), slow_rng, weights=weights)
    assert np.array_equal(fast, slow)
    assert fast_rng.random() == slow_rng.random()


def test_an_empty_segment_is_named_and_the_callback_sees_the_picks_before_it():
    rng, actions, seen = np.random.default_rng(0), actions_of([2, 3, 2, 4]), []
    action_mask = random_mask(actions, 3, rng)
    action_mask.legal[1, 0, 5:7] = False
    with pytest.raises(EmptyMaskError, match="pick 3 is required"):
        random_picks(action_mask, PickRules.of(actions), rng, lambda picks: seen.append(picks) or np.True_)
    assert seen[-1].shape == (3, 2, 2)
    assert np.take_along_axis(action_mask.legal[:, 0], seen[-1][..., TYPE], 1).all()


@pytest.mark.parametrize("width", [0, 2, 4, 6])
def test_the_audit_finds_the_fault_that_the_general_path_finds(width):
    rng, actions = np.random.default_rng(width), actions_of([2, 3, 1, 4])
    rules, action_mask = PickRules.of(actions), random_mask(actions, 2_000, rng)
    picks = np.pad(random_picks(action_mask, rules, rng), ((0, 0), (0, 2), (0, 0)), constant_values=NO_PICK)[:, :width]
    action_mask.legal[rng.random(action_mask.legal.shape) < 0.1] = False
    picks[rng.random(picks.shape[:2]) < 0.1] = NO_PICK
    for column, end in ((POINT, 2), (TYPE, 12)):
        spoilt = rng.random(picks.shape[:2]) < 0.05
        picks[spoilt, column] = rng.integers(-2, end, spoilt.sum())
    found = first_illegal(action_mask, rules, picks)
    assert np.array_equal(found, first_illegal(pick_by_pick(action_mask), rules, picks))
    assert set(found) == {-1, *range(max(width, min(width + 1, 4)))}


def test_random_play_and_its_audit_build_no_mask_for_each_dimension(monkeypatch):
    monkeypatch.delattr(Picking, "mask")
    rng, actions = np.random.default_rng(0), actions_of([6, 4, 49] * 600)
    action_mask, rules = random_mask(actions, 2, rng), PickRules.of(actions)
    assert first_illegal(action_mask, rules, random_picks(action_mask, rules, rng)).tolist() == [-1, -1]


def test_one_long_dimension_does_not_pad_all_the_others():
    actions = actions_of([2] * 500 + [5_000] + [3] * 500)
    groups = segments.Segments(actions, torch.device("cpu")).groups
    assert sum(group.inside.numel() for group in groups) <= 2 * actions.layout.size


def test_grouping_segments_changes_no_pick_probability_or_gradient(monkeypatch):
    actions = actions_of(UNEVEN)
    action_mask = random_mask(actions, 30, np.random.default_rng(0)).map(torch.from_numpy)
    observation = Observation(torch.randn(30, 4, generator=torch.Generator().manual_seed(0)))

    def play(groups):
        decoder = make_decoder(seen=SEEN, actions=actions)
        sampled = decoder.decide(observation, action_mask, torch.Generator().manual_seed(1))
        assert len(decoder.segments(sampled.actions.inputs).groups) == groups
        scores = rescore(decoder, sampled.actions)
        (scores.log_prob.sum() + scores.entropies.sum()).backward()
        gradient = decoder.network.type_head.logits.weight.grad
        probs = decoder.first_pick_probs(observation, action_mask)[1][:, 0]
        for start, end in pairwise(actions.layout.starts):
            torch.testing.assert_close(probs[:, start:end].sum(1), torch.ones(30))
        greedy = decoder.decide(observation, action_mask, None).picks
        decoder.network.soften(3.0)
        divergence = scores.distributions.divergence(rescore(decoder, sampled.actions).distributions)
        return sampled.picks, sampled.log_prob, scores.log_prob, scores.entropies, gradient, probs, greedy, divergence

    grouped = play(groups=6)
    monkeypatch.setattr(segments, "FREE_PADDING", 10**9)
    torch.testing.assert_close(grouped, play(groups=1), atol=1e-4, rtol=1e-4)
