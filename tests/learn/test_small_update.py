"""The shortcut for small networks against `PPO.loss` under autograd."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from pipeline.actions.constraints import ActionMask
from pipeline.actions.layout import ActionSpec
from pipeline.actions.observations import Field, Observation, ObservationSpec
from pipeline.learn import small_update
from pipeline.learn.ppo import PPO
from pipeline.learn.rollout import Samples
from pipeline.learn.settings import PPOSettings
from pipeline.policy.decoder import Decoder
from pipeline.policy.network import Network
from pipeline.policy.settings import Decoding, EntropyWeights, MultiActionSettings, PolicySettings
from tests.learn.toys import Treadmill
from tests.policy.scenes import layout

ROWS = 60
SCALED = Field("scaled", (3,), scale=0.5)
STANDARDISED = Field("standardised", (2,), normalise=True)
CATEGORIES = Field("categories", (2,), kind="category", categories=(4, 6))
ITEMS = Field("items", (1, 5, 3), kind="grid")
FEWER_ITEMS = Field("items", (1, 4, 3), kind="grid")


def scene(fields, **policy):
    """A network with large weights, and samples from an older policy, so that ratios are clipped on both sides."""
    generator = torch.Generator().manual_seed(0)
    spec = ObservationSpec(fields)
    actions = ActionSpec(layout(5))
    network = Network.seeded(spec, actions, PolicySettings(hidden=16, critic_hidden=8, **policy), 0)
    decoder = Decoder(network, Decoding.of(MultiActionSettings(entropy_weights=EntropyWeights(type=3.0)), actions))
    features = torch.randint(4, (ROWS, spec.size), generator=generator).float()
    legal = torch.rand(ROWS, 1, 5, generator=generator) < 0.6
    legal[:, 0, 2] = True
    noise, advantages, returns = torch.randn(3, ROWS, generator=generator)
    with torch.no_grad():
        network.soften(0.02)
        decision = decoder.decide(Observation(features), ActionMask(legal), generator)
        network.update_obs_stats(decision.actions.inputs)
        network.critic.head.rescale(3 * returns + 1)
    return decoder, Samples(decision.actions, decision.log_prob + 0.3 * noise, None, advantages, 3 * returns)


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        ((SCALED,), {}),
        ((CATEGORIES,), {}),
        ((SCALED, CATEGORIES, STANDARDISED), {}),
        *(
            (fields, {"item_table": "items", "item_context": context})
            for fields in [(ITEMS,), (FEWER_ITEMS, SCALED, CATEGORIES)]
            for context in (False, True)
        ),
    ],
)
@pytest.mark.parametrize("policy", [{"critic": "shared"}, {"critic": "detached", "layers": 1, "critic_layers": 0}])
def test_its_losses_and_gradients_are_autograds(fields, kind, policy):
    decoder, samples = scene(fields, **kind, **policy)
    settings = PPOSettings(ent_coef=0.1)
    index = torch.from_numpy(np.random.default_rng(0).permutation(ROWS)[:40])
    assert small_update.serves(decoder.network, samples)
    found = []
    for losses in (
        PPO(Treadmill(1), decoder, settings, 0).loss(samples.take(index), None),
        small_update.SmallUpdate(decoder, samples, settings).loss(index),
    ):
        decoder.network.zero_grad()
        losses["loss"].backward()
        grads = {name: each.grad for name, each in decoder.network.named_parameters()}
        found.append({name: each.detach() for name, each in losses.items()} | grads)
    assert 0.1 < found[0]["clip_fraction"] < 0.9
    torch.testing.assert_close(*found)


@pytest.mark.parametrize(
    ("fields", "policy", "change"),
    [
        ((SCALED,), {"critic": "separate"}, id),
        ((ITEMS,), {"attention": 1}, id),
        ((replace(SCALED, shape=(1, 9, 9), kind="grid"),), {}, id),
        ((SCALED,), {}, lambda network: network.trunk.requires_grad_(False)),
        ((SCALED,), {}, lambda network: network.trunk.register_forward_hook(print)),
        ((SCALED,), {}, lambda network: network.type_head.logits.bias.register_hook(print)),
    ],
)
def test_it_leaves_other_networks_and_those_that_a_callback_froze_or_hooked_to_autograd(fields, policy, change):
    decoder, samples = scene(fields, **policy)
    change(decoder.network)
    assert not small_update.serves(decoder.network, samples)
