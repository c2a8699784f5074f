from dataclasses import replace

import pytest
import torch

from pipeline.games.city import City
from pipeline.games.city.settings import CitySettings
from pipeline.learn.devices import choose_precision
from pipeline.learn.ppo import PPO
from pipeline.learn.rollout import Samples
from pipeline.learn.settings import PPOSettings, TrainerSettings
from pipeline.policy.cpu import backend
from pipeline.policy.network import Network
from pipeline.policy.settings import PolicySettings
from tests.learn.toys import Treadmill, make_ppo, train
from tests.policy.scenes import SMALL, make_decoder, random_state


@pytest.mark.parametrize("mode", ["two_stage", "flat"])
def test_a_decision_and_its_loss_stay_on_the_device_and_never_read_a_value(mode):
    """Meta tensors have no values, and refuse to mix with CPU tensors."""
    decoder = make_decoder(mode=mode, candidate_topP=4)
    decoder.network.to("meta")
    observation, action_mask = (record.map(lambda tensor: tensor.to("meta")) for record in random_state(3, 6))
    decision = decoder.decide(observation, action_mask, None)
    values = decoder.network.critic(decision.actions.inputs, decision.context).detach()
    samples = Samples(decision.actions, decision.log_prob.detach(), values, values, values)
    PPO(Treadmill(1), decoder, PPOSettings(), seed=0).loss(samples, None)["loss"].backward()
    assert decision.picks.is_meta
    assert decision.picks.shape == (3, 5, 2)
    assert all(parameter.grad.is_meta for parameter in decoder.network.parameters())


@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize("make", [lambda: City(CitySettings(spacing=3.0)).make(2), lambda: Treadmill(2)])
def test_training_makes_no_tensor_on_the_default_device(make, recurrent):
    """With the network on the CPU and meta as the default, a forgotten `device=` is a mix-up, as on a GPU."""
    ppo = make_ppo(make(), policy=replace(SMALL, recurrent=recurrent), pretrained=True, updates=2, critic_warmup=0.5)
    with torch.device("meta"):
        history = train(ppo)
    assert history[-1]["entropy"] > 0


def test_the_gpus_dense_path_equals_the_cpus_packed_one():
    decoder, inputs = make_decoder(candidate_topP=5), random_state(40, 9, density=0.4)
    packed = decoder.decide(*inputs, None)
    with backend.disabled(*backend.Shortcut):
        dense = decoder.decide(*inputs, None)
    assert dense.picks.shape[1] == 5
    assert torch.equal(dense.picks[:, : packed.picks.shape[1]], packed.picks)
    torch.testing.assert_close(dense.log_prob, packed.log_prob)


@pytest.mark.parametrize(("hidden", "precision"), [(128, "32-true"), (256, "bf16-mixed")])
def test_a_cpu_uses_bfloat16_only_for_a_large_network(monkeypatch, hidden, precision):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    spec = City().spec
    network = Network(spec.observations, spec.actions, PolicySettings(hidden=hidden))
    assert choose_precision(TrainerSettings(), torch.device("cpu"), network) == precision
