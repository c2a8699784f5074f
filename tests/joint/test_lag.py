import threading

import numpy as np
import pytest
import torch

from pipeline.checks.rollback import check_rollback
from pipeline.errors import EnvironmentFault, InputError
from tests.joint.games import CORRIDOR, joint
from tests.learn.toys import make_ppo

LAG = 4
GAMMA = 0.9
LAMBDA = 0.5
BOTH = np.arange(2)
WAITING = np.zeros((2, 1, 2), np.int64)


def batch(size=2, lag=LAG, **slow):
    return joint(fast={"env": CORRIDOR | {"length": 99}}, slow={"env": CORRIDOR | slow, "lag": lag}).make(size)


def training(**slow):
    env = batch(**slow)
    env.allow_lag(LAG)
    env.set_progress(0.0)
    env.reset(BOTH, BOTH)
    return env


def learner(env, steps):
    env.allow_lag(steps)
    ppo = make_ppo(env, num_steps=steps, gamma=GAMMA, gae_lambda=LAMBDA)
    torch.nn.init.normal_(ppo.network.critic.head.out.weight, generator=torch.Generator().manual_seed(0))
    return ppo


def slow_samples(ppo):
    samples = ppo.collect().samples
    return samples.take(samples.actions.inputs.observation.features[:, 1] == 1)


def test_the_fast_member_steps_on_while_the_slow_one_is_stuck():
    with training() as env:
        slow = env.members[1].env
        slow.open.clear()
        for step in range(1, LAG):
            assert env.step(WAITING).rewards[:, 0].tolist() == [step, 0]
            assert env.busy().tolist() == [False, True]
            assert not env.observe().action_mask.legal[1].any()
        assert slow.steps[0] == 0
        slow.open.set()
        step_result = env.step(WAITING)
        assert (step_result.rewards[:, 0].tolist(), step_result.duration.tolist()) == ([LAG, 1], [2, 2])
        assert not env.busy().any()
    assert not any(thread.name.startswith("joint") for thread in threading.enumerate())


def test_the_next_episode_is_started_in_the_thread_and_takes_one_round():
    with training(length=1) as env:
        assert [env.step(WAITING).done[1] for _ in range(LAG)] == [False] * (LAG - 1) + [True]
        env.reset(BOTH[1:], np.array([7]))
        for _ in range(LAG):
            assert env.busy()[1]
            assert not env.step(WAITING).duration[1]
        assert env.observe().action_mask.legal[1].any()
        slow = env.members[1].env
        assert (slow.seeds[0], [thread is threading.current_thread() for thread in slow.threads]) == (7, [True, False])


def test_a_reset_in_mid_round_drops_the_result_of_the_old_episode():
    with training(length=1) as env:
        env.step(WAITING)
        env.reset(BOTH, BOTH + 7)
        assert not any(env.step(WAITING).done[1] for _ in range(LAG - 1))
        assert [env.step(WAITING).rewards[1, 0] for _ in range(LAG)] == [0] * (LAG - 1) + [1]
        assert env.results(BOTH[1:]).scores[0, 0] == 8


def test_nothing_lags_for_a_caller_that_has_not_allowed_it():
    with batch() as env:
        env.set_progress(0.0)
        env.reset(BOTH, BOTH)
        assert env.step(WAITING).rewards[:, 0].tolist() == [1, 1]


def test_the_rollback_check_passes_with_a_lagging_member():
    findings = check_rollback(joint(fast={"env": CORRIDOR}, slow={"env": CORRIDOR, "lag": LAG}))
    assert [verdict.status for verdict in findings.verdicts] == ["passed"] * 3 + ["skipped"]


def test_a_lag_that_no_rollout_could_hold_is_refused():
    with batch() as env, pytest.raises(InputError, match=r"slow\.lag \(4\) exceeds ppo\.num_steps \(3\)"):
        env.allow_lag(LAG - 1)


def test_a_fault_in_the_thread_reaches_the_caller():
    with training(breaks=True) as env, pytest.raises(EnvironmentFault, match="caved in"):
        [env.step(WAITING) for _ in range(LAG)]


def test_rows_are_dealt_by_weight_and_every_member_needs_one():
    with joint(few={"env": CORRIDOR}, many={"env": CORRIDOR, "rows": 3}).make(8) as env:
        env.set_progress(0.0)
        env.reset(np.arange(8), np.zeros(8, np.int64))
        assert env.observe().observation.features[:, :2].sum(0).tolist() == [2, 6]
    with batch(size=1) as env, pytest.raises(InputError, match=r"ppo\.num_envs must be at least 2"):
        learner(env, LAG)


def test_a_lagging_episode_has_the_advantages_of_a_plain_loop():
    with batch() as env:
        samples = slow_samples(learner(env, 4 * LAG))
    values = [*samples.values.tolist(), 0.0]
    discount = GAMMA**2
    ahead = 0.0
    expected = []
    for step in (2, 1, 0):
        ahead = step + 1 + discount * values[step + 1] - values[step] + discount * LAMBDA * ahead
        expected.insert(0, ahead)
    assert len(set(values)) == 4
    assert samples.advantages.tolist() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("slow", "decisions"), [({"length": 9}, 2), ({"cut_short": True}, 3)])
def test_a_lagging_row_bootstraps_as_one_that_keeps_step_does(slow, decisions):
    with batch(**slow) as lagging, batch(lag=1, **slow) as plain:
        found = slow_samples(learner(lagging, decisions * LAG))
        expected = slow_samples(learner(plain, decisions))
    assert len(found.values) == decisions
    assert found.advantages.tolist() == pytest.approx(expected.advantages.tolist(), abs=1e-5)


def test_a_decision_that_is_open_when_the_rollout_ends_is_left_out_and_its_reward_goes_to_no_other():
    with batch(length=9) as env:
        ppo = learner(env, LAG + 2)
        first, second = slow_samples(ppo), slow_samples(ppo)
    steps = [samples.actions.inputs.observation.features[:, 2].tolist() for samples in (first, second)]
    assert steps == [[0], [2]]
    with batch(lag=1, length=9) as env:
        ppo = learner(env, 1)
        returns = [slow_samples(ppo).returns.item() for _ in range(3)]
    assert [first.returns.item(), second.returns.item()] == pytest.approx(returns[::2], abs=1e-5)
