"""Groups among rivals, and branches: both must take the luck of the deal out of the advantages."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from pipeline.actions.constraints import ActionMask
from pipeline.actions.layout import ActionSpec
from pipeline.actions.observations import Field, Observation, ObservationSpec, TimeStep
from pipeline.envs.contract import BatchEnv, EnvSpec, EpisodeStats, StepResult
from pipeline.errors import InputError
from pipeline.learn.branches import Decisions, priority_sample
from pipeline.learn.groups import Step
from pipeline.learn.league import Role
from pipeline.learn.settings import Opponents
from tests.learn.toys import Buffet, Treadmill, make_ppo, train
from tests.policy.scenes import SMALL, layout

BIDS = np.array([0.0, 1.0, 5.0])
EXPERT_ONLY = Opponents(latest=0, past=0, expert=1, random=0)
EVERYONE = Opponents(latest=1, past=1, expert=1, random=1)


class Wager(BatchEnv):
    """Two rivals move in turn, 4 to 7 times by the seed. A seat's first move wins it one of `BIDS` from the other.

    Every move also shifts up to 1,000 between them, by the seed alone. Nobody sees that luck.
    """

    spec = EnvSpec("wager", ActionSpec(layout(3)), ObservationSpec((Field("first", (1,)),)), ("a", "b"), True)

    def __init__(self, size):
        self.size = size
        self.state = np.zeros((size, 3))  # the seed, the moves so far, and the first seat's score

    def reset(self, rows, seeds):
        self.state[rows] = 0
        self.state[rows, 0] = seeds

    def under_way(self):
        return self.state[:, 1] < 4 + self.state[:, 0] % 4

    def observe(self):
        moves = self.state[:, 1].astype(int)
        legal = np.repeat(self.under_way()[:, None, None], 3, 2)
        return TimeStep(Observation(np.float32(moves[:, None] < 2)), ActionMask(legal), moves % 2)

    def step(self, picks):
        live = self.under_way()
        assert (picks[live, 0, 1] >= 0).all()
        seeds, moves, _ = self.state.T
        won = live * (1_000 * np.sin(seeds + moves) + (moves < 2) * BIDS[picks[:, 0, 1]] * (-1) ** moves)
        self.state[:, 1] += live
        self.state[:, 2] += won
        never = np.zeros(self.size, bool)
        return StepResult(np.stack([won, -won], 1), live & ~self.under_way(), never, np.float32(live), never)

    def results(self, rows):
        return EpisodeStats(self.state[rows, 2:] * [1, -1])

    def expert(self, name, rows, rules):
        assert self.under_way()[rows].all()
        return np.zeros((len(rows), 1, 2), np.int64)

    def snapshot(self, row):
        return self.state[row].copy()

    def restore(self, row, snapshot):
        self.state[row] = snapshot


def wager_ppo(size, opponents=EXPERT_ONLY, **settings):
    return make_ppo(Wager(size), expert="lowest", opponents=opponents, num_steps=4, **settings)


def first_moves(samples):
    """The actions and advantages of the decisions that matter."""
    first = samples.actions.inputs.observation.features[:, 0] == 1
    return samples.actions.first[first, 0].numpy(), samples.advantages[first].numpy()


def test_a_duplicate_deal_has_one_seed_one_seat_and_one_kind_of_opponent():
    ppo = wager_ppo(64, replace(EVERYONE, random_opening=0.9), group_size=4)
    for _ in range(2):
        ppo.steps = ppo.collect().steps.stop
    seeds = ppo.env.state[:, 0].reshape(16, 4)
    roles = ppo.collector.league.roles.reshape(16, 4, 2)
    assert (seeds == seeds[:, :1]).all()
    assert (roles == roles[:, :1]).all()
    assert (len(np.unique(seeds)), len(np.unique(roles))) == (16, 4)
    assert not ppo.collector.league.opening.any()


def test_a_play_gains_what_it_won_beyond_its_duplicates_in_the_games_own_units():
    ppo = wager_ppo(32, group_size=4)
    actions, advantages = first_moves(ppo.collect().samples)
    assert len(actions) == 32  # the expert's moves are no samples
    assert len(np.unique((ppo.collector.league.roles == Role.LEARNER).argmax(1))) == 2
    bids = BIDS[actions].reshape(8, 4)
    np.testing.assert_allclose(advantages.reshape(8, 4), bids - bids.mean(1, keepdims=True), atol=1e-4)


@pytest.mark.parametrize("group_size", [2, 9])
def test_branches_estimate_the_exact_policy_gradient_with_no_luck_left(group_size):
    probs = np.array([0.7, 0.2, 0.1])
    ppo = wager_ppo(4_000, group_size=group_size, group_rule="branch")
    with torch.no_grad():
        ppo.network.type_head.logits.weight.zero_()
        ppo.network.type_head.logits.bias.copy_(torch.tensor(np.log(probs)))
    rollout = ppo.collect()
    samples = rollout.samples
    np.testing.assert_allclose(samples.log_prob.exp(), probs[samples.actions.first[:, 0]], atol=1e-5)
    later = samples.actions.inputs.observation.features[:, 0] == 0
    assert samples.advantages[later].abs().max() < 1e-4
    actions, advantages = first_moves(samples)
    gradient = advantages @ (np.eye(3)[actions] - probs) / 4_000
    np.testing.assert_allclose(gradient, probs * (BIDS - probs @ BIDS), atol=0.06)
    assert len(np.concatenate(rollout.stats.scores)) == 4_000  # a branch is no episode,
    assert len(rollout.steps) > (4 + ppo.env.state[:, 0] % 4).sum()  # but its steps count


@pytest.mark.parametrize("rule", ["mean", "best", "branch"])
def test_the_best_bid_is_learned_under_luck_that_is_hundreds_of_times_larger(rule):
    history = train(ppo := wager_ppo(64, EVERYONE, group_size=4, group_rule=rule, lr=1e-2, updates=1_000), 12)
    actions, _ = first_moves(ppo.collect().samples)
    assert np.bincount(actions).argmax() == 2
    assert history[-1]["entropy"] < history[0]["entropy"]


def test_a_recurrent_policy_branches_with_the_memory_that_it_had():
    """Its values depend on how many moves it remembers, so a wrong memory would give idle moves an advantage."""
    ppo = wager_ppo(64, group_size=4, group_rule="branch", policy=replace(SMALL, recurrent=True))
    rollout = ppo.collect()
    samples = rollout.samples
    later = samples.actions.inputs.observation.features[:, 0] == 0
    assert samples.advantages[later].abs().max() < 1e-5
    for batch, rnn_state in rollout.minibatches():
        scores = ppo.decoder.evaluate_actions(batch.actions, ppo.network(batch.actions.inputs, rnn_state))
        torch.testing.assert_close(scores.log_prob, batch.log_prob)


def test_a_branch_takes_back_the_memory_of_a_recurrent_past_self_too():
    ppo = make_ppo(Wager(32), group_size=4, group_rule="branch", policy=replace(SMALL, recurrent=True)).start()
    collector = ppo.collector
    memory = collector.league.pool.memory
    play_wave = collector._play_wave
    found = []

    def spoiling(rows, seats, actions):
        found.append(memory[rows].clone())
        results = play_wave(rows, seats, actions)
        memory.fill_(torch.nan)
        return results

    collector._play_wave = spoiling
    ppo.collect()
    assert len(found) > 1
    assert torch.cat(found).isfinite().all()


def test_lambda_returns_worked_out_on_paper():
    """Seat 0 decides at steps 0, 2 and 3, and seat 1 at step 1. Each step pays seat 0 and halves what follows."""
    steps = [
        Step(np.array([0]), np.array([seat]), None, np.array([[reward, 0.0]]), np.array([0.5]), None, None)
        for seat, reward in [(0, 1.0), (1, 2.0), (0, 4.0), (0, 8.0)]
    ]
    decisions = Decisions.of(steps, np.array([99.0, 99.0, 40.0, 16.0]))
    assert decisions.lambda_returns(0.5, horizon=1).tolist() == [2 + 40 / 4, 0, 4 + 16 / 2, 8]
    assert decisions.lambda_returns(0.5, horizon=2)[0] == 2 + (40 + 12) / 2 / 4
    assert decisions.lambda_returns(0.5).tolist() == [2 + (40 + 10) / 2 / 4, 0, 4 + (16 + 8) / 2 / 2, 8]


def test_a_priority_sample_weighs_each_entry_by_its_size_on_average():
    sizes = np.array([0.0, 0.05, 0.2, 0.3, 0.9])
    rows = np.repeat(np.arange(20_000), 5)
    chosen, weights = priority_sample(rows, np.tile(sizes, 20_000), 2, np.random.default_rng(0))
    assert (np.bincount(rows[chosen]) == 2).all()
    np.testing.assert_allclose(np.bincount(chosen % 5, weights) / 20_000, sizes, atol=0.01)


@pytest.mark.parametrize(
    ("env", "settings", "cause"),
    [
        (Treadmill, {}, "needs snapshot"),
        (Buffet, {}, "needs a Discrete action"),
    ],
)
def test_what_cannot_branch_is_refused(env, settings, cause):
    with pytest.raises(InputError, match=cause):
        make_ppo(env(4), group_size=2, group_rule="branch", **settings)
