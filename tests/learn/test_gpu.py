"""That a GPU computes what a CPU does. `python -m benchmarks gpu` runs these, so they import no extra."""

import numpy as np
import pytest
import torch

from benchmarks import latency
from pipeline.games.city import City
from pipeline.policy.actor import Actor
from pipeline.policy.cuda.graphs import EAGER_CALLS
from pipeline.policy.decoder import Decoder
from pipeline.policy.network import Network
from pipeline.policy.settings import Decoding, MultiActionSettings, PolicySettings
from tests.policy.scenes import make_decoder, random_state, rescore

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.mark.parametrize("mode", ["two_stage", "flat"])
@pytest.mark.parametrize("device", DEVICES)
def test_what_a_device_samples_has_the_same_probability_on_the_cpu(device, mode):
    decoder = make_decoder(mode=mode, candidate_topP=5)
    observation, action_mask = (
        record.map(lambda tensor: tensor.to(device)) for record in random_state(40, 9, density=0.4)
    )
    decoder.network.to(device)
    with torch.no_grad():
        decision = decoder.decide(observation, action_mask, torch.Generator(device).manual_seed(0))
    decoder.network.cpu()
    scores = rescore(decoder, decision.actions.map(torch.Tensor.cpu))
    assert decision.log_prob.device.type == device
    torch.testing.assert_close(scores.log_prob, decision.log_prob.cpu(), atol=1e-3, rtol=0)


@pytest.mark.parametrize("device", DEVICES)
def test_an_actors_decisions_follow_the_states_and_the_weights_once_a_graph_makes_them(device):
    env = City().make(6)
    rows = np.arange(env.size)
    env.reset(rows, rows)
    network = Network.seeded(env.spec.observations, env.spec.actions, PolicySettings(), 0).to(device)
    decoder = Decoder(network, Decoding.of(MultiActionSettings(), env.spec.actions))
    actor = Actor(decoder, env.size, len(env.spec.seats), "city")
    generator = torch.Generator(device).manual_seed(0)
    for _ in range(EAGER_CALLS + 4):
        picks, decision = actor.decide(env.observe(), rows, generator)
        env.step(picks)  # it refuses an illegal pick
        torch.testing.assert_close(rescore(decoder, decision.actions).log_prob, decision.log_prob, atol=1e-3, rtol=0)
        network.soften(0.5)
    assert len(actor._graphs._graphs) == (device == "cuda")


@pytest.mark.gpu
def test_latency_is_measured_on_the_gpu():
    metrics = latency.measure("gpu", (200,), latency.STAGES[:3])
    assert list(metrics) == [f"latency_200_{stage}_ms" for stage in latency.STAGES[:3]]
