"""PPO's optimiser against torch's own clipping and Adam."""

import copy

import pytest
import torch

from pipeline.actions.layout import ActionLayout, ActionSpec, Segment
from pipeline.actions.observations import Field, ObservationSpec
from pipeline.learn.optimizer import ClippedAdam
from pipeline.learn.settings import PPOSettings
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
def test_actor_and_critic_are_clipped_apart_and_a_saved_state_resumes(changes):
    settings = PPOSettings(**changes)
    network = Network.seeded(*SPECS, PolicySettings(hidden=8, critic_hidden=8), 0)
    critic = list(network.critic.parameters())
    actor = [each for name, each in network.named_parameters() if not name.startswith("critic.")]
    for parameters, lr, first in ((actor, settings.lr, 2), (critic, settings.critic_lr or settings.lr, 0)):
        plain = torch.optim.Adam(parameters, lr, (settings.adam_beta1, 0.999), eps=1e-5)
        for step in range(first, 6):
            plain.zero_grad()
            sum((each - step).sin().sum() for each in parameters).backward()
            torch.nn.utils.clip_grad_norm_(parameters, settings.max_grad_norm)
            plain.step()
    for weights, _ in (descended(settings, range(6)), descended(settings, range(3, 6), descended(settings, range(3)))):
        torch.testing.assert_close(weights, network.state_dict())
