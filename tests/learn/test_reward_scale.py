import numpy as np
import pytest
import torch

from pipeline.envs.external import wrap
from pipeline.errors import InputError
from pipeline.learn.ppo_state import save_state, start_from
from tests.learn.games import Echo
from tests.learn.toys import make_ppo, train


def learner(scale, silent=0, updates=12):
    env = wrap(Echo, kwargs={"scale": scale, "silent": silent}).make(8)
    return make_ppo(env, updates=updates, gamma=0.5, lr=1e-2, update_epochs=2)


@pytest.mark.parametrize("scale", [1e-9, 1e-3, 0.1, 1e9])
def test_every_scale_of_rewards_is_learned(scale):
    assert train(learner(scale))[-1]["episode_score"] / scale > 3.5  # of 4, where chance gets 1.3


@pytest.mark.parametrize("silent", [0, 20])
def test_tiny_and_huge_rewards_give_the_same_weights_and_metrics_also_where_the_first_comes_late(silent):
    """Powers of two, by which float32 scales exactly."""
    tiny, huge = learner(2.0**-30, silent, updates=3), learner(2.0**30, silent, updates=3)
    histories = train(tiny), train(huge)
    torch.testing.assert_close(list(tiny.network.parameters()), list(huge.network.parameters()), atol=2e-3, rtol=0)
    for name in ("explained_variance", "entropy"):
        np.testing.assert_allclose(*([row[name] for row in history] for history in histories), atol=2e-3)


def test_a_resumed_run_keeps_its_statistics_or_still_waits_for_a_reward():
    for silent, awaited in ((0, False), (99, True)):
        ppo, resumed = learner(1e-9, silent), learner(1e-9, silent)
        train(ppo, 1)
        start_from(resumed, save_state(ppo))
        assert resumed.collector.first_reward.awaited == awaited


@pytest.mark.parametrize("scale", [1e20, 1e300])
def test_rewards_that_overflow_are_blamed_and_the_learning_rate_is_not(scale):
    with pytest.raises(InputError, match=r"because rewards reach 1e\+") as raised:
        train(learner(scale))
    assert "ppo.lr" not in str(raised.value)
