"""The compiled optimiser step against torch's clipping and Adam."""

import copy

import pytest
import torch

from pipeline.actions.layout import ActionLayout, ActionSpec, Segment
from pipeline.actions.observations import Field, ObservationSpec
from pipeline.learn.optimizer import ClippedAdam
from pipeline.learn.settings import PPOSettings
from pipeline.policy.cpu import adam
from pipeline.policy.network import Network
from pipeline.policy.settings import PolicySettings

SPECS = ObservationSpec((Field("x", (3,)),)), ActionSpec(ActionLayout((Segment("left"), Segment("right"))))


def descended(settings, steps, start=None):
    """The first two steps leave the actor without gradients, as the critic's warm-up does."""
    network = Network.seeded(*SPECS, PolicySettings(hidden=8, critic_hidden=8), 0)
    optimizer = ClippedAdam(network, settings)
    if start:
        network.load_state_dict(start[0])
        optimizer.load_state_dict(copy.deepcopy(start[1]))
    for step in steps:
        optimizer.minimise(
            sum((each - step).sin().sum() for each in (network if step > 1 else network.critic).parameters())
        )
    return network.state_dict(), optimizer.state_dict()


@pytest.mark.parametrize("changes", [{}, {"max_grad_norm": 1e3, "critic_lr": 0.01}, {"adam_beta1": 0.0}])
def test_the_kernels_take_torchs_steps_and_each_resumes_from_the_other(monkeypatch, changes):
    settings = PPOSettings(**changes)
    with monkeypatch.context() as patched:
        patched.setattr(adam, "MOST_WEIGHTS", 0)
        early, expected = descended(settings, range(3)), descended(settings, range(6))
    found = [descended(settings, range(6)), descended(settings, range(3, 6), early)]
    early = descended(settings, range(3))
    monkeypatch.setattr(adam, "MOST_WEIGHTS", 0)
    for weights, saved in [*found, descended(settings, range(3, 6), early)]:
        torch.testing.assert_close((weights, saved["state"]), (expected[0], expected[1]["state"]))
