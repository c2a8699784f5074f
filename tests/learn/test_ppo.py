import copy
from dataclasses import replace

import numpy as np
import pytest
import torch

from pipeline.envs.external import wrap
from pipeline.errors import EnvironmentFault
from pipeline.games.city import City
from pipeline.games.city.settings import CitySettings
from pipeline.learn.batches import Batches, Sequences
from pipeline.learn.league import Role
from pipeline.learn.optimizer import ClippedAdam
from pipeline.learn.ppo import PPO
from pipeline.learn.settings import Opponents
from pipeline.policy.layers import Normalizer
from pipeline.policy.settings import Curriculum, EntropyWeights
from pipeline.policy.value_head import ValueHead
from tests.learn.toys import Buffet, Treadmill, make_ppo, train
from tests.policy.scenes import SMALL, rescore


def test_truncation_is_not_termination():
    ppo = make_ppo(Treadmill(4), updates=60, gamma=0.9, gae_lambda=0.95, lr=1e-2, update_epochs=2)
    train(ppo)
    assert ppo.collect().samples.values.mean() == pytest.approx(10, abs=0.3)


def test_a_reset_adds_no_step_to_the_loss():
    """Each sample of a two-step episode pays 1; an autoreset step would add one that pays 0."""
    import gymnasium

    class TwoSteps(gymnasium.Env):
        observation_space, action_space = gymnasium.spaces.Discrete(3), gymnasium.spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            self.age = 0
            return 0, {}

        def step(self, action):
            self.age += 1
            return self.age, 1.0, self.age == 2, False, {}

    samples = make_ppo(wrap(TwoSteps).make(2), gamma=0.0).collect().samples
    assert samples.returns.tolist() == pytest.approx([1.0] * 32)
    assert set(samples.actions.inputs.observation.features.flatten().tolist()) == {0, 1}


def test_a_minibatch_of_one_stays_finite():
    ppo = make_ppo(Treadmill(1), updates=3, num_steps=1, minibatch_size=1)
    assert all(np.isfinite(list(metrics.values())).all() for metrics in train(ppo))
    assert all(parameter.isfinite().all() for parameter in ppo.network.parameters())


def test_a_nan_reward_names_the_environment_and_step():
    env = Treadmill(2)
    env.reward = np.nan
    with pytest.raises(EnvironmentFault, match=r"treadmill: NaN or infinity in the reward at step \d"):
        make_ppo(env).collect()


def test_the_pick_penalty_reaches_the_return_and_not_the_score():
    rollout = make_ppo(Buffet(8), multi_action={"penalty_k": 0.25}, gamma=0.0).collect()
    picks = (rollout.samples.actions.first > 0).sum(1).float()
    torch.testing.assert_close(rollout.samples.returns, picks - 0.25 * (picks - 1).clamp_min(0))
    assert np.concatenate(rollout.stats.scores).sum() == picks.sum()


@pytest.mark.parametrize(("penalty", "low", "high"), [(0.0, 4.7, 5), (3.0, 0.7, 1.3)])
def test_ppo_learns_how_many_picks_pay(penalty, low, high):
    ppo = make_ppo(Buffet(16), multi_action={"penalty_k": penalty}, updates=25, gamma=0.0, lr=1e-2)
    assert low <= train(ppo)[-1]["picks_per_step"] <= high


def test_the_curriculum_caps_training_and_not_evaluation():
    ppo = make_ppo(Buffet(8), multi_action={"curriculum": Curriculum(enabled=True), "stop_bias": -30}, updates=4)
    assert [metrics["picks_per_step"] for metrics in train(ppo, 1)] == [3]
    assert ppo.decoder.decoding.rules.max_picks == 5
    assert [metrics["picks_per_step"] for metrics in train(ppo, 3)] == [4, 5, 5]


def test_stop_point_and_type_have_their_own_entropy_weights():
    ppo = make_ppo(Buffet(4), multi_action={"entropy_weights": EntropyWeights(stop=0, point=2, type=3)})
    samples = ppo.collect().samples
    without, with_bonus = (
        PPO(ppo.env, ppo.decoder, replace(ppo.settings, ent_coef=coef), 0).loss(samples, None)["loss"]
        for coef in (0, 1)
    )
    _, of_point, of_type = rescore(ppo.decoder, samples.actions).entropies.mean(0)
    torch.testing.assert_close(without - with_bonus, 2 * of_point + 3 * of_type, atol=1e-3, rtol=0)


def test_the_warm_up_moves_the_critic_and_not_a_shared_encoder():
    ppo = make_ppo(Buffet(4), policy=replace(SMALL, critic="shared"), pretrained=True, updates=4, critic_warmup=0.5)
    before = copy.deepcopy(ppo.network.state_dict())

    def moved():
        return {name.split(".")[0] for name, now in ppo.network.state_dict().items() if not now.equal(before[name])}

    train(ppo, 2)
    assert moved() == {"critic"}
    train(ppo, 1)
    assert moved() == {"critic", "trunk", "pick_head"}


