from dataclasses import replace

import gymnasium
import numpy as np
import pytest
import torch

import maskwright
from examples.knapsack import Knapsack
from pipeline.data.headers import Header
from pipeline.data.policies import SavedPolicy
from pipeline.envs.external import wrap
from pipeline.policy.network import Network
from pipeline.policy.settings import MultiActionSettings
from tests.library.toys import Match, mask_of
from tests.policy.scenes import SMALL


def opinionated(env, recurrent=False, **settings):
    environment = wrap(env, **settings)
    spec = environment.spec
    network = Network.seeded(spec.observations, spec.actions, replace(SMALL, recurrent=recurrent), 0)
    generator = torch.Generator().manual_seed(0)
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.3, generator=generator)
    saved = SavedPolicy(Header.of(environment), network, MultiActionSettings(), environment.codec.to_json())
    return maskwright.Policy(saved)


def test_samples_follow_the_probabilities_and_the_greedy_action_is_the_likeliest():
    policy = opinionated(Match)
    probs = policy.probabilities(2, mask_of(2))
    assert (probs[3], probs.sum()) == (0, pytest.approx(1))
    assert policy.act(2, mask_of(2)) == probs.argmax()
    drawn = policy.act_batch([2] * 4_000, [mask_of(2)] * 4_000, greedy=False)
    assert np.bincount(drawn, minlength=4) / 4_000 == pytest.approx(probs, abs=0.03)


def test_asking_leaves_the_memory_and_acting_moves_it():
    policy = opinionated(Match, recurrent=True, frame_stack=2)

    def opinion():
        return policy.probabilities(1, mask_of(1)).tolist(), policy.value(1, mask_of(1))

    first = opinion()
    assert opinion() == first
    policy.act(0, mask_of(0))
    assert opinion() != first
    policy.reset()
    assert opinion() == first


def test_each_position_of_a_batch_is_an_episode_of_its_own():
    policy = opinionated(Match, recurrent=True, frame_stack=2)
    digits = np.random.default_rng(0).integers(4, size=(12, 3))
    together = []
    for step, row in enumerate(digits):
        if step == 6:
            policy.reset([False, True, False])
        together.append(policy.act_batch(row, np.array([mask_of(digit) for digit in row])))
    for position in range(3):
        for step, digit in enumerate(digits[:, position]):
            if step == 0 or (step, position) == (6, 1):
                policy.reset()
            assert policy.act(digit, mask_of(digit)) == together[step][position]


@pytest.mark.parametrize("kind", [dict, tuple])
def test_a_vector_environments_batches_are_taken_as_they_are(kind):
    def make():
        parts = [Match.observation_space] * 2
        if kind is dict:
            space = gymnasium.spaces.Dict(dict(zip("ab", parts, strict=True)))
            return gymnasium.wrappers.TransformObservation(Match(), lambda digit: {"a": digit, "b": 3 - digit}, space)
        space = gymnasium.spaces.Tuple(parts)
        return gymnasium.wrappers.TransformObservation(Match(), lambda digit: (digit, 3 - digit), space)

    policy = opinionated(make)
    envs = gymnasium.vector.SyncVectorEnv([make] * 5)
    observations, _ = envs.reset(seed=0)
    masks = envs.call("action_masks")
    actions = policy.act_batch(observations, masks)
    assert actions.tolist() == [policy.act(make().reset(seed=seed)[0], masks[seed]) for seed in range(5)]
    envs.step(actions)


def test_several_picks_have_probabilities_for_the_first():
    policy, env = opinionated(Knapsack), Knapsack()
    observation, _ = env.reset(seed=0)
    mask = env.action_masks()
    probs = policy.probabilities(observation, mask)
    assert len(probs) == len(mask["legal"])
    assert 0 < probs.sum() < 1
    assert policy.act_batch([observation] * 2, [mask] * 2) == [policy.act(observation, mask)] * 2


def test_a_saved_policy_opens_the_same_and_spares_other_files(tmp_path):
    policy = opinionated(Match)
    policy.save(tmp_path / "new" / "policy")
    opened = maskwright.load_policy(tmp_path / "new" / "policy")
    assert opened.probabilities(0, mask_of(0)).tolist() == policy.probabilities(0, mask_of(0)).tolist()
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(maskwright.InputError):
        policy.save(tmp_path)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_batch_with_too_few_masks_is_refused():
    with pytest.raises(maskwright.InputError, match="2 observations, 1 masks"):
        opinionated(Match).act_batch([0, 1], [mask_of(0)])
