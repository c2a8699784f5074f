"""No agent's decision or reward is lost, at a truncation or at the end of a rollout."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from pipeline.envs.external import wrap
from pipeline.evaluation.arena import Arena
from pipeline.evaluation.settings import EvaluationSettings
from pipeline.learn.settings import Opponents
from pipeline.policy.network import RNNState
from tests.learn.games import SIGNS, Signs
from tests.learn.test_lightning import fit
from tests.learn.toys import make_ppo, train
from tests.policy.scenes import SMALL

GAMMA, LAMBDA = 0.9, 0.5


def team(size, **kwargs):
    return wrap(Signs, kwargs=kwargs, seats="team").make(size)


def score(env, decoder):
    arena = Arena(env, np.arange(env.size), EvaluationSettings(), None)
    return arena.play(arena.policy(decoder)).scores.mean()


def opinionated(env, **settings):
    """A learner whose critic gives each sign a clearly different value."""
    ppo = make_ppo(env, gamma=GAMMA, **settings)
    torch.nn.init.normal_(ppo.network.critic.head.out.weight, std=30, generator=torch.Generator().manual_seed(0))
    return ppo


def signs_of(samples):
    return samples.actions.inputs.observation.features[:, 0].long().tolist()


@pytest.mark.parametrize("leaves_after", [None, 2])
def test_advantages_at_a_truncation_equal_a_plain_loop_over_each_agent(leaves_after):
    histories = {}

    class Recorded(Signs):
        def reset(self, seed=None, options=None):
            shown, infos = super().reset(seed)
            self.history = histories[seed] = {agent: [] for agent in shown}
            return shown, infos

        def step(self, actions):
            before, results = self.signs, super().step(actions)
            for agent in actions:
                self.history[agent].append((before[agent], results[1][agent], results[0][agent], results[2][agent]))
            return results

    kwargs = {"agents": 3, "rounds": 8, "paid": 8, "leaves_after": leaves_after}
    env, decisions = wrap(Recorded, kwargs=kwargs, seats="team").make(1), 24 if leaves_after is None else 18
    histories.clear()
    rollout = opinionated(env, num_steps=decisions, gae_lambda=LAMBDA).collect()
    value = dict(zip(signs_of(rollout.samples), rollout.samples.values.tolist(), strict=True))
    assert len(set(value.values())) == SIGNS
    for seat, history in enumerate(next(iter(histories.values())).values()):
        expected, advantage = [], 0.0
        for sign, reward, next_sign, terminated in reversed(history):
            advantage = reward + GAMMA * (not terminated) * value[next_sign] - value[sign] + GAMMA * LAMBDA * advantage
            expected.insert(0, advantage)
        assert rollout.samples.advantages[rollout.stream == seat].tolist() == pytest.approx(expected, abs=1e-4)


def test_a_team_learns_what_is_paid_as_time_runs_out():
    env = team(16)
    ppo = make_ppo(env, updates=12, num_steps=12, gamma=GAMMA, gae_lambda=LAMBDA, lr=1e-2, update_epochs=2)
    train(ppo)
    assert score(env, ppo.decoder) == 2


def test_both_moves_of_one_round_of_rock_paper_scissors_are_learned_from():
    env = wrap("rps_v2", kwargs={"max_cycles": 1}).make(4)
    samples = make_ppo(env, gamma=0.0, opponents=Opponents(latest=1, past=0, random=0)).collect().samples
    assert len(samples.returns) == 4 * 16


@pytest.mark.parametrize("num_steps", [1, 3, 7])
@pytest.mark.parametrize("ending", [{}, {"truncates": False}, {"leaves_after": 2}])
def test_short_rollouts_give_the_decisions_and_returns_of_one_long_one(ending, num_steps):
    def decisions(ppo):
        found = []
        while ppo.collector.actor.steps < 42:
            samples = ppo.collect().samples
            found += zip(signs_of(samples), samples.returns.tolist(), strict=True)
        return np.array(sorted(found, key=lambda pair: (pair[0], round(pair[1], 3))))

    # 42 decisions are whole episodes in each case.
    kwargs = {"agents": 4, "rounds": 4} if "leaves_after" in ending else {"agents": 7, "rounds": 3}
    short, long = (
        decisions(opinionated(team(1, paid=9, **kwargs, **ending), num_steps=steps, gae_lambda=0.0))
        for steps in (num_steps, 42)
    )
    assert len(long) == 42
    np.testing.assert_allclose(short, long, atol=1e-4)


@pytest.mark.parametrize("recurrent", [False, True])
def test_a_carried_decision_starts_at_a_ratio_of_one_and_is_weighted_for_its_age(recurrent):
    ppo = make_ppo(team(4, agents=9, rounds=9), policy=replace(SMALL, recurrent=recurrent), num_steps=12)
    ppo.collect()
    then = ppo.collector.carried.open.samples.log_prob
    ppo.network.soften(0.01)
    samples = ppo.collect().samples.take(slice(-len(then), None))
    memory = RNNState(samples.state) if recurrent else None
    assert ppo.loss(samples, memory)["approx_kl"].abs() < 1e-6
    torch.testing.assert_close(samples.weight, (samples.log_prob - then).exp().clamp_max(1))
    assert samples.weight.min() < 0.95


def test_a_restart_gives_up_the_open_decisions_of_its_rows():
    ppo = make_ppo(team(2, agents=5), num_steps=7)
    ppo.collect()
    ppo.collector.restart(np.array([0]))
    assert ppo.collector.carried.open.row.tolist() == [1] * 4


@pytest.mark.parametrize("agents", [33, 200])
def test_a_crowd_learns_though_a_rollout_is_shorter_than_a_round(agents):
    env = team(2, agents=agents, rounds=5, paid=5, truncates=False)
    updates = 5 * agents // 32
    module = fit(env, updates=updates, num_steps=32, gamma=GAMMA, lr=1e-2, update_epochs=2)
    assert module.record.history[-1]["step"] == updates * 64
    assert "validation_score" in module.record.history[-1]
    assert score(env, module.ppo.decoder) == 5 * agents