def test_the_anchor_holds_the_policy_near_the_clone_and_then_lets_go():
    def run(coef):
        settings = {"anchor_coef": coef, "anchor_until": 0.5, "critic_warmup": 0, "clone_lr_scale": 1}
        settings["clone_lr_ramp"] = 0
        return train(make_ppo(Buffet(16), pretrained=True, updates=16, gamma=0.0, lr=1e-2, **settings))

    held, free = run(30.0), run(1e-6)
    assert held[6]["anchor_kl"] < free[6]["anchor_kl"] / 10
    assert held[8]["anchor_kl"] == 0


def test_a_clones_rate_ramps_up_after_the_warm_up():
    ppo = make_ppo(Buffet(2), pretrained=True, updates=6, critic_warmup=0.1, clone_lr_ramp=2, anneal_lr=False)
    optimizer, rates = ClippedAdam(ppo.network, ppo.settings), []
    for _ in range(6):
        ppo.learn(ppo.collect(), optimizer, lambda loss: None)
        rates.append(optimizer.param_groups[0]["lr"])
    assert rates == pytest.approx([0, 1e-4, 2e-4, 3e-4, 3e-4, 3e-4])


def test_an_update_stops_at_the_kl_target():
    def moved(target):
        ppo = make_ppo(Buffet(16), gamma=0.0, lr=3e-3, update_epochs=20, target_kl=target)
        return train(ppo)[0]["approx_kl"]

    assert moved(0.002) < moved(None) / 4


def test_recurrent_ratios_start_at_one_for_several_seats():
    ppo = make_ppo(City(CitySettings()).make(3), policy=replace(SMALL, recurrent=True), num_steps=40)
    ppo.network.soften(0.02)
    rollout = ppo.collect()
    runs = Sequences(rollout.stream, rollout.samples.state, length=4)
    seen = []
    for index, memory in Batches(len(rollout.stream), 30, torch.device("cpu"), runs).draw(np.random.default_rng(0)):
        assert ppo.loss(rollout.samples.take(index), memory)["approx_kl"].abs() < 1e-6
        seen += index.tolist()
    assert sorted(seen) == list(range(len(rollout.stream)))


def test_only_the_learners_own_moves_are_learned_from():
    opponents = Opponents(latest=0, past=1, random=1, pool_size=2, snapshot_every=1)
    ppo = make_ppo(wrap("tictactoe_v3").make(8), opponents=opponents, updates=4)
    train(ppo, 3)
    rollout, roles = ppo.collect(), ppo.collector.league.roles
    assert ((roles == Role.LEARNER).sum(1) == 1).all()
    assert set(roles.flatten()) == {Role.LEARNER, Role.POOL, Role.RANDOM}
    assert 0.35 < len(rollout.stream) / ppo.settings.steps_per_update < 0.6
    assert len(ppo.collector.league.pool) == 2


def test_rescaling_returns_keeps_the_predictions():
    head, inputs = ValueHead(3, 8, 2), torch.randn(5, 3, generator=torch.Generator().manual_seed(0))
    head.rescale(torch.tensor([0.0, 2.0]))
    before = head(inputs)
    head.rescale(torch.tensor([100.0, 300.0]))
    torch.testing.assert_close(head(inputs), before, atol=1e-4, rtol=0)


def test_running_moments_equal_those_of_all_the_samples():
    samples, moments = torch.randn(100, 3, generator=torch.Generator().manual_seed(0)) * 5 + 7, Normalizer(3)
    for part in samples.split([1, 30, 0, 69]):
        moments.update(part)
    torch.testing.assert_close((moments.variance, moments.mean), torch.var_mean(samples, 0, correction=0))


@pytest.mark.parametrize("users_mode", [False, True])
def test_an_update_leaves_no_denormals_in_adam_and_the_threads_mode_as_it_was(users_mode):
    ppo = make_ppo(Treadmill(2), update_epochs=1)
    optimizer = ClippedAdam(ppo.network, ppo.settings)
    ppo.learn(ppo.collect(), optimizer, optimizer.minimise)
    means = [state["exp_avg"] for state in optimizer.state.values()]
    for mean in means:
        mean.fill_(1e-40)
    torch.set_flush_denormal(users_mode)
    try:
        ppo.learn(ppo.collect(), optimizer, optimizer.minimise)
        assert bool(torch.tensor(1e-30) * 1e-10 == 0) == users_mode
    finally:
        torch.set_flush_denormal(False)
    sizes = torch.cat([mean.flatten() for mean in means]).abs()
    assert set(sizes[sizes < torch.finfo().tiny].tolist()) == {0}
